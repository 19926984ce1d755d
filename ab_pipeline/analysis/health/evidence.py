"""What the health checks look at, and what they give back."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from ab_pipeline.config.project import Config


@dataclass(frozen=True)
class Clock:
    now: int
    last_delivery: int
    """When a file of the logs was last written. Both are instants."""


@dataclass(frozen=True)
class Evidence:
    config: Config
    spans: pd.DataFrame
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
    def logged(self) -> set[str]:
        return set(self.spans["experiment"])


def findings(rows: Iterable[tuple[str, bool, float, str]]) -> pd.DataFrame:
    return pd.DataFrame(list(rows), columns=["experiment", "passed", "value", "detail"])
