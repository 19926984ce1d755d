"""Brings a block's files into the cache, reading only those that are not there yet."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import duckdb

from ab_pipeline.files import fingerprint, signature
from ab_pipeline.sources.converting import convert
from ab_pipeline.sources.facts import DataFile, Piece, ReadFile
from ab_pipeline.sources.formats import naming_the_file
from ab_pipeline.sources.in_place import inspect
from ab_pipeline.sources.plan import Plan
from ab_pipeline.sources.store import Store, reader_version

# When one file of a piece changes, all of them are read again, so pieces are kept small.
_PIECE_BYTES = 32_000_000
_PIECE_FILES = 500
# So many small Parquet files are quicker to copy into a few than to open at every scan.
_MANY_FILES, _SMALL_BYTES = 100, 250_000


@dataclass
class Gatherer:
    connection: duckdb.DuckDBPyConnection
    folder: Path
    store: Store
    seen: set[str] = field(default_factory=set)
    """The keys of the source's files so far: the same content, read the same way, loads once."""
    names: dict[Path, str] = field(default_factory=dict)
    _signatures: dict[Path, str] = field(default_factory=dict)

    def gather(self, paths: Sequence[Path], plan: Plan) -> list[ReadFile]:
        files, plans = self._identify(paths, plan)
        pieces = self.store.pieces_within(files)
        known = {key for piece in pieces for key in piece.files}
        for local_plan, keys in plans.items():
            pieces += self._read([files[key] for key in keys if key not in known], local_plan)
        places = {key: (piece, index) for piece in pieces for index, key in enumerate(piece.files)}
        return [
            ReadFile(file, *places[key], places[key][0].files[key]) for key, file in files.items()
        ]

    def _identify(
        self, paths: Sequence[Path], plan: Plan
    ) -> tuple[dict[str, DataFile], dict[Plan, list[str]]]:
        files: dict[str, DataFile] = {}
        plans: dict[Plan, list[str]] = {}
        reading = fingerprint(reader_version(), repr(plan))
        for path in paths:
            name = self.names[path]
            with naming_the_file(name):
                status = path.stat()
                digest = self.store.digest(path, status)
            self._signatures[path] = signature(status)
            local_plan = plan.in_folder_of(name)
            key = fingerprint(digest, reading, repr(local_plan.folders))
            if key not in self.seen:
                self.seen.add(key)
                files[key] = DataFile(path, name, status.st_size, digest, key)
                plans.setdefault(local_plan, []).append(key)
        return files, plans

    def _read(self, files: Sequence[DataFile], plan: Plan) -> Iterator[Piece]:
        candidates = [f for f in files if len(files) <= _MANY_FILES or f.size > _SMALL_BYTES]
        with ThreadPoolExecutor(4) as workers:
            found = list(workers.map(lambda file: self._in_place(file, plan), candidates))
        for file, piece in zip(candidates, found, strict=True):
            if piece:
                yield self._kept(piece, [file])
        in_place = {key for piece in found if piece for key in piece.files}
        for batch in _batches([file for file in files if file.key not in in_place]):
            stem = self.store.new_stem(file.key for file in batch)
            yield self._kept(convert(self.connection, batch, plan, stem), batch)

    def _in_place(self, file: DataFile, plan: Plan) -> Piece | None:
        with self.connection.cursor() as cursor:
            facts = inspect(cursor, file, plan)
        return Piece(self.store.new_stem([file.key]), {file.key: facts}) if facts else None

    def _kept(self, piece: Piece, files: Sequence[DataFile]) -> Piece:
        """A file that grew while it was read is not what its digest says, so it serves only now."""
        if all(self._is_unchanged(file.path) for file in files):
            self.store.keep(piece)
        return piece

    def _is_unchanged(self, path: Path) -> bool:
        try:
            return signature(path.stat()) == self._signatures[path]
        except OSError:
            return False


def _batches(files: Sequence[DataFile]) -> Iterator[list[DataFile]]:
    batch: list[DataFile] = []
    size = 0
    for file in files:
        if batch and (size + file.size > _PIECE_BYTES or len(batch) == _PIECE_FILES):
            yield batch
            batch, size = [], 0
        batch.append(file)
        size += file.size
    if batch:
        yield batch
