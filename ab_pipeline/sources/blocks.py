"""Brings a block's files into the cache, reading only those that are not there yet."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb

from ab_pipeline.config.project import Config
from ab_pipeline.config.sources import Source
from ab_pipeline.errors import UserError
from ab_pipeline.files import fingerprint
from ab_pipeline.sources.cache import Piece, SourceCache, code_digest
from ab_pipeline.sources.checks import check_block, infer_formats
from ab_pipeline.sources.converting import Files, convert, partition
from ab_pipeline.sources.in_place import in_place
from ab_pipeline.sources.origins import Part, local_files, parts_at, parts_of
from ab_pipeline.sources.plan import Plan
from ab_pipeline.sources.staging import FileFacts, Stager, sandboxed

if TYPE_CHECKING:
    from ab_pipeline.sources.query.running import QueryRunner

# When one file of a piece changes, all of them are read again, so pieces are kept small.
_PIECE_BYTES, _PIECE_FILES = 32_000_000, 500
# So many small Parquet files are quicker to copy into a few than to open at every scan.
_MANY_FILES, _SMALL_BYTES = 100, 250_000
_NO_PIECE = Piece(Path(), {})


@dataclass
class ReadFile:
    part: Part
    digest: str
    key: str
    """Stands for the content and for everything that decides how it is read."""
    facts: FileFacts = field(default_factory=FileFacts)
    piece: Piece = _NO_PIECE
    index: int = 0
    """Its place in the piece."""
    path: Path = Path()
    """Where it is read in place."""
    in_other_format: frozenset[str] = frozenset()
    """The columns that it reads month first, or with a decimal comma."""


@dataclass(frozen=True)
class ReadBlock:
    plan: Plan
    files: list[ReadFile]
    joined: list[ReadFile] = field(default_factory=list)
    """The other files that its query names."""

    @property
    def named(self) -> list[tuple[str, FileFacts]]:
        return [(file.part.name, file.facts) for file in self.files]

    def check(self, config: Config, block: Source) -> None:
        """Stops at what is wrong with the block, and infers each file's formats."""
        check_block(config, self.plan, block, self.named)
        chosen = infer_formats(self.named, self.plan.columns, block)
        for place, file in enumerate(self.files):
            file.in_other_format = frozenset(alias for alias in chosen if place in chosen[alias])


@dataclass
class BlockReader:
    """For the blocks of one source, among which the same content, read the same way, loads once."""

    connection: duckdb.DuckDBPyConnection
    config: Config
    cache: SourceCache
    _places: dict[str, tuple[Piece, int]] = field(default_factory=dict)

    def read(
        self, block: Source, plan: Plan, emptied: Collection[str], most_files: int | None
    ) -> ReadBlock:
        columns = None if plan.request.every_column else plan.names
        parts = parts_of(self.config, plan.source, block, columns, emptied)
        parts = parts[:: math.ceil(len(parts) / most_files) or 1] if most_files else parts
        joins = self._joins(plan)
        joined = self._identified([part for found in joins.values() for part in found], plan, [])
        files = self._identified(parts, plan, [file.key for file in joined])
        if plan.is_across_rows:
            everything = fingerprint(*(file.key for file in files))
            for file in files:
                file.key = fingerprint(file.key, everything)

        firsts = {file.key: file for file in reversed(files) if file.key not in self._places}
        new = [file for file in files if firsts.get(file.key) is file]
        pieces = self.cache.pieces_within(firsts)
        known = {key for piece in pieces for key in piece.files}
        pieces += self._staged([file for file in new if file.key not in known], plan, joins)
        self._places |= {key: (p, index) for p in pieces for index, key in enumerate(p.files)}
        for file in files:
            file.piece, file.index = self._places[file.key]
            file.facts = file.piece.files[file.key]
        # Files with no rows are all alike, and each stays listed.
        files = [f for f in files if firsts.get(f.key) is f or not f.facts.has_rows]
        lying = [file for file in files if file.facts.in_place]
        for file, path in zip(lying, self._paths(lying), strict=True):
            file.path = path
        read = ReadBlock(plan, files, joined)
        read.check(self.config, block)
        return read

    def _joins(self, plan: Plan) -> dict[str, list[Part]]:
        patterns = plan.query.joined if plan.query else ()
        joins = {pattern: parts_at(self.config.folder, pattern) for pattern in patterns}
        if unmatched := [pattern for pattern, parts in joins.items() if not parts]:
            raise UserError(
                f"no file matches '{unmatched[0]}'. Paths are relative to {self.config.folder}.",
                key=f"sources.{plan.source}.query",
            )
        return joins

    def _identified(self, parts: Sequence[Part], plan: Plan, inputs: list[str]) -> list[ReadFile]:
        reading = fingerprint(code_digest(), repr(plan), *inputs)
        return [
            ReadFile(
                part, digest, fingerprint(digest, reading, repr(partition(part, plan.request)))
            )
            for part, digest in zip(parts, self.cache.digests(parts), strict=True)
        ]

    def _staged(
        self, files: list[ReadFile], plan: Plan, joins: dict[str, list[Part]]
    ) -> Iterator[Piece]:
        paths = dict(zip((file.part for file in files), self._paths(files), strict=True))
        sizes = {part: part.size or path.stat().st_size for part, path in paths.items()}
        large = [p for p in paths if len(paths) <= _MANY_FILES or sizes[p] > _SMALL_BYTES]
        plain = in_place(self.connection, large, [paths[part] for part in large], plan)
        for file in (file for file in files if file.part in plain):
            piece = self.cache.new_piece([file.key])
            piece.files[file.key] = plain[file.part]
            self.cache.keep(piece, [file.part])
            yield piece
        if not (rest := [file for file in files if file.part not in plain]):
            return
        joined = [part for found in joins.values() for part in found]
        with sandboxed(self.connection) as private:
            stager = Stager(private)
            runner = self._runner(stager, plan, joins) if plan.query else None
            for batch in [rest] if plan.is_across_rows else _batches(rest, sizes):
                piece, parts = self.cache.new_piece([f.key for f in batch]), [f.part for f in batch]
                facts = dict(enumerate(piece.files.values()))
                convert(stager, Files(parts, [paths[p] for p in parts], facts), plan, piece, runner)
                self.cache.keep(piece, [*parts, *joined])
                yield piece

    def _runner(self, stager: Stager, plan: Plan, joins: dict[str, list[Part]]) -> "QueryRunner":
        from ab_pipeline.sources.query.running import QueryRunner

        runner = QueryRunner(stager, plan)
        for pattern, parts in joins.items():
            digests = self.cache.digests(parts)
            parts = list(
                {(d, p.partition): p for p, d in zip(parts, digests, strict=True)}.values()
            )
            facts = {index: FileFacts() for index in range(len(parts))}
            runner.join(pattern, Files(parts, local_files(parts, self.cache.folder), facts))
        return runner

    def _paths(self, files: Sequence[ReadFile]) -> list[Path]:
        return local_files([file.part for file in files], self.cache.folder)


def _batches(files: Sequence[ReadFile], sizes: dict[Part, int]) -> Iterator[list[ReadFile]]:
    batch: list[ReadFile] = []
    size = 0
    for file in files:
        own = sizes[file.part]
        if batch and (size + own > _PIECE_BYTES or len(batch) == _PIECE_FILES):
            yield batch
            batch, size = [], 0
        batch.append(file)
        size += own
    if batch:
        yield batch
