"""What the health checks look at, and what they give back."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ab_pipeline.analysis.frames import setting_of
from ab_pipeline.analysis.health.books import Books, Ledger
from ab_pipeline.config.project import Config
from ab_pipeline.stats.arrays import Ints
from ab_pipeline.wording import counted

MOST_DETAILS = 3


@dataclass(frozen=True)
class Clock:
    now: int
    last_delivery: int
    """When a file of the logs was last written. Both are instants."""


@dataclass(frozen=True)
class Evidence:
    config: Config
    analysis_windows: pd.DataFrame
    experiments: pd.DataFrame
    populations: pd.DataFrame
    daily_entries: pd.DataFrame
    unit_entries: pd.DataFrame
    phase_populations: pd.DataFrame
    unit_candidates: pd.DataFrame
    statistics: pd.DataFrame
    """One row per experiment, metric and arm."""
    event_days: pd.DataFrame | None
    books: Books
    clock: Clock
    trigger_rates: pd.DataFrame
    variant_changes: pd.DataFrame
    lift_trends: pd.DataFrame
    exposure_results: pd.DataFrame

    @cached_property
    def arms(self) -> pd.DataFrame:
        """The populations of the arms that are analysed, empty ones included."""
        return self.populations.merge(self.statistics[["experiment", "variant"]].drop_duplicates())

    @cached_property
    def primary_statistics(self) -> pd.DataFrame:
        primary = setting_of(self.statistics, self.experiments, "primary_metric")
        return self.statistics[self.statistics["metric"] == primary]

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
    def ledgers(self) -> list[Ledger]:
        first_days = dict(self.analysis_windows[["experiment", "first_day"]].to_numpy())
        return list(self.books.ledgers(first_days | {n: d[0] for n, d in self.entry_days.items()}))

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
