"""An experiment's effect taken apart: by day, week since entry, segment, and who benefits."""

import re

import numpy as np
import pandas as pd

from ab_pipeline import wording
from ab_pipeline.metrics.types import RATES
from ab_pipeline.report.comparisons import COMPARISON, LIFT, Comparisons
from ab_pipeline.report.display import (
    View,
    arm_levels,
    changes,
    count,
    keys,
    plain,
    prose,
    short_day,
    spans,
    texts,
    unmarked,
    users_of_both,
    view,
)
from ab_pipeline.report.plots import band, bars, lifts
from ab_pipeline.report.templating import plot_macros

MOST_BANDS = 2000
"""With more daily plots than this, only primary metrics get one."""
MOST_SEGMENTS = 20


def breakdowns(comparisons: Comparisons) -> dict[str, View]:
    over_time = {"days": _days(comparisons), "weeks": _weeks(comparisons)}
    return over_time | _segments(comparisons) | _benefits(comparisons)


def _few_enough(frame: pd.DataFrame) -> pd.DataFrame:
    return frame[frame["is_primary"]] if frame.groupby(COMPARISON).ngroups > MOST_BANDS else frame


def _days(comparisons: Comparisons) -> View:
    frame = comparisons.described("daily_results")
    frame = _few_enough(frame[frame["method"] == "sequential"]).sort_values("day", kind="stable")
    frame = frame.merge(comparisons.verdicts[["experiment", "variant", "decided_on"]], how="left")
    values, days = frame[LIFT].to_numpy(float), texts(frame["day"], short_day)
    decides = frame["is_primary"] | frame["guardrail_tolerance"].notna()
    is_decisive = (decides & (frame["day"] == frame["decided_on"])).to_numpy()
    limits = (frame["guardrail_tolerance"] * np.where(frame["better"] == "lower", 1, -1)).to_numpy()
    plots = {}
    for key, at in frame.groupby(COMPARISON).indices.items():
        label = [days[row] for row in at].__getitem__
        if plot := band(values[at], label, np.flatnonzero(is_decisive[at]).tolist(), limits[at[0]]):
            plots[key] = str(plot_macros().plot(plot, "The lift and its interval, day by day"))
    drawn = pd.DataFrame(list(plots), columns=COMPARISON)
    return keys(drawn, "metric", "variant") | {"plot": list(plots.values())}


def _weeks(comparisons: Comparisons) -> View:
    frame = comparisons.toned("exposure_results", "ci")
    frame = _few_enough(frame[frame.duplicated(COMPARISON, keep=False)])
    # Among many weeks, one stands out by chance, and a mark on it would argue with the verdict.
    novel = comparisons.failures.query("check_name == 'novelty'")["experiment"]
    frame["tone"] = frame["tone"].where(frame["experiment"].isin(novel), unmarked(frame))
    frame["users"] = users_of_both(frame)
    columns = view(frame, "tone", note=prose, week=count, users=count)
    return keys(frame, "metric", "variant") | columns | lifts(frame, COMPARISON) | arm_levels(frame)


def _segments(comparisons: Comparisons) -> dict[str, View]:
    every = comparisons.toned("segment_results", "ci")
    frame = comparisons.by_deciding_method(every, "dimension", "segment")
    frame["users"] = users_of_both(frame)
    split = [*COMPARISON, "dimension"]
    # The sequential rows carry no test of whether the segments differ.
    tested = every[every["p_heterogeneity"].notna() & ~every["is_invalid"]]
    # CUPED's test is of the lifts that are shown, unless it lacks a segment.
    tested = tested.assign(covers=tested.groupby([*split, "method"])["segment"].transform("size"))
    tested = tested.sort_values(["covers", "method"], ascending=[False, True])
    tested = tested.drop_duplicates(split)
    splits = frame.groupby([*split, "is_primary"], sort=False, as_index=False).size()
    splits = splits.merge(tested[[*split, "p_heterogeneity", "alpha"]], on=split, how="left")
    splits["differs"] = splits["p_heterogeneity"] < splits["alpha"]
    frame = frame.merge(splits[[*split, "differs"]])
    frame["tone"] = np.where(frame["differs"], frame["tone"], unmarked(frame))
    place = frame["users"].astype(float).groupby([frame[name] for name in split])
    frame = frame[place.rank(method="first", ascending=False) <= MOST_SEGMENTS]
    return {
        "splits": keys(splits, *split[1:])
        | view(splits, "metric", "variant", dimension=_dimension, p_heterogeneity=wording.p_value)
        | {
            "is_primary": splits["is_primary"].tolist(),
            "differs": splits["differs"].tolist(),
            "unshown": texts((splits["size"] - MOST_SEGMENTS).where(lambda n: n > 0), count),
        },
        "segments": keys(frame, *split[1:])
        | view(frame, "segment", "tone", users=count)
        | lifts(frame, split)
        | arm_levels(frame)
        | {"note": texts(frame["note"].where(frame["lift_ci_low"].isna()), prose)},
    }


def _dimension(name: str) -> str:
    return plain(re.sub("^experiment:", "the variant in ", name))


def _benefits(comparisons: Comparisons) -> dict[str, View]:
    summary, drivers = (
        comparisons.tables[f"user_effect_{name}"] for name in ("summary", "drivers")
    )
    drivers = drivers.loc[drivers["is_driver"].fillna(False), [*COMPARISON, "covariate"]]
    groups = comparisons.toned("user_effect_groups", "effect").merge(drivers)
    ends = [changes(groups, f"effect_{end}") for end in ("low", "high")]
    in_points = groups[["effect_low", "effect", "effect_high"]].mul(
        groups["metric_type"].isin(RATES).map({True: 100, False: 1}), axis=0
    )
    return {
        "benefits": keys(summary, "variant") | view(summary, "variant", "sentence", note=prose),
        "groups": keys(groups, "variant")
        | view(groups, "covariate", "user_group", "tone", users=count)
        | bars(groups.assign(**in_points), list(in_points), COMPARISON, wording.brief)
        | {"effect": changes(groups, "effect"), "interval": spans(*ends)},
    }
