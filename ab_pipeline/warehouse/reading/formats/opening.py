"""A file's bytes, whatever it is compressed with. Its first bytes decide, not its name."""

import io
import lzma
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

import pyarrow as pa

from ab_pipeline.config.encoding import encoding_of
from ab_pipeline.warehouse.reading.formats.rows import UnreadableFileError

LONGEST_LINE = 10_000_000
BLOCK = 4_000_000
ZIP = b"PK\x03\x04"

_SAMPLE = 65_536
_CODECS = {b"\x1f\x8b\x08": "gzip", b"BZh": "bz2", b"\x28\xb5\x2f": "zstd", b"\x04\x22\x4d": "lz4"}


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    with ExitStack() as stack:
        file = stack.enter_context(path.open("rb"))
        start = file.peek(6)
        if codec := _CODECS.get(start[:3]):
            yield io.BufferedReader(pa.CompressedInputStream(file, codec))
        elif start.startswith(b"\xfd7zXZ"):
            yield stack.enter_context(lzma.open(file))
        elif start.startswith(ZIP):
            yield stack.enter_context(_only_member(file))
        else:
            yield file


def _only_member(file: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(file)
    names = [name for name in archive.namelist() if not name.endswith("/")]
    if any(name.startswith("xl/workbook.") for name in names):
        file.seek(0)
        return file
    names = [name for name in names if not name.rpartition("/")[2].startswith(".")]
    if len(names) != 1 or archive.getinfo(names[0]).flag_bits & 1:
        raise UnreadableFileError(
            "a zip archive must hold one file, with no password. Unpack it and name its files; "
            "save other spreadsheets as xlsx or CSV."
        )
    return archive.open(names[0])


@contextmanager
def open_text(path: Path) -> Iterator[IO[str]]:
    """Every kind of line end reads as a line feed."""
    encoding = encoding_of(_telling_sample(path))
    if not encoding:
        raise UnreadableFileError(
            "it holds bytes that are not text. The formats are CSV, TSV, JSON, JSON Lines, "
            "Parquet and xlsx."
        )
    with open_bytes(path) as file:
        yield io.TextIOWrapper(file, encoding, errors="replace")


def _telling_sample(path: Path) -> bytes:
    """The first accent may come after a million rows."""
    with open_bytes(path) as file:
        block = first = file.read(_SAMPLE)
        while block and block.isascii() and b"\0\n" not in first:
            block = file.read(_SAMPLE)
        return block + file.read(_SAMPLE) if block else first[:1024]


def rest_of_line(text: IO[str], line: int) -> str:
    rest = text.readline(LONGEST_LINE)
    if len(rest) == LONGEST_LINE:
        raise UnreadableFileError(
            f"the line is past the limit of {LONGEST_LINE:,} characters. "
            "Export one row on each line, without very long values.",
            line,
        )
    return rest


def next_block(text: IO[str], line: int, start: str = "") -> tuple[str, int]:
    """Whole lines from `line` on, and how many. `start` is what has been read of them already."""
    block = start + text.read(BLOCK)
    count = block.count("\n")
    if block and not block.endswith("\n"):
        block += rest_of_line(text, line + count).removesuffix("\n") + "\n"
        count += 1
    return block, count
