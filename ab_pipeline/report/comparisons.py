"""The published comparisons, joined with what it takes to read them."""

from functools import cached_property

import numpy as np
import pandas as pd

from ab_pipeline.report.display import Tables, tones
from ab_pipeline.report.terms import VERDICTS

LIFT = ["lift_ci_low", "lift", "lift_ci_high"]
COMPARISON = ["experiment", "metric", "variant"]


class Comparisons:
    def __init__(self, tables: Tables) -> None:
        self.tables = tables

    @cached_property
    def failures(self) -> pd.DataFrame:
        """The failed health checks, the gravest first."""
        health = self.tables["health"]
        failed = health[~health["passed"].astype(bool)]
        return failed.sort_values("invalidates", ascending=False, kind="stable")

    @cached_property
    def _metrics(self) -> pd.DataFrame:
        arms, key = self.tables["arm_statistics"], ["experiment", "metric"]
        metrics = arms[[*key, "metric_type", "better", "guardrail_tolerance"]].drop_duplicates(key)
        settings = self.tables["experiments"][["experiment", "primary_metric", "alpha"]]
        metrics = metrics.merge(settings, on="experiment")
        invalid = self.failures.loc[self.failures["invalidates"].astype(bool), "experiment"]
        return metrics.assign(
            is_primary=metrics["metric"] == metrics["primary_metric"],
            is_invalid=metrics["experiment"].isin(invalid),
        )

    def described(self, name: str) -> pd.DataFrame:
        """A table with each row's kind of metric, and the primary metric first."""
        frame = self.tables[name].merge(self._metrics, on=["experiment", "metric"])
        return frame.sort_values("is_primary", ascending=False, kind="stable", ignore_index=True)

    def toned(self, name: str, stem: str) -> pd.DataFrame:
        """With the side of 0 that an interval is on. An invalid experiment gets no colour."""
        frame = self.described(name)
        tone = tones(frame[f"{stem}_low"], frame[f"{stem}_high"], frame["better"])
        return frame.assign(tone=np.where(frame["is_invalid"], "void", tone))

    @cached_property
    def results(self) -> pd.DataFrame:
        frame = self.toned("results", "ci")
        is_helped = _is_cuped_test(frame).groupby([frame[n] for n in COMPARISON]).transform("any")
        return frame.assign(is_adjusted=is_helped & frame["method"].isin(["cuped", "sequential"]))

    def by_deciding_method(self, frame: pd.DataFrame, *keys: str) -> pd.DataFrame:
        """One method for each comparison: that of the experiment's verdict, where it has a lift."""
        decisions = self.tables["decisions"]
        watched = decisions.loc[decisions["test"] == "sequential", "experiment"]
        method = frame["method"]
        is_sequential = method == "sequential"
        preferences = [
            is_sequential & frame["experiment"].isin(watched),
            _is_cuped_test(frame),
            method.isin(["delta", "proportion_z"]),
        ]
        rank = np.select(preferences, [0, 1, 2], default=3)
        order = np.lexsort([rank, frame["difference"].isna()])
        return frame.iloc[order].drop_duplicates([*COMPARISON, *keys]).sort_index()

    @cached_property
    def headlines(self) -> pd.DataFrame:
        """One row per comparison. The primary metric has its verdict's interval."""
        frame = self.by_deciding_method(self.results).merge(
            self.tables["decisions"], on=COMPARISON, how="left", suffixes=("_of_method", "")
        )
        is_judged = frame["verdict"].notna()
        for name in LIFT:
            frame[name] = frame[name].where(is_judged, frame[f"{name}_of_method"])
        # A lift can be unbounded although the difference is clear, as when the control is 0.
        is_decided = frame["verdict"].isin(["ship", "do_not_ship"]) & frame["lift_ci_low"].isna()
        keeps_tone = ~is_judged | is_decided | frame["is_invalid"]
        tone = tones(frame["lift_ci_low"], frame["lift_ci_high"], frame["better"])
        return frame.assign(tone=frame["tone"].where(keeps_tone, tone))

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """The primary metric's rows, with each experiment's most promising variant first."""
        frame = self.headlines[self.headlines["verdict"].notna()]
        standing = frame["verdict"].map({"ship": 0, "do_not_ship": 2}).fillna(1)
        loss = frame["difference"].where(frame["better"] == "lower", -frame["difference"])
        frame = frame.iloc[np.lexsort([loss.fillna(np.inf), standing])]
        return frame.assign(label=frame["verdict"].map(VERDICTS))


def _is_cuped_test(frame: pd.DataFrame) -> pd.Series:
    """Where CUPED gives no test, as with few conversions, verdicts use the plain values."""
    return (frame["method"] == "cuped") & frame["p_value"].notna()
