"""JSON and JSON Lines as text columns. A nested property is named by its path: `cart.total`."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import IO, Any

from ab_pipeline.sources.formats.opening import BLOCK, next_block
from ab_pipeline.sources.formats.rows import (
    BOOKKEEPING,
    Request,
    Rows,
    UnreadableFileError,
    cell_text,
    check_width,
    text_table,
)

DEEPEST = 50
LARGEST_VALUE = 200_000_000

_ROWS_AT_ONCE = 50_000
_TOO_DEEP = f"it is nested past the limit of {DEEPEST} levels. Export flatter records."
_BETWEEN_VALUES = re.compile(r"[\s,\[\]]*")
_STARTS_LIKE_JSON = re.compile(r'\s*(\[\s*(\{|\]\s*$)|\{\s*["}])|.*\n\{"')
_BROKEN = object()

# Whole numbers stay as they are written, so that long ids survive.
_decoder = json.JSONDecoder(parse_int=str, strict=False)

Record = tuple[int, Any]


def is_json(start: str) -> bool:
    return bool(_STARTS_LIKE_JSON.match(start))


def read_json(text: IO[str], start: str, request: Request) -> Iterator[Rows]:
    is_lines = _has_one_object_a_line(start)
    records = _lines(text, start) if is_lines else _unwrapped(_values(text, start), request)
    columns = _Columns(request)
    while (rows := _rows_of(islice(records, _ROWS_AT_ONCE), columns)).table.num_rows:
        yield rows


def _has_one_object_a_line(start: str) -> bool:
    """The first line may be a broken one, as in a file that was cut from a longer log."""
    lines = [line.strip(" \t,") for line in start.strip().split("\n", 2)[:2]]
    if len(lines) < 2 or lines[0].startswith("[") or lines[0].endswith(("[", "{")):
        return False
    return any(line.startswith("{") and line.endswith("}") for line in lines)


def _lines(text: IO[str], start: str) -> Iterator[Record]:
    first = 1
    block, count = next_block(text, first, start)
    while block:
        for line, content in enumerate(block.split("\n"), first):
            if content := content.strip(" \t,\ufeff"):
                try:
                    value, end = _decoder.raw_decode(content)
                    yield line, value if end == len(content) else _BROKEN
                except ValueError:
                    yield line, _BROKEN
                except RecursionError:
                    raise UnreadableFileError(_TOO_DEEP, line) from None
        first += count
        block, count = next_block(text, first)


def _values(text: IO[str], buffer: str) -> Iterator[Record]:
    """The items of an array, or objects one after another, without holding the whole file."""
    line, counted, at, open_arrays = 1, 0, 0, 0
    while True:
        between = _BETWEEN_VALUES.match(buffer, at)[0]  # type: ignore[index]
        open_arrays += between.count("[") - between.count("]")
        at += len(between)
        line, counted = line + buffer.count("\n", counted, at), at
        try:
            value, at = _decoder.raw_decode(buffer, at)
            yield line, value
        except RecursionError:
            raise UnreadableFileError(_TOO_DEEP, line) from None
        except json.JSONDecodeError as error:
            unread = len(buffer) - at
            may_be_cut = len(buffer) - error.pos < 20 or "Unterminated" in error.msg
            more = text.read(max(BLOCK, unread)) if may_be_cut else ""
            if not more and not unread and open_arrays <= 0:
                return
            if not more:
                cause = f"it is not valid JSON ({error.msg}). Mend it, or export it again."
                raise UnreadableFileError(cause, line + buffer.count("\n", at, error.pos)) from None
            if unread > LARGEST_VALUE:
                cause = f"one JSON value is past the limit of {LARGEST_VALUE // 10**6} MB."
                raise UnreadableFileError(f"{cause} Export JSON Lines.", line) from None
            buffer, counted, at = buffer[at:] + more, 0, 0


def _unwrapped(values: Iterator[Record], request: Request) -> Iterator[Record]:
    """An API's answer is one object with its rows in a list, as in {"data": [...]}."""
    first = list(islice(values, 2))
    if len(first) == 1 and isinstance(answer := first[0][1], dict):
        lists = [v for v in answer.values() if v and isinstance(v, list) and isinstance(v[0], dict)]
        lists = lists or list(_from_pandas(answer))
        own_columns = [
            name for name, v in answer.items() if isinstance(v, str) and request.expects(name)
        ]
        if len(lists) == 1 and len(own_columns) < 2:
            first = [(-place, item) for place, item in enumerate(lists[0], 1)]
    yield from first
    yield from values


def _from_pandas(frame: dict[str, Any]) -> Iterator[list[dict[str, Any]]]:
    """The records of `to_json`, by columns (its default), by index or split."""
    parts = list(frame.values())
    if frame.keys() - {"index"} == {"columns", "data"}:
        with suppress(TypeError, ValueError):
            yield [dict(zip(map(str, frame["columns"]), r, strict=True)) for r in frame["data"]]
    elif parts and all(isinstance(p, dict) and p.keys() == parts[0].keys() for p in parts):
        if all(map(str.isdigit, frame)):
            yield parts
        elif all(map(str.isdigit, parts[0])):
            yield [{name: cells[row] for name, cells in frame.items()} for row in parts[0]]


def _rows_of(records: Iterator[Record], columns: "_Columns") -> Rows:
    columns.cells = {name: None if cells is None else [] for name, cells in columns.cells.items()}
    lines: list[int] = []
    faults = []
    for line, record in records:
        is_object = isinstance(record, dict)
        if is_object:
            columns.add(record, len(lines), line)
        lines.append(line)
        faults.append(None if is_object else "it is not a valid JSON object")
    kept = {name: cells for name, cells in sorted(columns.cells.items()) if cells is not None}
    padded = (cells + [None] * (len(lines) - len(cells)) for cells in kept.values())
    table = text_table([_text(name) for name in kept], padded, lines, faults)
    return Rows("json", tuple(columns.cells), table)


class _Columns:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.cells: dict[str, list[str | None] | None] = {}
        """None for a column that is not wanted."""

    def add(
        self, record: dict[str, Any], row: int, line: int, path: str = "", depth: int = 1
    ) -> None:
        if depth > DEEPEST:
            raise UnreadableFileError(_TOO_DEEP, line)
        for name, value in record.items():
            name = path + name
            if type(value) is dict:
                self.add(value, row, line, name + ".", depth + 1)
                continue
            if name not in self.cells:
                check_width(len(self.cells))
                is_wanted = self.request.wants(name) and name not in BOOKKEEPING
                self.cells[name] = [] if is_wanted else None
            cells = self.cells[name]
            if cells is None or value is None or len(cells) > row:
                continue
            if len(cells) < row:
                cells += [None] * (row - len(cells))
            cells.append(value if type(value) is str and value.isascii() else _text(value))


def _text(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False) if isinstance(value, list) else cell_text(value)
    return text.encode(errors="replace").decode()  # JSON can hold half of an emoji.
