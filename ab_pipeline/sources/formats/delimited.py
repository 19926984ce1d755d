"""CSV and TSV as text, with the true line of every row.

Arrow splits the blocks in which each line is one row. Python's reader takes the rest: values that
span lines, open quotes and rows of the wrong width.
"""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import IO, TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ab_pipeline.sources.formats.header import SEARCHED_ROWS, SURE, column_names, likeness
from ab_pipeline.sources.formats.opening import LONGEST_LINE, next_block, rest_of_line
from ab_pipeline.sources.formats.rows import (
    FAULT,
    LINE,
    Request,
    Rows,
    Style,
    text_table,
)

if TYPE_CHECKING:
    from _csv import Reader

SEPARATORS = ",;\t|"

_OPEN_QUOTE = "a quote is opened and not closed"
_DECORATION = re.compile(r"\s*(#|//|\(\d+ rows?\)|```|[-=_+*| ]*$)")

Record = tuple[int, list[str] | None]
"""A line and its cells, or None where a quote is left open."""

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))


@dataclass(frozen=True)
class Layout:
    separator: str
    header: tuple[str, ...]
    width: int
    """With any unnamed columns at the end."""


def read_delimited(text: IO[str], start: str, request: Request) -> Iterator[Rows]:
    block, count = next_block(text, 1, start)
    if not block or block.isspace():
        return
    layout, used = _find_layout(block.split("\n", SEARCHED_ROWS)[:-1], request)
    style: Style = "semicolons" if layout.separator == ";" else "csv"
    block, line, count = block.split("\n", used)[-1], used + 1, count - used
    while True:
        table = _split_quickly(block, line, count, layout)
        if table is None:
            lines = block.split("\n")[:-1]
            table = _table_of(list(_records(lines, line, text, layout.separator)), layout)
            count = len(lines)
        yield Rows(style, layout.header, table)
        line += count
        block, count = next_block(text, line)
        if not block:
            return


def _find_layout(lines: list[str], request: Request) -> tuple[Layout, int]:
    """The layout, and the number of lines up to the end of the header."""
    declared = re.fullmatch(r'"?sep=(.)"?\W*', lines[0], re.IGNORECASE)
    best = ((-1, 0, False), ",", [""], 1)
    for index in range(bool(declared), len(lines)):
        for separator in declared[1] if declared else SEPARATORS:
            if separator != "," and separator not in lines[index] and not declared:
                continue
            reader = _reader((line + "\n" for line in lines[index : index + 5]), separator)
            cells: list[str] = next(reader, [])
            score = (*likeness(cells, request), len(cells) > 1)
            if score > best[0] and any(map(str.strip, cells)):
                best = (score, separator, cells, index + reader.line_num)
        if best[0][0] >= SURE:
            break
    _, separator, cells, used = best
    return Layout(separator, column_names(tuple(cells)) or ("column 1",), len(cells)), used


def _reader(lines: Iterator[str], separator: str, strict: bool = False) -> "Reader":
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _split_quickly(block: str, line: int, count: int, layout: Layout) -> pa.Table | None:
    if count < 20 or _has_unusual_quotes(block, layout.separator):
        return None
    odd: list[pyarrow.csv.InvalidRow] = []
    table = _arrow_table(block, layout, odd)
    spare = table.columns[len(layout.header) :]
    if len(table) + len(odd) != count or any(cells.null_count < len(table) for cells in spare):
        return None
    lines = np.delete(np.arange(line, line + count), [row.number - 1 for row in odd])
    arrays = [
        *table.columns[: len(layout.header)],
        pa.array(lines),
        pa.nulls(len(table), pa.string()),
    ]
    table = pa.Table.from_arrays(arrays, [*layout.header, LINE, FAULT])
    if not odd:
        return table
    cells = _reader((row.text for row in odd), layout.separator)
    records: list[Record] = [(line + row.number - 1, next(cells, [])) for row in odd]
    return pa.concat_tables([table, _table_of(records, layout)]).sort_by(LINE)


def _has_unusual_quotes(block: str, separator: str) -> bool:
    """A space before an opening quote, or a value that runs on past the end of the block."""
    if '"' not in block:
        return False
    last_line = block[block.rfind("\n", 0, -1) + 1 :]
    spaced = f'{separator} "' in block or '  "' in block or '\n "' in block or block[0] == " "
    return spaced or last_line.count('"') % 2 == 1


def _arrow_table(block: str, layout: Layout, odd: list[pyarrow.csv.InvalidRow]) -> pa.Table:
    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        odd.append(row)
        return "skip"

    content = block.encode()
    names = [str(index) for index in range(layout.width)]
    return pyarrow.csv.read_csv(
        pa.py_buffer(content),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
        pyarrow.csv.ParseOptions(
            delimiter=layout.separator, ignore_empty_lines=False, invalid_row_handler=set_aside
        ),
        pyarrow.csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )


def _records(lines: list[str], first: int, text: IO[str], separator: str) -> Iterator[Record]:
    """Where the last value runs on, `lines` grows by what is read from `text`."""

    def lines_from(index: int) -> Iterator[str]:
        while True:
            if index == len(lines):
                if not (more := rest_of_line(text, first + index)):
                    return
                lines.append(more.removesuffix("\n"))
            yield lines[index] + "\n"
            index += 1

    at = 0
    while at < len(lines):
        cells: list[str] | None
        if '"' in lines[at]:
            cells, used = _quoted_record(lines_from(at), separator)
        else:
            cells, used = lines[at].split(separator), 1
        yield first + at, cells
        at += used


def _quoted_record(lines: Iterator[str], separator: str) -> tuple[list[str] | None, int]:
    """A value may span lines only if it is quoted properly, so a stray quote swallows no rows."""
    first = next(lines)
    cells = next(_reader(iter([first]), separator))
    if not cells[-1].endswith("\n"):
        return cells, 1
    reader = _reader(chain([first], lines), separator, strict=True)
    try:
        return next(reader), reader.line_num
    except csv.Error:
        return None, 1


def _table_of(records: list[Record], layout: Layout) -> pa.Table:
    width = len(layout.header)
    rows, lines, faults = [], [], []
    for line, cells in records:
        fault = None
        if cells is None:
            cells, fault = [], _OPEN_QUOTE
        elif len(cells) < width and _DECORATION.match("".join(cells)):
            continue
        elif len(cells) < width or "".join(cells[width:]).strip():
            fault = f"the header has {width} fields and this row has {len(cells)}"
        rows.append(cells if len(cells) == width else (cells + [""] * width)[:width])
        lines.append(line)
        faults.append(fault)
    columns = zip(*rows, strict=True) if rows else [()] * width
    return text_table(layout.header, columns, lines, faults)
