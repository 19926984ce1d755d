"""Declares which tables an analysis makes. Its parameters are named after those that it reads."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ab_pipeline.tables.schema import Table


@dataclass(frozen=True)
class Analysis:
    function: Callable[..., Any]
    tables: tuple[Table, ...]

    @property
    def inputs(self) -> list[str]:
        """Tables, and `config` or `context`."""
        return list(inspect.signature(self.function).parameters)

    def run(self, available: Mapping[str, Any]) -> dict[str, pd.DataFrame]:
        # What cannot be computed travels as NaN, and is published as NULL.
        with np.errstate(all="ignore"):
            made = self.function(**{name: available[name] for name in self.inputs})
        frames = [made] if len(self.tables) == 1 else made
        return {t.name: t.conform(frame) for t, frame in zip(self.tables, frames, strict=True)}


def produces(*tables: Table) -> Callable[[Callable[..., Any]], Analysis]:
    """For a function that returns a DataFrame for its table, or a tuple for several."""
    return lambda function: Analysis(function, tables)
