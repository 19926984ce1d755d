"""A file's bytes, whatever it is compressed with. Its first bytes decide, not its name."""

import codecs
import io
import lzma
import re
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, cast

import pyarrow as pa

from ab_pipeline.config.encoding import encoding_of
from ab_pipeline.sources.formats.rows import UnreadableFileError

LONGEST_LINE = 10_000_000
BLOCK = 4_000_000
ZIP = b"PK\x03\x04"

_SAMPLE = 32_768
_CODECS = {b"\x1f\x8b\x08": "gzip", b"BZh": "bz2", b"\x28\xb5\x2f": "zstd", b"\x04\x22\x4d": "lz4"}


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader]:
    with ExitStack() as stack:
        file = stack.enter_context(path.open("rb"))
        start = file.peek(6)
        if codec := _CODECS.get(start[:3]):
            yield io.BufferedReader(pa.CompressedInputStream(file, codec))
        elif start.startswith(b"\xfd7zXZ"):
            yield io.BufferedReader(stack.enter_context(lzma.open(file)))
        elif start.startswith(ZIP):
            yield stack.enter_context(_only_member(file))
        else:
            yield file


def _only_member(file: io.BufferedReader) -> io.BufferedReader:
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
    return io.BufferedReader(cast(zipfile.ZipExtFile, archive.open(names[0])))


def as_text(file: IO[bytes]) -> IO[str]:
    """Every kind of line end reads as a line feed."""
    return io.TextIOWrapper(file, _USERS_TEXT.name)


class _Decoder(codecs.IncrementalDecoder):
    """Asks for the encoding at the first accent, which may come after a million rows."""

    _chosen: codecs.IncrementalDecoder | None = None
    _waiting = b""

    def decode(self, input: Any, final: bool = False) -> str:
        if self._chosen:
            return self._chosen.decode(input, final)
        content = self._waiting + bytes(input)
        if content.isascii() and b"\0" not in content[:2]:
            return content.decode("ascii")
        accent = re.search(rb"[\x80-\xff]", content)
        start = accent.start() // _SAMPLE * _SAMPLE if accent else 0
        if len(content) < start + 2 * _SAMPLE and not final:
            self._waiting = content
            return ""
        if not (encoding := encoding_of(content[start : start + 2 * _SAMPLE])):
            raise UnreadableFileError(
                "it holds bytes that are not text. The formats are CSV, TSV, JSON, JSON Lines, "
                "Parquet and xlsx."
            )
        self._chosen = codecs.getincrementaldecoder(encoding)(errors="replace")
        return self._chosen.decode(content, final)


_UTF_8 = codecs.lookup("utf-8")
_USERS_TEXT = codecs.CodecInfo(
    _UTF_8.encode, _UTF_8.decode, incrementaldecoder=_Decoder, name="ab_pipeline_text"
)
codecs.register({_USERS_TEXT.name: _USERS_TEXT}.get)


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
