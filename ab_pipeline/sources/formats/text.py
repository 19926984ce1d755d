"""A text file as UTF-8, in blocks of whole lines."""

import codecs
import io
import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ab_pipeline.config.encoding import encoding_of
from ab_pipeline.sources.formats.tables import UnreadableFileError

BLOCK = 4_000_000
LONGEST_LINE = 10_000_000

# UTF-8, or a script other than Latin, that was read as Windows-1252.
_GARBLED = re.compile("Ã[\xa0-\xbf]|â€|[À-ÿ]{5}")


def text_blocks(file: io.BufferedReader, encoding: str | None) -> Iterator[bytes]:
    """Every kind of line end reads as a line feed."""
    rest, line = b"", 1
    for block in _decoded(file, encoding):
        block = rest + block
        whole, rest = block[: block.rfind(b"\n") + 1], block[block.rfind(b"\n") + 1 :]
        if max(len(rest), whole.find(b"\n")) > LONGEST_LINE:
            raise UnreadableFileError(
                f"the line is past the limit of {LONGEST_LINE:,} characters. "
                "Export one row on each line, without very long values.",
                line,
            )
        if whole:
            yield whole
            line += count_lines(whole)


def count_lines(block: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))


def lines_of(block: bytes) -> pa.Array:
    """With their line ends, and with no copy."""
    ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n")) + 1
    bounds = pa.py_buffer(np.append(0, ends).astype(np.int32))
    return pa.StringArray.from_buffers(len(ends), bounds, pa.py_buffer(block))


def _decoded(file: io.BufferedReader, given: str | None) -> Iterator[bytes]:
    """ASCII is alike in all the encodings, so the first block with more than that decides."""
    decoder = None
    while block := file.read(BLOCK) + file.readline(BLOCK):
        if not decoder and (given or not block.isascii() or b"\0" in block[:2]):
            letters = codecs.getincrementaldecoder(given or _encoding(block))(errors="replace")
            decoder = io.IncrementalNewlineDecoder(letters, translate=True)
        is_last = not file.peek(1)
        if decoder:
            block = decoder.decode(block, is_last).encode()
        elif b"\r" in block:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        yield block + b"\n" if is_last and not block.endswith(b"\n") else block


def _encoding(block: bytes) -> str:
    if not (encoding := encoding_of(block)):
        raise UnreadableFileError(
            "it holds bytes that are not text. The formats are CSV, TSV, JSON, JSON Lines, "
            "Parquet and xlsx."
        )
    if encoding == "cp1252" and (garbled := _GARBLED.search(block.decode(encoding, "replace"))):
        raise UnreadableFileError(
            f"it is not valid UTF-8, and as Windows-1252 it is garbled ('{garbled[0]}'). Beside "
            "the source's `path`, name its `encoding`: cp1251, say, or utf-8 if a few bytes are "
            "damaged."
        )
    return encoding
