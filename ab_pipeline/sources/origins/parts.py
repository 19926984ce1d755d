"""What every kind of source yields."""

import importlib
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from types import ModuleType
from urllib.parse import unquote

from ab_pipeline.errors import UserError
from ab_pipeline.files import fingerprint

Fetch = Callable[[Mapping["Part", Path]], None]
"""Writes each part to its path, whole or not at all."""


@dataclass(frozen=True)
class Part:
    """A file, an object in a bucket, or one day of a database's table."""

    name: str
    """As messages and `source_files` show it. It holds no secret."""
    version: str
    """Changes whenever the content may have."""
    modified: int
    """In microseconds since 1970. For a database it is 0, as none can tell."""
    size: int = 0
    """In bytes. For a database it is 0."""
    partition: tuple[tuple[str, str], ...] = ()
    """Columns that all its rows share and that it does not hold itself. An empty value is NULL."""
    path: Path | None = field(default=None, hash=False)
    """Where it is, if it is a local file."""
    header: tuple[str, ...] = ()
    """All the columns of a database's table, of which only the wanted ones are fetched."""
    table: str = ""
    """The Delta table that it is a file of. Its rows may move to other files of that table."""
    fetch: Fetch | None = field(default=None, compare=False, repr=False)

    def copy_in(self, folder: Path) -> Path:
        suffix = ".parquet" if self.header else "".join(PurePosixPath(self.name).suffixes[-2:])
        return folder / f"{fingerprint(self.name, self.version)}{suffix}"


def local_files(parts: Sequence[Part], folder: Path) -> list[Path]:
    """A file for each part. What is neither local nor in `folder` yet is fetched into it.

    Ask for all the parts at once: a database then gives its days in one query.
    """
    paths = [part.path or part.copy_in(folder) for part in parts]
    missing: dict[Fetch, dict[Part, Path]] = {}
    for part, path in zip(parts, paths, strict=True):
        if part.fetch and not path.exists():
            missing.setdefault(part.fetch, {})[part] = path
    for fetch, targets in missing.items():
        folder.mkdir(parents=True, exist_ok=True)
        fetch(targets)
    return paths


def partition_of(name: str) -> tuple[tuple[str, str], ...]:
    """Spark and Hive keep a partition's column in a folder's name, as in `day=2026-03-01/`."""
    pairs = re.findall(r"([^/=]+)=([^/]*)/", name) if "=" in name else []
    return tuple(
        (unquote(column), unquote(value).replace("__HIVE_DEFAULT_PARTITION__", ""))
        for column, value in pairs
    )


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise UserError(
            f"{purpose} needs a driver that is not installed.",
            f'Install it with `pip install "ab-pipeline[{extra}]"`.',
        ) from None
