"""Each file format, read a bounded number of rows at a time."""

import errno
import lzma
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import pyarrow as pa

from ab_pipeline.errors import UserError
from ab_pipeline.sources.formats import parquet
from ab_pipeline.sources.formats.delimited import read_delimited
from ab_pipeline.sources.formats.opening import BLOCK, ZIP, as_text, open_bytes
from ab_pipeline.sources.formats.records import is_json, read_json
from ab_pipeline.sources.formats.rows import Request, Rows, UnreadableFileError, at_line

_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
_DAMAGE = (OSError, EOFError, pa.ArrowException, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


def read_rows(path: Path, name: str, request: Request) -> Iterator[Rows]:
    """`name` is the file as messages call it. An empty file yields nothing."""
    with naming_the_file(name), open_bytes(path) as file:
        magic = file.peek(4)[:4]
        if magic == parquet.MAGIC:
            with _seekable(file, path) as unpacked:
                yield from parquet.read_parquet(unpacked, request)
        elif magic in (ZIP, _OLD_WORKBOOK):
            from ab_pipeline.sources.formats.workbook import read_workbook

            with _seekable(file, path) as unpacked:
                yield from read_workbook(unpacked, request)
        else:
            with as_text(file) as text:
                start = text.read(BLOCK)
                yield from (read_json if is_json(start) else read_delimited)(text, start, request)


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


@contextmanager
def _seekable(file: IO[bytes], path: Path) -> Iterator[IO[bytes]]:
    if getattr(file, "name", None) == str(path):
        yield file
        return
    with tempfile.TemporaryFile() as unpacked:
        shutil.copyfileobj(file, unpacked)
        unpacked.seek(0)
        yield unpacked
