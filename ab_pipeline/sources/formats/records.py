"""JSON and JSON Lines, as one column of records. `nested` gives their properties."""

import json
import re
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ab_pipeline.sources.formats.nested import RECORD, TOO_DEEP
from ab_pipeline.sources.formats.tables import (
    Request,
    Rows,
    UnreadableFileError,
    at_lines,
    numbered,
)
from ab_pipeline.sources.formats.text import lines_of

LARGEST_VALUE = 200_000_000

_STARTS_LIKE_JSON = re.compile(rb'\s*(\[\s*(\{|\]\s*$)|\{\s*["}])|.*\n\{"')
_ROWS_AT_ONCE = 50_000


def is_json(start: bytes) -> bool:
    return bool(_STARTS_LIKE_JSON.match(start))


def has_one_object_a_line(start: bytes) -> bool:
    """The first line may be a broken one, as in a file that was cut from a longer log."""
    lines = [line.strip(b" \t,") for line in start[:1_000_000].strip().split(b"\n", 2)[:2]]
    if len(lines) < 2 or lines[0].startswith(b"[") or lines[0].endswith((b"[", b"{")):
        return False
    return any(line.startswith(b"{") and line.endswith(b"}") for line in lines)


def read_json(blocks: Iterator[bytes], request: Request) -> Iterator[Rows]:
    start = next(blocks)
    blocks = chain([start], blocks)
    tables = _lines(blocks) if has_one_object_a_line(start) else _document(blocks, request)
    return (Rows("json", (), table) for table in tables)


def _lines(blocks: Iterator[bytes]) -> Iterator[pa.Table]:
    first = 1
    for block in blocks:
        records = pc.utf8_trim(lines_of(block), " \t\n,\ufeff")
        table = at_lines(pa.table({RECORD: records}), first + np.arange(len(records)))
        yield table.filter(pc.not_equal(records, ""))
        first += len(records)


def _document(blocks: Iterator[bytes], request: Request) -> Iterator[pa.Table]:
    """The items of an array, or objects one after another."""
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as connection:
        path, ends = Path(folder, "document"), b""
        with path.open("wb") as copy:
            for block in blocks:
                copy.write(block)
                ends += block.strip()[:1] + block.strip()[-1:]
        try:
            if ends[:1] == b"[" and ends[-1:] != b"]":  # DuckDB takes an array that is cut short.
                raise _invalid(path)
            layout = "array" if ends[:1] == b"[" else "unstructured"
            values = connection.sql(
                f"select json::varchar as {RECORD} from read_json_objects(?, format = '{layout}',"
                f" maximum_object_size = {min(LARGEST_VALUE, path.stat().st_size + 1000)})",
                params=[str(path)],
            )
            done = 0
            for batch in values.to_arrow_reader(_ROWS_AT_ONCE):
                if len(batch) == 1 and not done and layout != "array":
                    batch = {RECORD: _unwrapped(batch[RECORD][0].as_py(), request)}
                yield numbered(table := pa.table(batch), done)
                done += len(table)
        except (duckdb.InvalidInputException, pa.ArrowException, OSError):
            raise _invalid(path) from None
        except RecursionError:
            raise UnreadableFileError(TOO_DEEP) from None


def _invalid(path: Path) -> UnreadableFileError:
    if path.stat().st_size <= LARGEST_VALUE:
        try:
            json.loads(path.read_bytes().removesuffix(b"\n"))
        except json.JSONDecodeError as error:
            cause = f"it is not valid JSON ({error.msg}). Mend it, or export it again."
            return UnreadableFileError(cause, error.lineno)
    return UnreadableFileError(
        f"it is not valid JSON, or one value is past the limit of {LARGEST_VALUE // 10**6} MB. "
        "Export it again, as JSON Lines."
    )


def _unwrapped(text: str, request: Request) -> list[str]:
    """An API's answer is one object with its rows in a list, as in {"data": [...]}."""
    answer = json.loads(text)
    lists = [v for v in answer.values() if v and isinstance(v, list) and isinstance(v[0], dict)]
    lists = lists or list(_from_pandas(answer))
    own = [
        name for name, value in answer.items() if isinstance(value, str) and request.expects(name)
    ]
    return list(map(json.dumps, lists[0])) if len(lists) == 1 and len(own) < 2 else [text]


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
