"""The cache of staged files, addressed by their content and by how they are read.

A piece exists once its manifest does, which is written last: a kill is harmless.
"""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path

from ab_pipeline.files import digest_of, fingerprint, signature, written_whole
from ab_pipeline.sources.formats import naming_the_file
from ab_pipeline.sources.origins import Part, local_files
from ab_pipeline.sources.origins.stores import unless_recent
from ab_pipeline.sources.staging import FileFacts
from ab_pipeline.warehouse.models import shipped


@dataclass(frozen=True, eq=False)
class Piece:
    """Files that were staged together. Their rows are in one Parquet file, unless read in place."""

    stem: Path
    files: dict[str, FileFacts]
    """By key, in the order of the rows' file index."""

    @property
    def rows(self) -> Path:
        return self.stem.with_suffix(".parquet")

    @property
    def rejected(self) -> Path:
        return self.stem.with_suffix(".rejected")

    @property
    def manifest(self) -> Path:
        return self.stem.with_suffix(".json")


@cache
def code_digest() -> str:
    """No release trusts what another one computed, and no edit of a checkout either."""
    folders = (shipped("sources").parent, shipped("sql"))
    paths = {p for folder in folders for p in folder.rglob("*.*") if p.parent.name != "__pycache__"}
    libraries = map(version, ("duckdb", "numpy", "pandas", "pyarrow", "scipy", "tzdata"))
    return fingerprint(*libraries, *(digest_of(path) for path in sorted(paths) if path.is_file()))


class SourceCache:
    """One source's part of the cache."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.memory = folder / "digests"
        self._known: dict[str, str] = {}
        with suppress(OSError, ValueError):
            self._known = json.loads(self.memory.read_bytes())
        self._current: dict[str, str] = {}
        self._signatures: dict[Part, str] = {}

    def digests(self, parts: Sequence[Part]) -> list[str]:
        """Only a part with a new version is fetched and hashed."""
        names = {part: f"{part.name} {part.version}" for part in parts}
        new = [part for part in parts if names[part] not in self._known]
        for part, path in zip(new, local_files(new, self.folder), strict=True):
            with naming_the_file(part.name):
                self._signatures[part] = signature(path.stat())
                self._known[names[part]] = digest_of(path)
        self._current |= {name: self._known[name] for name in names.values()}
        return [self._known[names[part]] for part in parts]

    def remember_digests(self) -> None:
        with written_whole(self.memory) as draft:
            draft.write_text(json.dumps(self._current))

    def pieces_within(self, keys: Iterable[str]) -> list[Piece]:
        """Pieces that hold only these files, and none of them twice."""
        left, pieces = set(keys), []
        for piece, digests in self._pieces:
            # After a power cut, a file may differ from what its manifest says, or be gone.
            if left >= piece.files.keys() and digests == self._digests_of(piece):
                left -= piece.files.keys()
                pieces.append(piece)
        return pieces

    def new_piece(self, keys: Sequence[str]) -> Piece:
        return Piece(self.folder / fingerprint(*keys), {key: FileFacts() for key in keys})

    def keep(self, piece: Piece, parts: Iterable[Part]) -> None:
        """A file that grew while it was read is not what its digest says, so it serves only now."""
        with suppress(FileNotFoundError):
            for part in parts:
                before = self._signatures.get(part, part.version)
                if part.path and signature(part.path.stat()) != before:
                    return
            files = {key: vars(facts) for key, facts in piece.files.items()}
            manifest = {
                "reader": code_digest(),
                "digests": self._digests_of(piece),
                "files": files,
            }
            with written_whole(piece.manifest) as draft:
                draft.write_text(json.dumps(manifest))

    def _digests_of(self, piece: Piece) -> list[str]:
        paths = [path for path in (piece.rows, piece.rejected) if path.exists()]
        versions = (unless_recent(signature(p.stat()), p.stat().st_ctime_ns) for p in paths)
        return self.digests(
            [Part(p.name, v, 0, path=p) for p, v in zip(paths, versions, strict=True)]
        )

    @cached_property
    def _pieces(self) -> list[tuple[Piece, list[str]]]:
        pieces = []
        for path in sorted(self.folder.glob("*.json")):
            with suppress(OSError, ValueError, KeyError, TypeError):
                stored = json.loads(path.read_bytes())
                if stored["reader"] == code_digest():
                    files = {key: FileFacts(**facts) for key, facts in stored["files"].items()}
                    pieces.append((Piece(path.with_suffix(""), files), stored["digests"]))
        return sorted(pieces, key=lambda pair: -len(pair[0].files))
