"""Hashes of files and texts, and writes that a kill cannot leave half done."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import xxhash


def digest_of(path: Path) -> str:
    with path.open("rb", buffering=0) as file:
        return digest_of_stream(file)


def digest_of_stream(stream: IO[bytes]) -> str:
    """hashlib's `file_digest` first fills a buffer, which triples the time of a small file."""
    digest = xxhash.xxh3_128()
    while block := stream.read(1 << 18):
        digest.update(block)
    return digest.hexdigest()


def fingerprint(*parts: str) -> str:
    return xxhash.xxh3_128_hexdigest("\0".join(parts).encode(errors="surrogatepass"))


def signature(status: os.stat_result) -> str:
    """The change time is there because `cp -p` and rsync put the modification time back."""
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    draft = path.with_name(f"{uuid.uuid4().hex}.tmp")
    try:
        yield draft
        if draft.exists():
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
