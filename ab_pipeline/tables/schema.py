"""How a table is declared. Its schema, its comments and its docs all come from this."""

from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import numpy as np
import pandas as pd

ColumnType = Literal[
    "VARCHAR", "SMALLINT", "INTEGER", "BIGINT", "DOUBLE", "BOOLEAN", "DATE", "TIMESTAMP"
]

_DTYPES: dict[ColumnType, str] = {
    "VARCHAR": "str",
    "SMALLINT": "int16",
    "INTEGER": "int32",
    "BIGINT": "Int64",
    "DOUBLE": "float64",
    "BOOLEAN": "boolean",
    "DATE": "datetime64[us]",
    "TIMESTAMP": "datetime64[us]",
}


@dataclass(frozen=True)
class Column:
    name: str
    type: ColumnType
    comment: str


@dataclass(frozen=True)
class Table:
    name: str
    comment: str
    """Starts with the grain: "One row per ..."."""
    columns: tuple[Column, ...]

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.columns]

    def conform(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Just the declared columns, in order and typed, with NULL for what is not finite."""
        if frame.empty:
            return self.empty()
        typed = {column.name: _typed(frame[column.name], column.type) for column in self.columns}
        return pd.DataFrame(typed, copy=False)

    def empty(self) -> pd.DataFrame:
        return pd.DataFrame({c.name: _no_values(c.type) for c in self.columns}, copy=False)


class InternalTable(Table):
    """One that stays in the working database, and is not published."""


def _typed(values: pd.Series, column_type: ColumnType) -> Any:
    dtype = _DTYPES[column_type]
    typed = values if values.dtype == dtype else values.astype(dtype)
    if column_type == "DOUBLE":
        numbers = typed.to_numpy()
        return np.where(np.isfinite(numbers), numbers, np.nan)
    return typed.array.copy()


@cache
def _no_values(column_type: ColumnType) -> Any:
    return pd.array([], dtype=_DTYPES[column_type])


EXPERIMENT = Column("experiment", "VARCHAR", "The experiment's name.")
EXPERIMENT_KEY = Column("experiment_key", "INTEGER", "A number for the experiment in this run.")
METRIC = Column("metric", "VARCHAR", "The metric's name.")
VARIANT = Column("variant", "VARCHAR", "The treatment that is compared with the control.")
ARM = Column("variant", "VARCHAR", "The arm: the control or a treatment.")
CONTROL = Column("control", "VARCHAR", "The arm that the treatments are compared with.")
DAY = Column("day", "DATE", "Everything up to the end of this day, in the project's time zone.")
NOTE = Column("note", "VARCHAR", "Why a value is NULL, or what to keep in mind when reading it.")
