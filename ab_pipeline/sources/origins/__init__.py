"""Where rows come from. Each kind of source lists its parts, and fetches those asked for."""

from collections.abc import Collection
from pathlib import Path

from ab_pipeline.config.project import Config
from ab_pipeline.config.sources import Source, SourceName
from ab_pipeline.sources.origins import local
from ab_pipeline.sources.origins.parts import Part, local_files

__all__ = ["Part", "local_files", "parts_at", "parts_of", "watched_files"]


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
    found: dict[str, Part] = {}
    for pattern in block.path:
        parts = parts_at(config.folder, pattern)
        if not parts and pattern not in emptied:
            raise local.no_file(config.folder, pattern, f"sources.{source}.path")
        found |= {part.name: part for part in parts}
    return list(found.values())


def parts_at(folder: Path, pattern: str) -> list[Part]:
    """What a file's name, a glob, a folder or a bucket's address stands for. It may be nothing."""
    return local.parts_at(folder.absolute(), pattern)


def watched_files(config: Config, source: SourceName) -> list[Path]:
    """A source's local files. This never queries a database or lists a bucket."""
    patterns = [pattern for block in getattr(config.sources, source) for pattern in block.path]
    return sorted({path for pattern in patterns for path in local.matches(config.folder, pattern)})
