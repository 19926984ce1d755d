"""Parquet with its own types. A struct's field is named by its path: `cart.total`."""

from base64 import b64decode
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from ab_pipeline.sources.formats.nested import is_container
from ab_pipeline.sources.formats.tables import (
    BOOKKEEPING,
    Request,
    Rows,
    UnreadableFileError,
    numbered,
)

MAGIC = b"PAR1"
_ROWS_AT_ONCE = 250_000

Leaves = dict[str, tuple[tuple[str, ...], pa.DataType]]
"""Each column's name, with its path and type."""
_StoredSchema = tuple[tuple[pa.Field, ...], tuple[str, ...], bytes | None]
"""The fields, the columns that are INT96, and the schema that Arrow noted for these."""


def open_parquet(file: Path | IO[bytes]) -> pq.ParquetFile:
    # With pre-buffering, Arrow keeps each column that it scans in memory, whole.
    return pq.ParquetFile(file, coerce_int96_timestamp_unit="us", pre_buffer=False)


def read_parquet(file: IO[bytes], request: Request) -> Iterator[Rows]:
    with open_parquet(file) as parquet:
        header, schema = _wanted(_stored_schema(parquet), request)
        # Handing a small file's columns to threads costs more than reading them.
        batches = parquet.iter_batches(_ROWS_AT_ONCE, columns=schema.names, use_threads=False)
        done = 0
        for batch in batches if schema.names else ():
            table = pa.Table.from_batches([batch])
            if table.schema != schema:
                table = plain_table(table).select(schema.names).cast(schema)
            yield Rows("parquet", header, numbered(table, done))
            done += len(table)
        if not done:
            yield Rows("parquet", header, numbered(schema.empty_table(), 0))


def columns_of(parquet: pq.ParquetFile) -> Leaves:
    return _columns(*_stored_schema(parquet))


def _stored_schema(parquet: pq.ParquetFile) -> _StoredSchema:
    int96 = tuple(column.path for column in parquet.schema if column.physical_type == "INT96")
    noted = (parquet.metadata.metadata or {}).get(b"ARROW:schema") if int96 else None
    return tuple(parquet.schema_arrow), int96, noted


@lru_cache(maxsize=100)
def _wanted(stored: _StoredSchema, request: Request) -> tuple[tuple[str, ...], pa.Schema]:
    """All the names, and the columns to read. Thousands of files may share them."""
    columns = _columns(*stored)
    looks_inside = request.looks_inside(columns)
    return tuple(columns), pa.schema(
        (name, kind)
        for name, (_, kind) in columns.items()
        if request.wants(name) or (looks_inside and (kind == pa.string() or is_container(kind)))
    )


def _columns(fields: Iterable[pa.Field], int96: Iterable[str], noted: bytes | None) -> Leaves:
    """INT96 has no zone. Spark means UTC by it, and Arrow notes what it meant."""
    found = _leaves(fields)
    meant = _leaves(pa.ipc.read_schema(pa.py_buffer(b64decode(noted)))) if noted else {}
    for name in found.keys() & int96:
        found[name] = (found[name][0], pa.timestamp("us", meant[name][1].tz if meant else "UTC"))
    return found


def _leaves(fields: Iterable[pa.Field], parent: tuple[str, ...] = ()) -> Leaves:
    found: Leaves = {}
    for field in (field for field in fields if field.name not in BOOKKEEPING):
        path = (*parent, field.name)
        own = {".".join(path): (path, _plain_type(field.type))}
        inner = _leaves(field.type, path) if pa.types.is_struct(field.type) else own
        if twice := found.keys() & inner.keys():
            raise UnreadableFileError(f"two columns are named '{min(twice)}'. Rename one.")
        found |= inner
    return found


def plain_table(table: pa.Table) -> pa.Table:
    """With no structs, and only types that both engines have."""
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    for index, (name, cells) in enumerate(zip(table.column_names, table.columns, strict=True)):
        if (plain := _plain_type(cells.type)) != cells.type:
            # Through text, 19.99 becomes the double nearest to it.
            cells = cells.cast(pa.string()) if pa.types.is_decimal(cells.type) else cells
            table = table.set_column(index, name, cells.cast(plain, safe=False))
    return table


def _plain_type(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return _plain_type(kind.value_type)
    if pa.types.is_decimal256(kind) or pa.types.is_float16(kind):
        return pa.float64()
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz and "UTC")
    is_text = kind in (pa.large_string(), pa.string_view(), pa.null(), pa.json_())
    return pa.string() if is_text else kind
