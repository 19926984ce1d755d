"""Which files a source's paths stand for."""

import glob
import os
from collections.abc import Collection, Iterable
from pathlib import Path

from ab_pipeline.config.project import Config
from ab_pipeline.config.sources import Source, SourceName
from ab_pipeline.errors import UserError, did_you_mean

# Hidden files, Excel's locks, Spark's markers and unfinished downloads lie beside data.
_NOT_DATA_STARTS = (
    ".",
    "~$",
    "_SUCCESS",
    "_committed",
    "_started",
    "_metadata",
    "_common_metadata",
)
_NOT_DATA_ENDS = (".crc", ".tmp", ".part", ".crdownload", "Thumbs.db", "desktop.ini")
_DELTA_LOG = "_delta_log"
_NOT_DATA_FOLDERS = frozenset({"_temporary", "_spark_metadata", _DELTA_LOG})


def find_files(config: Config, source: SourceName) -> list[Path]:
    """The files that a source has now, which may be none."""
    patterns = [pattern for block in getattr(config.sources, source) for pattern in block.path]
    return sorted({path for pattern in patterns for path in matches(config.folder, pattern)})


def files_of_block(
    config: Config, source: SourceName, block: Source, emptied: Collection[str] = ()
) -> list[Path]:
    """The `emptied` patterns may match nothing: their logs have expired."""
    found: dict[Path, None] = {}
    for pattern in block.path:
        paths = matches(config.folder, pattern)
        if not paths and pattern not in emptied:
            raise _no_file(config.folder, source, pattern)
        _refuse_delta_tables(config.folder, paths)
        found |= dict.fromkeys(paths)
    return list(found)


def matches(folder: Path, pattern: str) -> list[Path]:
    """A path that exists is never a glob, so `e[1].csv` is that file. A folder is all its files."""
    pattern = os.path.expanduser(pattern.replace("\\", "/"))  # noqa: PTH111
    exact = folder / pattern
    if os.path.isfile(exact):  # noqa: PTH113
        return [exact]
    if os.path.isdir(exact):  # noqa: PTH112
        pattern = glob.escape(pattern) + "/**"
    names = glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207
    return [folder / name for name in sorted(names) if _is_data(folder, Path(name))]


def shown_name(folder: Path, path: Path) -> str:
    """A file as messages and tables name it: relative to the project where it lies within it."""
    return str(path).removeprefix(f"{folder}{os.sep}").replace(os.sep, "/")


def _is_data(folder: Path, path: Path) -> bool:
    return (
        not path.name.startswith(_NOT_DATA_STARTS)
        and not path.name.endswith(_NOT_DATA_ENDS)
        and _NOT_DATA_FOLDERS.isdisjoint(path.parts)
        and (folder / path).is_file()
    )


def _refuse_delta_tables(folder: Path, paths: Iterable[Path]) -> None:
    parents = {path.parent for path in paths}
    for table in parents.union(*(above.parents for above in parents)):
        if (table / _DELTA_LOG).is_dir():
            raise UserError(
                f"{shown_name(folder, table)}: this is a Delta table, whose folder keeps "
                "deleted and rewritten rows as well. Export it as plain Parquet."
            )


def _no_file(folder: Path, source: SourceName, pattern: str) -> UserError:
    start = f"no file matches '{pattern}'."
    key = f"sources.{source}.path"
    if "://" in pattern:
        return UserError(
            f"{start} Only local files are read: copy them into the project first.", key=key
        )
    beside = matches(folder, str(Path(pattern).parent / "*"))
    nearest = did_you_mean(pattern, [shown_name(folder, path) for path in beside[:1000]])
    return UserError(f"{start}{nearest} Paths are relative to {folder}.", key=key)
