"""An analysis step: a function from tables to tables."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ab_pipeline.tables.schema import Table


@dataclass(frozen=True)
class Step:
    function: Callable[..., Any]
    tables: tuple[Table, ...]
    group: str
    """The Dagster group that its assets stand in."""

    @property
    def inputs(self) -> list[str]:
        """Its parameters: upstream tables by name, and the build's services, such as `config`."""
        return list(inspect.signature(self.function).parameters)

    def run(self, available: Mapping[str, Any]) -> dict[str, pd.DataFrame]:
        # What cannot be computed travels as NaN, and is published as NULL.
        with np.errstate(all="ignore"):
            made = self.function(**{name: available[name] for name in self.inputs})
        frames = [made] if len(self.tables) == 1 else made
        return {t.name: t.conform(frame) for t, frame in zip(self.tables, frames, strict=True)}


def step(*tables: Table, group: str) -> Callable[[Callable[..., Any]], Step]:
    """Declares a function that returns a DataFrame for its table, or a tuple for several."""
    return lambda function: Step(function, tables, group)
