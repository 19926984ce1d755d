"""Where rows come from. Each kind of source lists its parts, and fetches those asked for."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from ab_pipeline.config.project import Config
from ab_pipeline.config.secrets import failures_explained
from ab_pipeline.config.sources import SOURCES, Source, SourceName
from ab_pipeline.errors import UserError
from ab_pipeline.sources.origins import buckets, data_files, databases
from ab_pipeline.sources.origins.databases import tables_in
from ab_pipeline.sources.origins.drivers import driver_for
from ab_pipeline.sources.origins.parts import Part, local_files
from ab_pipeline.sources.origins.stores import Disk, Location, Store

__all__ = [
    "Part",
    "is_database",
    "listed_parts",
    "local_files",
    "parts_at",
    "parts_of",
    "tables_in",
    "watched_files",
]

STORES: dict[str, type[Store]] = {
    "": Disk,
    "file": Disk,
    "s3": buckets.S3,
    "s3a": buckets.S3,
    "gs": buckets.GoogleCloud,
    "az": buckets.Azure,
}


def parts_of(
    config: Config,
    source: SourceName,
    block: Source,
    columns: Collection[str] | None = None,
    emptied: Collection[str] = (),
) -> list[Part]:
    """A block's parts, in order. The `emptied` paths may match nothing: their logs have expired.

    A database gives only those of the `columns` that it has, in any spelling, or all for None.
    `properties.amount` asks for `properties`.
    """
    if block.database:
        return databases.parts_of(config, source, block, columns)
    found: dict[str, Part] = {}
    for pattern in block.path:
        parts = parts_at(config.folder, pattern, f"sources.{source}.path", pattern in emptied)
        found |= {part.name: part for part in parts}
    return list(found.values())


def parts_at(folder: Path, pattern: str, key: str = "", may_be_empty: bool = True) -> list[Part]:
    """What a file's name, a glob, a folder or a bucket's address stands for."""
    location = Location.of(folder, pattern, key)
    if not (kind := STORES.get(location.scheme)):
        raise UserError(
            f"{location.scheme}:// is not read as a `path`.",
            "Use a local path, s3://, gs:// or az://. A database's URL goes in `database`, and"
            " Spark's other addresses need `engine: spark`.",
            key=key,
        )
    with failures_explained(pattern, f"'{pattern}' cannot be read", kind.advice, key):
        store = kind(location)
        parts = data_files.live_parts(store)
        if not parts and not may_be_empty:
            raise UserError(
                f"no file matches '{pattern}'.", store.hint(), key=key, is_shareable=True
            )
        return parts


def listed_parts(config: Config, with_databases: bool) -> list[Part]:
    """What all the sources have now, but for those that Spark reads itself."""
    own = config.with_local_sources() if config.engine == "spark" else config
    return [
        part
        for source in SOURCES
        for block in getattr(own.sources, source)
        if with_databases or not block.database
        for part in parts_of(config, source, block, ["timestamp"], emptied=block.path)
    ]


def is_database(folder: Path, address: str) -> bool:
    """For `init`, which is given files and databases alike."""
    location = Location.of(folder, address)
    if location.scheme:
        return location.scheme not in (*STORES, "http", "https")
    return (file := folder / location.rest).is_file() and bool(driver_for(folder, str(file)))


def watched_files(config: Config, source: SourceName) -> list[Path]:
    """A source's local files. This never queries a database or lists a bucket."""
    found: set[Path] = set()
    for block in getattr(config.sources, source):
        files = [block.database + end for end in ("", "-wal", ".wal")] if block.database else []
        for pattern in (*block.path, *files):
            with suppress(UserError):
                location = Location.of(config.folder, pattern)
                if STORES.get(location.scheme) is Disk:
                    found |= set(map(Path, filter(data_files.is_watched, Disk(location).files())))
    return sorted(found)
