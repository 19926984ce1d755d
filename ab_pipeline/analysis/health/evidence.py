"""What the health checks look at, and what they give back."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ab_pipeline.analysis.arms import unsegmented
from ab_pipeline.analysis.frames import of_primary_metric
from ab_pipeline.analysis.logs.calendar import Calendar
from ab_pipeline.analysis.logs.daily_event_counts import DailyEventCounts
from ab_pipeline.config.project import Config
from ab_pipeline.metrics.context import TemplateContext
from ab_pipeline.metrics.plans import MetricPlan
from ab_pipeline.stats.arrays import Floats, Ints
from ab_pipeline.wording import counted

FAILS_BELOW = 0.001
"""The p-value, for the checks that can make a verdict invalid."""
MOST_DETAILS = 3


@dataclass(frozen=True)
class Clock:
    now: int
    last_delivery: int
    """When a file of the logs was last written. Both are instants."""


@dataclass(frozen=True)
class MetricLog:
    """One experiment's events of one metric."""

    experiment: str
    plan: MetricPlan
    counts: Any
    """Its row of `window_event_counts`."""
    variants: list[str]
    counted: Floats
    blank: Floats
    """Both for each arm."""
    first_day: int
    last_day: int
    """From the first entry to the last day that counts."""

    @property
    def inside(self) -> Floats:
        return self.counted + self.blank

    def during(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Those of `Evidence.with_days` that may be of its days."""
        return rows[(rows["until"] >= self.first_day) & (rows["since"] <= self.last_day)]


@dataclass(frozen=True)
class Evidence:
    config: Config
    context: TemplateContext
    clock: Clock
    ask: Callable[..., pd.DataFrame]
    """Runs a query of `sql/queries`. It reads the logs, so it is only for what looks wrong."""
    analysis_windows: pd.DataFrame
    experiments: pd.DataFrame
    populations: pd.DataFrame
    phase_populations: pd.DataFrame
    daily_entries: pd.DataFrame
    unit_entries: pd.DataFrame
    unit_candidates: pd.DataFrame
    trigger_rates: pd.DataFrame
    variant_changes: pd.DataFrame
    log_statistics: pd.DataFrame
    summary_statistics: pd.DataFrame
    lift_trends: pd.DataFrame
    exposure_results: pd.DataFrame
    source_files: pd.DataFrame
    event_days: pd.DataFrame
    daily_event_counts: pd.DataFrame
    event_faults: pd.DataFrame
    window_event_counts: pd.DataFrame
    arm_counts: pd.DataFrame
    stray_ids: pd.DataFrame
    link_counts: pd.DataFrame

    @classmethod
    def of(cls, table: Callable[[str], pd.DataFrame], **given: Any) -> Self:
        """Each field that is not given is the table of its name."""
        return cls(**{f.name: table(f.name) for f in fields(cls) if f.name not in given}, **given)

    @cached_property
    def statistics(self) -> pd.DataFrame:
        return unsegmented(self.log_statistics, self.summary_statistics)

    @cached_property
    def calendar(self) -> Calendar:
        return Calendar.of(self.config)

    @cached_property
    def daily_counts(self) -> DailyEventCounts:
        return DailyEventCounts(self.context, self.daily_event_counts)

    @cached_property
    def arms(self) -> pd.DataFrame:
        """The populations of the arms that are analysed, empty ones included."""
        return self.populations.merge(self.statistics[["experiment", "variant"]].drop_duplicates())

    @cached_property
    def primary_statistics(self) -> pd.DataFrame:
        return of_primary_metric(self.statistics, self.experiments)

    @cached_property
    def logged(self) -> set[str]:
        return set(self.analysis_windows["experiment"])

    @cached_property
    def entry_days(self) -> dict[str, Ints]:
        """For each experiment, the days on which users entered."""
        days = self.daily_entries["day"].to_numpy("datetime64[D]").astype(int)
        rows = self.daily_entries.groupby("experiment").indices
        return {name: np.unique(days[at]) for name, at in rows.items()}

    @cached_property
    def metric_logs(self) -> list[MetricLog]:
        first_days = dict(self.analysis_windows[["experiment", "first_day"]].to_numpy())
        first_days |= {name: days[0] for name, days in self.entry_days.items()}
        plans = {plan.name: plan for plan in self.context.metrics}
        arms, logs = defaultdict(list), []
        for name, metric, *arm in self.arm_counts.to_numpy():
            arms[name, metric].append(arm)
        for row in self.window_event_counts.itertuples():
            variants, *counts = zip(*arms[row.experiment, row.metric], strict=True)
            counted, blank = np.array(counts, float)
            days = int(first_days.get(row.experiment, row.first_day)), int(row.last_day)
            plan = plans[row.metric]
            logs.append(MetricLog(row.experiment, plan, row, list(variants), counted, blank, *days))
        return logs

    @cached_property
    def primaries(self) -> dict[str, str]:
        return dict(self.experiments[["experiment", "primary_metric"]].to_numpy())

    @cached_property
    def deciding(self) -> set[tuple[str, str]]:
        """Each experiment with its primary metric, and with each of its guardrails."""
        return {
            (name, metric)
            for name, primary in self.primaries.items()
            for metric in (primary, *self.config.experiment(name).guardrails)
        }

    def faults(self, fault: str) -> pd.DataFrame:
        return self.with_days(self.event_faults[self.event_faults["fault"] == fault])

    def with_days(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Adds `since` and `until`. A row whose time is not known may be of any day of its file."""
        files = self.source_files[self.source_files["source"] == "events"].drop_duplicates("file")
        days = {}
        for name, end, unknown in (("since", "first_at", -np.inf), ("until", "last_at", np.inf)):
            of_file = (files.set_index("file")[end] - pd.Timestamp(0)).dt.days
            known = rows["utc_day"].astype(float).fillna(rows["file"].map(of_file).astype(float))
            days[name] = known.fillna(unknown)
        return rows.assign(**days)


def findings(rows: Iterable[tuple[str, bool, float, str]], advice: str = "") -> pd.DataFrame:
    """The advice follows the detail of each failure."""
    advised = [
        (name, passed, value, detail if passed else f"{detail} {advice}".rstrip())
        for name, passed, value, detail in rows
    ]
    return pd.DataFrame(advised, columns=["experiment", "passed", "value", "detail"])


def metric_findings(
    evidence: Evidence, rows: Iterable[tuple[str, str, bool, float, str]], advice: str = ""
) -> pd.DataFrame:
    """One finding for each experiment, from rows of experiment, metric, passed, value and detail.

    A failure invalidates only where its metric is the primary one or a guardrail.
    """
    ranked = defaultdict(list)
    for name, metric, passed, value, detail in rows:
        ranked[name].append((passed, (name, metric) not in evidence.deciding, value, detail))
    found, invalidates = [], []
    for name, own in ranked.items():
        own.sort(key=lambda row: row[:2])
        passed, is_secondary, value, detail = own[0]
        failures = list(dict.fromkeys(text for has_passed, _, _, text in own if not has_passed))
        if others := failures[MOST_DETAILS:]:
            failures[MOST_DETAILS:] = [f"So it is with {counted(len(others), 'more metric')}."]
        found.append((name, passed, value, " ".join(failures) or detail))
        invalidates.append(passed or not is_secondary)
    return findings(found, advice).assign(invalidates=invalidates)
