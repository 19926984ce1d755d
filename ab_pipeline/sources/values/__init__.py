"""Cells as typed values. The column's meaning decides the type, never a sample of its values."""

import duckdb
import pyarrow as pa

from ab_pipeline.sources.columns import Kind
from ab_pipeline.sources.values.arrays import Values
from ab_pipeline.sources.values.numbers import read_numbers
from ab_pipeline.sources.values.timestamps import read_timestamps
from ab_pipeline.sources.values.words import (
    as_text,
    read_flags,
    read_ids,
    read_names,
    read_text,
)


def read_values(
    connection: duckdb.DuckDBPyConnection, cells: pa.Array, kind: Kind, timezone: str
) -> Values:
    """Text must be tidy already."""
    if not _is_typed_as(kind, cells.type):
        cells = as_text(connection, cells)
    if kind == "timestamp":
        return read_timestamps(connection, cells, timezone)
    if kind in ("number", "count"):
        return read_numbers(connection, cells, is_count=kind == "count")
    return {"id": read_ids, "name": read_names, "text": read_text, "flag": read_flags}[kind](cells)


def is_numeric(stored: pa.DataType) -> bool:
    return (
        pa.types.is_integer(stored) or pa.types.is_floating(stored) or pa.types.is_decimal(stored)
    )


def _is_typed_as(kind: Kind, stored: pa.DataType) -> bool:
    if kind == "timestamp":
        return is_numeric(stored) or pa.types.is_timestamp(stored) or pa.types.is_date(stored)
    is_quantity = kind in ("number", "count", "flag")
    return is_quantity and (is_numeric(stored) or pa.types.is_boolean(stored))
