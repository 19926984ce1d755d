"""What the readers of each kind of value share."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from importlib.resources import files
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Mask = NDArray[np.bool_]

EMPTY_WORDS = ("na", "n/a", "#n/a", "<na>", "null", "nan", "\\n")
"""How programs write an empty cell, in lower case."""
NO_VALUE = (*EMPTY_WORDS, "none", "nil", "nat", "undefined", "-", "–", "—", ".")
"""The same, where a word cannot be a value."""


class Hint(IntEnum):
    """What a value says about its column's convention. The usual one is day first, or a point."""

    PROVES_USUAL = 1
    PROVES_OTHER = 2
    EITHER = 3
    LIKELY_USUAL = 4
    """1.234, which is a thousand only where something else points that way."""


@dataclass(frozen=True)
class Values:
    """A typed column. A value is NULL where its cell was empty or unreadable."""

    values: pa.Array
    unreadable: Mask | None = None
    other: pa.Array | None = None
    """The second reading, where there is one."""
    hints: NDArray[np.int8] | None = None
    text: pa.Array = None
    """The cells as text, where there are hints."""
    is_formatted: bool = False
    """Whether these are numbers from text that may hold currency signs."""


def mask(flags: pa.Array) -> Mask:
    """NULL is false."""
    flags = flags.fill_null(False) if flags.null_count else flags
    return flags.to_numpy(zero_copy_only=False)


def bytes_of(text: pa.Array) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
    """All the values' bytes in a row, and where each value starts and the last one ends."""
    _, offsets, content = text.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(text) + 1, text.offset * 4)
    return np.frombuffer(content or b"", np.uint8)[bounds[0] : bounds[-1]], bounds - bounds[0]


def emptied(values: pa.Array, where: pa.Array | Mask) -> pa.Array:
    return pc.if_else(where, pa.scalar(None, values.type), values)


def cast_or_none(text: pa.Array, kind: pa.DataType) -> pa.Array | None:
    try:
        text.slice(0, 100).cast(kind)  # A cast that fails is slow, so find out on a few first.
        return text.cast(kind)
    except pa.ArrowInvalid:
        return None


def workbench(like: duckdb.DuckDBPyConnection) -> duckdb.DuckDBPyConnection:
    """A database with the limits of `like`. It keeps rows in order, and reaches no file."""
    threads, memory = like.sql(
        "select current_setting('threads'), current_setting('memory_limit')"
    ).fetchall()[0]
    connection = duckdb.connect(
        config={"threads": threads, "memory_limit": memory, "enable_external_access": False}
    )
    connection.execute("set enable_progress_bar = false")
    return connection


def select(
    connection: duckdb.DuckDBPyConnection, sql: str, cells: pa.Array, **values: Any
) -> pa.Table:
    """The rows of a select on the table `cells`, whose one column is `cell`, in their order."""
    connection.register("cells", pa.table({"cell": cells}))
    return connection.sql(sql, params=values).to_arrow_table().combine_chunks()


def read_with(
    connection: duckdb.DuckDBPyConnection, model: str, text: pa.Array, **values: Any
) -> Values:
    """Runs a SQL file that gives `value`, `other` and `hint`, once for each different text."""
    encoded = text.dictionary_encode(null_encoding="encode")
    read = select(connection, _sql(model), encoded.dictionary, **values)
    value, other, hint = (read[name].combine_chunks() for name in ("value", "other", "hint"))
    is_empty = pc.is_in(pc.utf8_lower(encoded.dictionary), pa.array([*NO_VALUE, None]))
    unreadable = mask(value.is_null()) & ~mask(is_empty)
    rows = encoded.indices.to_numpy()
    hints = hint.fill_null(0).to_numpy().astype(np.int8)
    return Values(value.take(rows), unreadable[rows], other.take(rows), hints[rows], text)


@cache
def _sql(model: str) -> str:
    return files(__package__).joinpath(f"{model}.sql").read_text(encoding="utf-8")
