"""What every format's reader is asked for, and what it hands back."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from ab_pipeline.sources.columns import key

FILE = "__file"
"""The index of the row's file among those that are converted together."""
LINE = "__line"
"""The row's line. Where there are no lines, its place in the file with a minus sign."""
FAULT = "__fault"
"""Why the row could not be split into its columns."""
BOOKKEEPING = (FILE, LINE, FAULT)

MOST_COLUMNS = 10_000

Style = Literal["csv", "semicolons", "sheet", "json", "parquet"]


class UnreadableFileError(Exception):
    """The cause and the fix. Whoever catches it knows the file's name."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


@dataclass(frozen=True)
class Request:
    keys: frozenset[str]
    """The keys of the columns that are expected. They show which row is the header."""
    sheet: str | None = None
    every_column: bool = False
    is_guess: bool = False
    """The keys are only names that such files often have."""

    def expects(self, name: str) -> bool:
        return key(name) in self.keys or key(name.rpartition(".")[2]) in self.keys

    def wants(self, name: str) -> bool:
        return self.every_column or self.expects(name)


@dataclass(frozen=True)
class Rows:
    """Some of a file's rows, with `LINE` and `FAULT`. Only Parquet has anything but text."""

    style: Style
    header: tuple[str, ...]
    """All the names that were seen. The table may leave out those that are not wanted."""
    table: pa.Table


def at_line(file: str, line: int | None) -> str:
    if not line:
        return file
    return f"{file}, line {line}" if line > 0 else f"{file}, row {-line}"


def data_columns(table: pa.Table) -> tuple[str, ...]:
    return tuple(name for name in table.column_names if name not in BOOKKEEPING)


def of_file(table: pa.Table, index: int) -> pa.Table:
    return table.append_column(FILE, pa.array(np.full(len(table), index, np.int32)))


def text_table(
    header: Sequence[str],
    columns: Iterable[Sequence[str | None]],
    lines: Sequence[int],
    faults: Sequence[str | None],
) -> pa.Table:
    arrays = [pa.array(column, pa.string()) for column in columns]
    arrays += [pa.array(lines, pa.int64()), pa.array(faults, pa.string())]
    return pa.Table.from_arrays(arrays, [*header, LINE, FAULT])


def check_width(columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise UnreadableFileError(
            f"it is past the limit of {MOST_COLUMNS:,} columns. Export only those that you need."
        )


def cell_text(value: Any) -> str:
    """A typed cell as text that has only one reading."""
    if isinstance(value, float):
        if abs(value) >= 2**53:
            return f"{value:.16e}"  # The form in which an id is known to have lost digits.
        if value.is_integer():
            return str(int(value))
        text = repr(value)
        return text + "e0" if text[-4:-3] == "." else text  # 1.234 is not 1234.
    if isinstance(value, bool):
        return "true" if value else "false"
    return value.isoformat() if isinstance(value, date) else str(value)
