"""Local files and folders."""

import glob
import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from pyarrow import fs

from ab_pipeline.errors import did_you_mean
from ab_pipeline.files import signature
from ab_pipeline.sources.origins.parts import Part, partition_of
from ab_pipeline.sources.origins.stores import Location, Store, unless_recent


class Disk(Store):
    system = fs.LocalFileSystem()

    def __init__(self, location: Location) -> None:
        """A path that exists is never a glob, so `e[1].csv` is that file."""
        super().__init__(location)
        given = os.path.expanduser(location.rest.replace("\\", "/"))  # noqa: PTH111
        self._exact = location.folder / given
        self.pattern = (Path(glob.escape(str(location.folder))) / given).as_posix()
        if os.path.exists(self._exact):  # noqa: PTH110
            self.pattern = self._exact.as_posix()

    def files(self) -> list[str]:
        if os.path.isfile(self._exact):  # noqa: PTH113
            return [self.pattern]
        is_folder = os.path.isdir(self._exact)  # noqa: PTH112
        pattern = f"{glob.escape(self.pattern)}/**" if is_folder else self.pattern
        found = filter(os.path.isfile, glob.glob(pattern, recursive=True))  # noqa: PTH207
        return sorted(path.replace(os.sep, "/") for path in found)

    def names_in(self, folder: str) -> Collection[str]:
        return next(([*dirs, *files] for _, dirs, files in os.walk(folder)), [])

    def name(self, path: str) -> str:
        shown = self.location.shown(path)
        if shown == path:
            return self.location.shown(shown_name(self.location.folder, Path(path)))
        return shown

    def part(self, path: str) -> Part:
        name, status = self.name(path), Path(path).stat()
        version = unless_recent(signature(status), status.st_ctime_ns)
        partition = partition_of(shown_name(self.location.folder, Path(path)))
        return Part(
            name, version, status.st_mtime_ns // 1000, status.st_size, partition, Path(path)
        )

    def delta_address(self, folder: str) -> tuple[str, dict[str, str]]:
        return folder, {}

    def hint(self) -> str:
        rest = self.location.rest
        beside = Disk(replace(self.location, rest=str(Path(rest).parent / "*"))).files()
        nearest = did_you_mean(self.location.written, map(self.name, beside[:1000]))
        return f"{nearest} Paths are relative to {self.location.folder}.".strip()


def shown_name(folder: Path, path: Path) -> str:
    """A file as messages and tables name it: relative to the project where it lies within it."""
    return str(path).removeprefix(f"{folder}{os.sep}").replace(os.sep, "/")
