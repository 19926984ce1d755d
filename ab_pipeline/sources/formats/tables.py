"""What each format's reader is asked for and hands back, and how a table's own rows are found."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ab_pipeline.sources.columns import TOTAL, key, named_like

FILE = "__file"
"""The index of the row's file among those that are read together."""
LINE = "__line"
"""The row's line. Where there are no lines, its place in the file with a minus sign."""
FAULT = "__fault"
"""Why the row could not be split into its columns."""
BOOKKEEPING = (FILE, LINE, FAULT)

MOST_COLUMNS = 10_000
SEARCHED_ROWS = 100
"""How far down the header may be."""
SURE = 3
"""A row with this many of the expected names is a header."""

Style = Literal["csv", "semicolons", "sheet", "json", "parquet"]

_EDGE_ROWS = 5
_MAY_BE_A_NAME = r"(?:sum:?|average|totals? \w+:?|totals? ?\(.*)"
_FOOTER = rf"(?i)^(?:{TOTAL}|{_MAY_BE_A_NAME}|[-=_*+:]{{3,}})$"
_AMOUNT = re.compile(rf"(?i)[-+(]?\D{{0,4}}?\d[\d.,'\s]*\D{{0,8}}|[\W_]+|=.*|all|n/?a|{TOTAL}")


class UnreadableFileError(Exception):
    """The cause and the fix. Whoever catches it knows the file's name."""

    def __init__(self, message: str, line: int | None = None, file: int | None = None) -> None:
        super().__init__(message)
        self.line, self.file = line, file


@dataclass(frozen=True)
class Request:
    keys: frozenset[str]
    """The keys of the columns that are expected. They show which row is the header."""
    sheet: str | None = None
    encoding: str | None = None
    every_column: bool = False
    is_guess: bool = False
    """The keys are only names that such files often have."""
    needed: frozenset[str] = frozenset()
    """Names that are looked for inside the cells, where no column has them."""

    def expects(self, name: str) -> bool:
        return key(name) in self.keys or key(name.rpartition(".")[2]) in self.keys

    def wants(self, name: str) -> bool:
        return (self.every_column or self.expects(name)) and name not in BOOKKEEPING

    def looks_inside(self, header: Collection[str]) -> bool:
        return self.is_guess or not all(named_like(name, header) for name in self.needed)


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


def data_columns(table: pa.Table) -> list[str]:
    return [name for name in table.column_names if name not in BOOKKEEPING]


def of_file(table: pa.Table, index: int) -> pa.Table:
    return table.append_column(FILE, pa.array(np.full(len(table), index, np.int32)))


def at_lines(table: pa.Table, lines: Iterable[int]) -> pa.Table:
    faults = pa.nulls(len(table), pa.string())
    return table.append_column(LINE, pa.array(lines, pa.int64())).append_column(FAULT, faults)


def numbered(table: pa.Table, before: int) -> pa.Table:
    """With the bookkeeping of rows that have no lines."""
    return at_lines(table, -np.arange(before + 1, before + len(table) + 1))


def text_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> pa.Table:
    columns = ([row[i] if i < len(row) else None for row in rows] for i in range(len(header)))
    return pa.table([pa.array(column, pa.string()) for column in columns], list(header))


def check_width(columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise UnreadableFileError(
            f"it is past the limit of {MOST_COLUMNS:,} columns. Export only those that you need."
        )


def likeness(cells: Sequence[str], request: Request) -> tuple[int, int]:
    """How much a row looks like the header: its expected names, then its different words."""
    words = {cell for cell in cells if re.match(r"\W*[^\W\d]", cell)}
    expected = len(request.keys.intersection(map(key, words)))
    # One usual name proves little: it may be a value, or a label in the title.
    return (0 if request.is_guess and expected == 1 else expected), len(words)


@lru_cache(maxsize=1000)
def column_names(cells: tuple[str, ...]) -> tuple[str, ...]:
    """Unique names, without the empty columns that trail the table."""
    labels = [" ".join(cell.replace("\ufeff", "").split()) for cell in cells]
    while labels and not labels[-1]:
        labels.pop()
    check_width(len(labels))
    names = {name: name for name in BOOKKEEPING}
    for index, label in enumerate(labels):
        name = label or f"column {index + 1}"
        while name.lower() in names:
            name += " "  # It keeps its key, so asking for it is reported as ambiguous.
        names[name.lower()] = name
    return tuple(names.values())[len(BOOKKEEPING) :]


def _taken(table: pa.Table, rows: np.ndarray) -> pa.Table:
    """`take` would first copy each column's chunks into one."""
    is_taken = np.zeros(len(table), bool)
    is_taken[rows] = True
    return table.filter(is_taken)


def without_decoration(table: pa.Table) -> pa.Table:
    """Takes out what is in a table for the eye: blank rows, repeated headers, rules and totals."""
    names, files = data_columns(table), table[FILE].to_numpy()
    firsts = pc.utf8_trim_whitespace(table[names[0]]).fill_null("")
    suspects = np.flatnonzero(pc.is_in(firsts, pa.array(["", names[0].strip()])))
    odd = _taken(table, suspects)
    is_blank, is_header = odd[FAULT].is_null().to_numpy(), True
    for name in names if len(suspects) else ():
        cells = pc.utf8_trim_whitespace(odd[name]).fill_null("").to_numpy()
        is_blank = is_blank & (cells == "")
        is_header = is_header & ((cells == name.strip()) | name.startswith("column "))
    is_kept = np.ones(len(table), bool)
    is_kept[suspects] = ~(is_blank | is_header)

    # Rules and totals are in a file's first row or its last few.
    rows = np.flatnonzero(is_kept)
    is_edge = np.ones(len(rows), bool)
    theirs = files[is_kept]
    is_edge[1:-_EDGE_ROWS] = theirs[: -1 - _EDGE_ROWS] != theirs[1 + _EDGE_ROWS :]
    edges = _taken(table.select(names), rows[is_edge])
    trimmed = [pc.utf8_trim_whitespace(cells) for cells in edges.columns]
    labels = pc.coalesce(*(pc.if_else(pc.equal(cells, ""), None, cells) for cells in trimmed))
    for place in np.flatnonzero(pc.match_substring_regex(labels, _FOOTER).fill_null(False)):
        row = rows[is_edge][place]
        label, *rest = filter(None, (cells[place].as_py() for cells in trimmed))
        # A metric called "Total revenue" has a row for each arm, where a footer comes once.
        is_name = re.fullmatch(_MAY_BE_A_NAME, label, re.IGNORECASE) and any(
            pc.equal(table[name].filter(files == files[row]), label).to_pylist().count(True) > 1
            for name in names
        )
        is_kept[row] = bool(is_name) or not all(map(_AMOUNT.fullmatch, rest))
    return table if is_kept.all() else table.filter(is_kept)
