"""A file's raw cells, a bounded number of rows at a time. Its content decides its format."""

import errno
import io
import lzma
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any

import duckdb
import filetype
import pyarrow as pa

from ab_pipeline.errors import UserError
from ab_pipeline.sources.formats import parquet
from ab_pipeline.sources.formats.delimited import read_delimited
from ab_pipeline.sources.formats.nested import with_properties
from ab_pipeline.sources.formats.records import is_json, read_json
from ab_pipeline.sources.formats.tables import (
    FAULT,
    Request,
    Rows,
    Style,
    UnreadableFileError,
    at_line,
    data_columns,
    of_file,
    without_decoration,
)
from ab_pipeline.sources.formats.text import text_blocks

__all__ = ["Request", "flattened", "naming_the_file", "read_rows", "sample"]

_CODECS = {"gz": "gzip", "bz2": "bz2", "zst": "zstd", "lz4": "lz4"}
_PACKINGS = [filetype.get_type(ext=extension) for extension in (*_CODECS, "xz", "zip")]
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_DAMAGE = (OSError, EOFError, pa.ArrowException, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


def read_rows(path: Path, name: str, request: Request) -> Iterator[Rows]:
    """`name` is the file as messages call it. An empty file yields nothing."""
    with naming_the_file(name), ExitStack() as stack:
        stored = stack.enter_context(path.open("rb"))
        file = stack.enter_context(_unpacked(stored))
        magic = file.peek(4)[:4]
        if magic not in (parquet.MAGIC, *_WORKBOOKS):
            blocks = text_blocks(file, request.encoding)
            if start := next(blocks, b""):
                read = read_json if is_json(start) else read_delimited
                yield from read(chain([start], blocks), request)
            return
        seekable: IO[bytes] = file
        if file is not stored:
            shutil.copyfileobj(file, seekable := stack.enter_context(tempfile.TemporaryFile()))
        if magic == parquet.MAGIC:
            yield from parquet.read_parquet(seekable, request)
        else:
            from ab_pipeline.sources.formats.workbook import read_workbook

            yield from read_workbook(seekable, request)


def flattened(
    connection: duckdb.DuckDBPyConnection, table: pa.Table, style: Style, request: Request
) -> Iterator[tuple[pa.Table, dict[int, list[str]]]]:
    """Rows of one layout, as tables of wanted columns, each with its files' nested names."""
    if style in ("csv", "semicolons", "sheet") and len(table):
        table = without_decoration(table)
    return with_properties(connection, table, request)


def sample(
    connection: duckdb.DuckDBPyConnection, path: Path, name: str, request: Request, rows: int
) -> pa.Table:
    """A file's first sound rows, with a column for each nested property."""
    tables: list[pa.Table] = []
    for raw in read_rows(path, name, request):
        with naming_the_file(name):
            for table, _ in flattened(connection, of_file(raw.table, 0), raw.style, request):
                tables.append(table.filter(table[FAULT].is_null()).select(data_columns(table)))
        if sum(map(len, tables)) >= rows:
            break
    if not tables:
        raise UserError(f"{name}: it is empty. Export it again.")
    return pa.concat_tables(tables, promote_options="default").slice(0, rows)


@contextmanager
def naming_the_file(name: str) -> Iterator[None]:
    try:
        yield
    except UnreadableFileError as error:
        raise UserError(f"{at_line(name, error.line)}: {error}") from None
    except (FileNotFoundError, PermissionError) as error:
        raise UserError(f"{name}: it cannot be opened ({error.strerror}).") from None
    except _DAMAGE as error:
        if getattr(error, "errno", None) == errno.ENOSPC:
            raise
        raise UserError(
            f"{name}: it is damaged or cut short ({str(error).strip()}). "
            "Export or copy it again, or wait until it is complete."
        ) from None


def _unpacked(file: io.BufferedReader) -> io.BufferedReader:
    kind = filetype.match(file.peek(8)[:8], _PACKINGS) if file.peek(1) else None
    packing = kind.extension if kind else None
    stream: Any = None
    if packing in _CODECS:
        stream = pa.CompressedInputStream(file, _CODECS[packing])
    elif packing == "xz":
        stream = lzma.LZMAFile(file)  # noqa: SIM115
    elif packing == "zip":
        stream = _only_member(zipfile.ZipFile(file))
    if stream is None:
        file.seek(0)
    return file if stream is None else io.BufferedReader(stream)


def _only_member(archive: zipfile.ZipFile) -> IO[bytes] | None:
    """None for a workbook, which is a zip archive itself."""
    names = [name for name in archive.namelist() if not name.endswith("/")]
    if any(name.startswith("xl/workbook.") for name in names):
        return None
    names = [name for name in names if not name.rpartition("/")[2].startswith(".")]
    if len(names) != 1:
        raise UnreadableFileError(
            "a zip archive must hold one file. Unpack it and name its files; "
            "save other spreadsheets as xlsx or CSV."
        )
    try:
        return archive.open(names[0])
    except RuntimeError:  # zipfile's word for a password, or a method such as Deflate64.
        raise UnreadableFileError(
            "the zip archive has a password, or is compressed by a method that cannot be read, "
            "such as Deflate64. Unpack it, and name its file."
        ) from None
