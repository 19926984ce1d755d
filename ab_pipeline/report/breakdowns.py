"""An experiment's effect taken apart: by day, by segment, and by who benefits."""

import pandas as pd

from ab_pipeline import wording
from ab_pipeline.metrics.types import RATES
from ab_pipeline.report.comparisons import COMPARISON, LIFT, Comparisons
from ab_pipeline.report.display import (
    View,
    changes,
    count,
    levels,
    spans,
    texts,
    view,
)
from ab_pipeline.report.embedding import keys
from ab_pipeline.report.intervals import bars, lifts
from ab_pipeline.report.plots import band
from ab_pipeline.report.templating import plot_macros

MOST_BANDS = 2000
"""With more daily plots than this, only primary metrics get one."""
MOST_SEGMENTS = 20


def breakdowns(comparisons: Comparisons) -> dict[str, View]:
    return {"days": _days(comparisons), **_segments(comparisons), **_benefits(comparisons)}


def _days(comparisons: Comparisons) -> View:
    frame = comparisons.described("daily_results")
    frame = frame[frame["method"] == "sequential"].sort_values("day", kind="stable")
    if frame.groupby(COMPARISON).ngroups > MOST_BANDS:
        frame = frame[frame["is_primary"]]
    values, days = frame[LIFT].to_numpy(float), texts(frame["day"], _short_day)
    plots = {}
    for key, at in frame.groupby(COMPARISON).indices.items():
        if plot := band(values[at], [days[row] for row in at].__getitem__):
            plots[key] = str(plot_macros().plot(plot, "The lift and its interval, day by day"))
    drawn = pd.DataFrame(list(plots), columns=COMPARISON)
    return keys(drawn, "metric", "variant") | {"plot": list(plots.values())}


def _short_day(moment: pd.Timestamp) -> str:
    return f"{moment.day} {moment:%b}"


def _segments(comparisons: Comparisons) -> dict[str, View]:
    every = comparisons.toned("segment_results", "ci")
    frame = comparisons.by_deciding_method(every, "dimension", "segment")
    frame = frame.assign(users=frame["control_users"] + frame["variant_users"])
    split = [*COMPARISON, "dimension"]
    # The sequential rows carry no test of whether the segments differ.
    tested = every.dropna(subset="p_heterogeneity").sort_values("method").drop_duplicates(split)
    splits = frame.groupby([*split, "is_primary"], sort=False, as_index=False).size()
    splits = splits.merge(tested[[*split, "p_heterogeneity", "alpha"]], on=split, how="left")
    place = frame["users"].astype(float).groupby([frame[name] for name in split])
    frame = frame[place.rank(method="first", ascending=False) <= MOST_SEGMENTS]
    return {
        "splits": keys(splits, *split[1:])
        | view(splits, *split[1:], p_heterogeneity=wording.p_value)
        | {
            "is_primary": splits["is_primary"].tolist(),
            "differs": (splits["p_heterogeneity"] < splits["alpha"]).tolist(),
            "unshown": texts((splits["size"] - MOST_SEGMENTS).where(lambda n: n > 0), count),
        },
        "segments": keys(frame, *split[1:])
        | view(frame, "segment", "tone", users=count)
        | lifts(frame, split)
        | {
            "note": texts(frame["note"].where(frame["lift_ci_low"].isna())),
            "control_value": levels(frame, "control_value"),
            "variant_value": levels(frame, "variant_value"),
        },
    }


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
        "benefits": keys(summary, "variant") | view(summary, "variant", "sentence", "note"),
        "groups": keys(groups, "variant")
        | view(groups, "covariate", "user_group", "tone", users=count)
        | bars(groups.assign(**in_points), list(in_points), COMPARISON, wording.brief)
        | {"effect": changes(groups, "effect"), "interval": spans(*ends)},
    }
