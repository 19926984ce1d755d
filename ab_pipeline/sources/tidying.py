"""Trims text, and takes out what is in a table for the eye: blank rows, rules, headers, totals."""

import math
import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ab_pipeline.errors import UserError
from ab_pipeline.sources.formats import read_rows
from ab_pipeline.sources.formats.rows import (
    FAULT,
    FILE,
    Request,
    Style,
    data_columns,
    of_file,
)
from ab_pipeline.sources.values.arrays import Mask, mask
from ab_pipeline.sources.values.words import tidy

TOTAL = r"(?:(?:grand |sub-?)?totals?(?: ?[:(].*| général)?|summe|gesamt(?:ergebnis|summe)?)"
EDGE_ROWS = 5

_MAY_BE_A_NAME = r"(?:sum:?|average|totals? \w+:?|totals? ?\(.*)"
_FOOTER = rf"(?i)^(?:{TOTAL}|{_MAY_BE_A_NAME})$"
_AMOUNT = re.compile(rf"(?i)[-+(]?\D{{0,4}}?\d[\d.,'\s]*\D{{0,8}}|[\W_]+|all|n/?a|{TOTAL}")
_RULE = r"^[-=_*+:]{3,}$"


def read_table(path: Path, name: str, request: Request, most_rows: float = math.inf) -> pa.Table:
    """A file, or its first rows, in memory and tidy."""
    tables, count = [], 0
    for rows in read_rows(path, name, request):
        tables.append(tidied(of_file(rows.table, 0), rows.style))
        if (count := count + len(rows.table)) >= most_rows:
            break
    if not tables:
        raise UserError(f"{name}: it is empty. Export it again.")
    return pa.concat_tables(tables, promote_options="default")


def tidied(table: pa.Table, style: Style) -> pa.Table:
    columns = {name: table[name].combine_chunks() for name in table.column_names}
    names = data_columns(table)
    columns |= {name: tidy(columns[name]) for name in names if columns[name].type == pa.string()}
    table = pa.table(columns)
    if style in ("json", "parquet") or not len(table):
        return table
    cells = {name: columns[name] for name in names}
    first_filled = pc.coalesce(*cells.values()) if cells[names[0]].null_count else cells[names[0]]
    unwanted = mask(first_filled.is_null()) & mask(columns[FAULT].is_null())
    unwanted |= _is_header(cells)
    filled = np.flatnonzero(~unwanted) if unwanted.any() else np.arange(len(table))
    files = columns[FILE].to_numpy()
    edges = filled[_is_near_an_edge(files[filled])]
    for row in _decorations(cells, first_filled, edges):
        unwanted[row] = not _is_a_name(first_filled, files, row)
    return table.filter(~unwanted) if unwanted.any() else table


def _is_header(cells: dict[str, pa.Array]) -> Mask:
    """Files that were joined end to end repeat theirs."""
    named = [name for name in cells if not name.startswith("column ")] or list(cells)
    is_header = mask(pc.equal(cells[named[0]], named[0].strip()))
    for name in named[1:] if is_header.any() else ():
        is_header = is_header & mask(pc.equal(cells[name], name.strip()))
    return is_header


def _is_near_an_edge(files: np.ndarray) -> Mask:
    """The first row of each file, and its last few."""
    near = np.ones(len(files), bool)
    near[1:-EDGE_ROWS] = files[1:-EDGE_ROWS] != files[1 + EDGE_ROWS :]
    near[1:] |= files[1:] != files[:-1]
    return near


def _decorations(cells: dict[str, pa.Array], labels: pa.Array, rows: np.ndarray) -> list[int]:
    """A total has a label and then only amounts; a row of data has a name or a date as well."""
    suspects = rows[mask(pc.match_substring_regex(labels.take(rows), f"{_RULE}|{_FOOTER}"))]
    found = []
    for row in suspects:
        _, *rest = filter(None, (column[row].as_py() for column in cells.values()))
        if all(_AMOUNT.fullmatch(cell) for cell in rest):
            found.append(row)
    return found


def _is_a_name(labels: pa.Array, files: np.ndarray, row: int) -> bool:
    """A metric called "Total revenue" has a row for each arm, where a footer comes once."""
    if not re.fullmatch(_MAY_BE_A_NAME, labels[row].as_py(), re.IGNORECASE):
        return False
    return bool(np.count_nonzero(files[mask(pc.equal(labels, labels[row]))] == files[row]) > 1)
