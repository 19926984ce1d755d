"""Local files and folders."""

import glob
import os
import time
import uuid
from collections.abc import Iterable
from pathlib import Path

from ab_pipeline.errors import UserError, did_you_mean
from ab_pipeline.files import signature
from ab_pipeline.sources.origins.parts import Part, partition_of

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
# A file can change again within one tick of the file system's clock, and look the same.
_TICK_NS, _TICK_NS_WITH_WHOLE_SECONDS = 50_000_000, 2_000_000_000
_DELTA_LOG = "_delta_log"
_NOT_DATA_FOLDERS = frozenset({"_temporary", "_spark_metadata", _DELTA_LOG})


def parts_at(folder: Path, pattern: str) -> list[Part]:
    paths = matches(folder, pattern)
    _refuse_delta_tables(folder, paths)
    return [_part(shown_name(folder, path), path) for path in paths]


def _part(name: str, path: Path) -> Part:
    status = path.stat()
    version = signature(status)
    tick = _TICK_NS if status.st_ctime_ns % 10**9 else _TICK_NS_WITH_WHOLE_SECONDS
    if time.time_ns() - status.st_ctime_ns <= tick:
        version += f" {uuid.uuid4().hex}"
    return Part(name, version, status.st_mtime_ns // 1000, status.st_size, partition_of(name), path)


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


def no_file(folder: Path, pattern: str, key: str) -> UserError:
    start = f"no file matches '{pattern}'."
    if "://" in pattern:
        return UserError(
            f"{start} Only local files are read: copy them into the project first.", key=key
        )
    beside = matches(folder, str(Path(pattern).parent / "*"))
    nearest = did_you_mean(pattern, [shown_name(folder, path) for path in beside[:1000]])
    return UserError(f"{start}{nearest} Paths are relative to {folder}.", key=key)
