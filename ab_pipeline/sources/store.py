"""The cache. A piece exists once its manifest does, which is written last: a kill is harmless."""

import json
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from ab_pipeline.files import digest_of, fingerprint, signature, written_whole
from ab_pipeline.sources.facts import Facts, Piece

_RECENT_NS = 50_000_000
"""A file can change again within one tick of the file system's clock, and look the same."""
_RECENT_NS_WITH_WHOLE_SECONDS = 2_000_000_000


@cache
def reader_version() -> str:
    """A hash of the reading code, so that no release trusts what another one converted."""
    code = sorted(Path(__file__).parent.rglob("*"))
    return fingerprint(*(digest_of(path) for path in code if path.suffix in (".py", ".sql")))


class Store:
    """One source's part of the cache."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.memory = folder / "digests"
        self._known: dict[str, str] = {}
        with suppress(OSError, ValueError):
            self._known = json.loads(self.memory.read_bytes())
        self._current: dict[str, str] = {}

    def digest(self, path: Path, status: os.stat_result) -> str:
        name = f"{path} {signature(status)}"
        tick = _RECENT_NS if status.st_ctime_ns % 10**9 else _RECENT_NS_WITH_WHOLE_SECONDS
        is_settled = time.time_ns() - status.st_ctime_ns > tick
        digest = self._known.get(name) or digest_of(path)
        if is_settled:
            self._current[name] = digest
        return digest

    def remember_digests(self) -> None:
        if self._current != self._known:
            with written_whole(self.memory) as draft:
                draft.write_text(json.dumps(self._current))

    def pieces_within(self, keys: Iterable[str]) -> list[Piece]:
        """Pieces that hold only these files, and none of them twice."""
        left, pieces = set(keys), []
        for piece in self._pieces:
            if left >= piece.files.keys():
                left -= piece.files.keys()
                pieces.append(piece)
        return pieces

    def new_stem(self, keys: Iterable[str]) -> Path:
        return self.folder / fingerprint(*keys)

    def keep(self, piece: Piece) -> None:
        digests = {p.name: digest_of(p) for p in (piece.rows, piece.rejected) if p.exists()}
        files = {key: vars(facts) for key, facts in piece.files.items()}
        with written_whole(piece.manifest) as draft:
            draft.write_text(
                json.dumps({"reader": reader_version(), "digests": digests, "files": files})
            )

    @cached_property
    def _pieces(self) -> list[Piece]:
        pieces = []
        for path in sorted(self.folder.glob("*.json")):
            # After a power cut, a file may be damaged or gone.
            with suppress(OSError, ValueError, KeyError):
                stored = json.loads(path.read_bytes())
                digests = {name: digest_of(self.folder / name) for name in stored["digests"]}
                if stored["reader"] == reader_version() and digests == stored["digests"]:
                    files = {key: Facts(**facts) for key, facts in stored["files"].items()}
                    pieces.append(Piece(path.with_suffix(""), files))
        return sorted(pieces, key=lambda piece: -len(piece.files))
