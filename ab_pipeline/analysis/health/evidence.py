"""What the health checks look at, and what they give back."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from ab_pipeline.analysis.frames import setting_of
from ab_pipeline.config.project import Config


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
    cells: pd.DataFrame
    """One row per experiment, metric and arm."""
    event_days: pd.DataFrame | None
    clock: Clock

    @cached_property
    def arms(self) -> pd.DataFrame:
        """The populations of the arms that are analysed, empty ones included."""
        return self.populations.merge(self.cells[["experiment", "variant"]].drop_duplicates())

    @cached_property
    def primary_cells(self) -> pd.DataFrame:
        primary = setting_of(self.cells, self.experiments, "primary_metric")
        return self.cells[self.cells["metric"] == primary]

    @cached_property
    def logged(self) -> set[str]:
        return set(self.analysis_windows["experiment"])


def findings(rows: Iterable[tuple[str, bool, float, str]], advice: str = "") -> pd.DataFrame:
    """The advice follows the detail of each failure."""
    advised = [
        (name, passed, value, detail if passed else f"{detail} {advice}".rstrip())
        for name, passed, value, detail in rows
    ]
    return pd.DataFrame(advised, columns=["experiment", "passed", "value", "detail"])
