"""How a table is declared. Its schema, its comments and its docs all come from this."""

from dataclasses import dataclass
from typing import Literal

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
            frame = pd.DataFrame(columns=self.column_names)
        frame = frame.reset_index(drop=True)
        return pd.DataFrame({c.name: _typed(frame[c.name], c.type) for c in self.columns})

    def empty(self) -> pd.DataFrame:
        return self.conform(pd.DataFrame())


def _typed(values: pd.Series, column_type: ColumnType) -> pd.Series:
    typed = values.astype(_DTYPES[column_type])
    if column_type == "DOUBLE":
        return pd.Series(np.where(np.isfinite(typed), typed, np.nan))
    return typed


EXPERIMENT = Column("experiment", "VARCHAR", "The experiment's name.")
METRIC = Column("metric", "VARCHAR", "The metric's name.")
VARIANT = Column("variant", "VARCHAR", "The treatment that is compared with the control.")
ARM = Column("variant", "VARCHAR", "The arm: the control or a treatment.")
CONTROL = Column("control", "VARCHAR", "The arm that the treatments are compared with.")
DAY = Column("day", "DATE", "Everything up to the end of this day, in the project's time zone.")
NOTE = Column("note", "VARCHAR", "Why a value is NULL, or what to keep in mind when reading it.")
