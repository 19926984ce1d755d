"""The published comparisons, joined with what it takes to read them.

The top of an experiment's page, the overview and the terminal all show `headlines`, so that none of
them can contradict a verdict.
"""

from collections import defaultdict
from functools import cached_property

import numpy as np
import pandas as pd

from ab_pipeline.report.display import Tables, short_day, tones
from ab_pipeline.report.terms import VERDICTS
from ab_pipeline.wording import more_days, percent

LIFT = ["lift_ci_low", "lift", "lift_ci_high"]
COMPARISON = ["experiment", "metric", "variant"]
_TREATMENT = ["experiment", "variant"]
_VALUES = ["control_value", "variant_value", "difference"]
_ESTIMATE = [*_VALUES, "ci_low", "ci_high", *LIFT]
_VERDICT = ["verdict", "reason", "level", "prob_better", "decided_on", "days_left"]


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

    @cached_property
    def watched(self) -> pd.Series:
        """The experiments that the sequential test decides."""
        return self.tables["decisions"].query("test == 'sequential'")["experiment"]

    def by_deciding_method(self, frame: pd.DataFrame, *keys: str) -> pd.DataFrame:
        """One method for each comparison: that of the experiment's verdict, where it has a lift."""
        method = frame["method"]
        is_sequential = method == "sequential"
        preferences = [
            is_sequential & frame["experiment"].isin(self.watched),
            _is_cuped_test(frame),
            method.isin(["delta", "proportion_z"]),
        ]
        rank = np.select(preferences, [0, 1, 2], default=3)
        order = np.lexsort([rank, frame["difference"].isna()])
        return frame.iloc[order].drop_duplicates([*COMPARISON, *keys]).sort_index()

    @cached_property
    def headlines(self) -> pd.DataFrame:
        """One row per comparison, with its variant's verdict.

        The primary metric and the guardrails have the estimates that the verdict rests on, and
        those of the latest data in the columns that end in `_latest`.
        """
        decisions, guardrails = self.tables["decisions"], self.tables["guardrail_results"]
        deciding = pd.concat([table[COMPARISON + _ESTIMATE] for table in (decisions, guardrails)])
        deciding = deciding.drop_duplicates(COMPARISON).assign(decides=True)
        frame = (
            self.by_deciding_method(self.results)
            .merge(deciding, on=COMPARISON, how="left", suffixes=("_latest", ""))
            .merge(guardrails[[*COMPARISON, "status"]], on=COMPARISON, how="left")
            .merge(decisions[_TREATMENT + _VERDICT], on=_TREATMENT, how="left")
        )
        decides = frame.pop("decides").notna()
        for name in _ESTIMATE:
            # The first release's archives hold a verdict's lift, but not its values.
            is_own = frame[name].notna() if name in _VALUES else decides
            frame[name] = frame[name].where(is_own, frame[f"{name}_latest"])
        has_moved = ~np.isclose(frame["difference"], frame["difference_latest"], 1e-9, 0, True)
        frame["has_moved"] = has_moved & frame["decided_on"].notna()
        frame["status"] = frame["status"].mask(frame["is_invalid"])
        return _marked(frame)

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """The primary metric's rows, with each experiment's most promising variant first."""
        rows = self.headlines
        frame = rows[rows["is_primary"] & rows["verdict"].notna()]
        standing = frame["verdict"].map({"ship": 0, "do_not_ship": 2}).fillna(1)
        # Estimates of different days cannot be ranked: the earlier, the luckier.
        loss = frame["difference_latest"] * np.where(frame["better"] == "lower", 1, -1)
        frame = frame.iloc[np.lexsort([loss.fillna(np.inf), standing])]
        remarks = _remarks(frame, rows[rows["is_blocking"]])
        return frame.assign(label=frame["verdict"].map(VERDICTS), remark=remarks)


def _marked(frame: pd.DataFrame) -> pd.DataFrame:
    """A metric that decides is marked better or worse only where the verdict says so."""
    low, high = (frame[end].fillna(frame[f"lift_{end}"]) for end in ("ci_low", "ci_high"))
    side = tones(low, high, frame["better"])
    is_primary, verdict = frame["is_primary"], frame["verdict"]
    is_broken = frame["status"] == "broken"
    tone = np.select(
        [
            frame["is_invalid"],
            is_primary & (verdict == "ship"),
            is_broken | is_primary & (verdict == "do_not_ship") & (side == "worse"),
            is_primary | frame["guardrail_tolerance"].notna(),
        ],
        ["void", "better", "worse", "unclear"],
        side,
    )
    gains = (is_primary & (side == "better")).groupby([frame[name] for name in _TREATMENT])
    is_open = verdict.isin(["keep_running", "inconclusive"]) & (frame["status"] == "open")
    is_awaited = is_open & gains.transform("any")
    return frame.assign(side=side, tone=tone, is_blocking=is_broken | is_awaited)


def _remarks(verdicts: pd.DataFrame, blocking: pd.DataFrame) -> list[str]:
    """In a few words, what a verdict turns on that its primary lift does not show."""
    guardrails = defaultdict(list)
    for row in blocking.itertuples():
        lift = f" ({percent(row.lift)})" if pd.notna(row.lift) else ""
        state = "broken" if row.status == "broken" else "still open"
        guardrails[row.experiment, row.variant].append(f"guardrail {row.metric} {state}{lift}")
    columns = [*_TREATMENT, *_VERDICT, "tone", "has_moved", "lift_latest"]
    remarks = []
    for row in verdicts[columns].itertuples():
        parts = guardrails.get((row.experiment, row.variant), [])
        if row.verdict == "do_not_ship" and row.tone != "worse" and not parts:
            # The first release's archives do not say which.
            parts.append("a guardrail broke")
        if pd.notna(row.days_left):
            parts.append(more_days(row.days_left))
        if pd.notna(row.decided_on):
            parts.append(f"decided on {short_day(row.decided_on)}")
        if row.has_moved and pd.notna(row.lift_latest):
            parts.append(f"latest lift {percent(row.lift_latest)}")
        remarks.append(", ".join(parts))
    return remarks


def _is_cuped_test(frame: pd.DataFrame) -> pd.Series:
    """Where CUPED gives no test, as with few conversions, verdicts use the plain values."""
    return (frame["method"] == "cuped") & frame["p_value"].notna()
