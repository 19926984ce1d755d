"""Parquet with its own types. A struct's field is named by its path: `cart.total`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ab_pipeline.sources.formats.rows import (
    BOOKKEEPING,
    FAULT,
    LINE,
    Request,
    Rows,
    UnreadableFileError,
)

MAGIC = b"PAR1"
ROWS_AT_ONCE = 500_000

Leaves = dict[str, tuple[tuple[str, ...], pa.DataType]]


def open_parquet(file: Path | IO[bytes]) -> pq.ParquetFile:
    # With pre-buffering, Arrow keeps each column that it scans in memory, whole.
    return pq.ParquetFile(file, coerce_int96_timestamp_unit="us", pre_buffer=False)


def leaves(parquet: pq.ParquetFile) -> Leaves:
    """Each column's name, with its path and type."""
    found: Leaves = {}
    for name, leaf in _leaves(parquet.schema_arrow, ()):
        if name in found:
            raise UnreadableFileError(f"two columns are named '{name}'. Rename one.")
        found[name] = leaf
    for column in parquet.schema:
        # Spark's old timestamps carry no zone, but they are instants in UTC.
        if column.physical_type == "INT96" and column.path in found:
            found[column.path] = (found[column.path][0], pa.timestamp("us", "UTC"))
    return found


def _leaves(
    fields: Iterable[pa.Field], parent: tuple[str, ...]
) -> Iterator[tuple[str, tuple[tuple[str, ...], pa.DataType]]]:
    for field in fields:
        path = (*parent, field.name)
        if pa.types.is_struct(field.type):
            yield from _leaves(field.type, path)
        elif field.name not in BOOKKEEPING:
            yield ".".join(path), (path, plain_type(field.type))


def plain_type(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return plain_type(kind.value_type)
    is_text = kind in (pa.large_string(), pa.string_view(), pa.null())
    return pa.string() if is_text else kind


def flattened(table: pa.Table) -> pa.Table:
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    return table


def read_parquet(file: Path | IO[bytes], request: Request) -> Iterator[Rows]:
    with open_parquet(file) as parquet:
        columns = leaves(parquet)
        wanted = {name: kind for name, (_, kind) in columns.items() if request.wants(name)}
        schema = pa.schema(wanted.items())
        done = 0
        # Handing a small file's columns to threads costs more than reading them.
        batches = parquet.iter_batches(ROWS_AT_ONCE, columns=list(wanted), use_threads=False)
        for batch in batches if wanted else ():
            table = flattened(pa.table(batch)).select(list(wanted))
            table = table if table.schema == schema else table.cast(schema)
            yield Rows("parquet", tuple(columns), numbered(table, done))
            done += len(table)
        if not done:
            yield Rows("parquet", tuple(columns), numbered(schema.empty_table(), 0))


def numbered(table: pa.Table, before: int) -> pa.Table:
    """With the bookkeeping of rows that have no lines."""
    places = -np.arange(before + 1, before + len(table) + 1)
    faults = pa.nulls(len(table), pa.string())
    return table.append_column(LINE, pa.array(places)).append_column(FAULT, faults)
