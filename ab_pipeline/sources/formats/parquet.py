"""Parquet with its own types. A struct's field is named by its path: `cart.total`."""

from base64 import b64decode
from collections.abc import Iterable, Iterator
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


def open_parquet(file: Path | IO[bytes]) -> pq.ParquetFile:
    # With pre-buffering, Arrow keeps each column that it scans in memory, whole.
    return pq.ParquetFile(file, coerce_int96_timestamp_unit="us", pre_buffer=False)


def read_parquet(file: Path | IO[bytes], request: Request) -> Iterator[Rows]:
    with open_parquet(file) as parquet:
        columns = columns_of(parquet)
        looks_inside = request.looks_inside(columns)
        wanted = {
            name: kind
            for name, (_, kind) in columns.items()
            if request.wants(name) or (looks_inside and (kind == pa.string() or is_container(kind)))
        }
        schema, done = pa.schema(wanted.items()), 0
        # Handing a small file's columns to threads costs more than reading them.
        batches = parquet.iter_batches(_ROWS_AT_ONCE, columns=list(wanted), use_threads=False)
        for batch in batches if wanted else ():
            table = plain_table(pa.table(batch)).select(list(wanted))
            table = table if table.schema == schema else table.cast(schema)
            yield Rows("parquet", tuple(columns), numbered(table, done))
            done += len(table)
        if not done:
            yield Rows("parquet", tuple(columns), numbered(schema.empty_table(), 0))


def columns_of(parquet: pq.ParquetFile) -> Leaves:
    found = leaves(parquet.schema_arrow)
    for column in parquet.schema:
        # INT96 has no zone. Spark means UTC by it, and Arrow notes what it meant.
        if column.physical_type == "INT96" and column.path in found:
            noted = (parquet.metadata.metadata or {}).get(b"ARROW:schema")
            meant = (
                noted and leaves(pa.ipc.read_schema(pa.py_buffer(b64decode(noted))))[column.path][1]
            )
            zone = meant.tz if meant else "UTC"
            found[column.path] = (found[column.path][0], pa.timestamp("us", zone))
    return found


def leaves(fields: Iterable[pa.Field], parent: tuple[str, ...] = ()) -> Leaves:
    found: Leaves = {}
    for field in (field for field in fields if field.name not in BOOKKEEPING):
        path = (*parent, field.name)
        own = {".".join(path): (path, _plain_type(field.type))}
        inner = leaves(field.type, path) if pa.types.is_struct(field.type) else own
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
