"""What a disk and a bucket have in common, and the disk."""

import fnmatch
import glob
import os
import re
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Self

from pyarrow.fs import FileSystem, LocalFileSystem

from ab_pipeline.config.secrets import expanded
from ab_pipeline.errors import did_you_mean
from ab_pipeline.files import signature
from ab_pipeline.sources.origins.parts import Part, partition_of

WILDCARD = re.compile(r"[*?\[]")


@dataclass(frozen=True)
class Location:
    """One `path` of ab.yaml."""

    folder: Path
    written: str
    key: str
    scheme: str
    rest: str
    """What follows the scheme, with the environment's values."""

    @classmethod
    def of(cls, folder: Path, written: str, key: str = "") -> Self:
        scheme, rest = split_scheme(expanded(written, key))
        return cls(folder.absolute(), written, key, scheme, rest)

    @cached_property
    def _variables(self) -> tuple[str, str]:
        """The path up to its last variable, as it is written and as it is read."""
        written = self.written[: self.written.rfind("}") + 1] if "${" in self.written else ""
        return written, expanded(written).removeprefix("./").rstrip("/")

    def shown(self, name: str) -> str:
        """With `${NAME}` in place of its value."""
        written, read = self._variables
        return written + name.removeprefix(read) if read and name.startswith(read) else name


class Store(ABC):
    """The files at one location. A path here is whole, with forward slashes and no scheme."""

    advice: ClassVar[str] = ""
    """What to check when it cannot be read."""
    pattern: str
    """The location as a glob, or as the path of a file or folder."""

    def __init__(self, location: Location) -> None:
        self.location = location

    @abstractmethod
    def files(self) -> list[str]:
        """All that the location matches, in order, with markers and logs."""

    @abstractmethod
    def names_in(self, folder: str) -> Collection[str]: ...

    @abstractmethod
    def name(self, path: str) -> str:
        """As messages and tables show it."""

    @abstractmethod
    def part(self, path: str) -> Part: ...

    @property
    @abstractmethod
    def system(self) -> FileSystem: ...

    def delta_address(self, folder: str) -> tuple[str, dict[str, str]]:
        """What `deltalake` needs to open a table here."""
        return folder, {}

    def hint(self) -> str:
        """For a location that matches nothing."""
        return ""

    def matches(self, path: str) -> bool:
        is_within = f"{path}/".startswith(f"{self.pattern}/")
        return is_within or _is_match(self.pattern.split("/"), path.split("/"))


def split_scheme(address: str) -> tuple[str, str]:
    found = re.match(r"([A-Za-z][\w+.-]+)://", address)
    return (found[1].lower(), address[found.end() :]) if found else ("", address)


def unless_recent(version: str, changed_ns: int) -> str:
    """A file can change again within one tick of its store's clock, and look the same."""
    tick = 50_000_000 if changed_ns % 10**9 else 2_000_000_000
    return version if time.time_ns() - changed_ns > tick else f"{version} {uuid.uuid4().hex}"


def _is_match(pattern: list[str], path: list[str]) -> bool:
    if not pattern or not path:
        return pattern == path
    if pattern[0] == "**":
        return any(_is_match(pattern[1:], path[skip:]) for skip in range(len(path) + 1))
    return fnmatch.fnmatchcase(path[0], pattern[0]) and _is_match(pattern[1:], path[1:])


class Disk(Store):
    system = LocalFileSystem()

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
        try:
            return os.listdir(folder)  # noqa: PTH208
        except OSError:
            return []

    def name(self, path: str) -> str:
        shown = self.location.shown(path)
        return self.location.shown(self._relative(path)) if shown == path else shown

    def part(self, path: str) -> Part:
        status, partition = (file := Path(path)).stat(), partition_of(self._relative(path))
        version = unless_recent(signature(status), status.st_ctime_ns)
        modified = status.st_mtime_ns // 1000
        return Part(self.name(path), version, modified, status.st_size, partition, file)

    def _relative(self, path: str) -> str:
        """To the project, where it lies within it."""
        return path.removeprefix(f"{self.location.folder.as_posix()}/")

    def hint(self) -> str:
        rest = self.location.rest
        beside = Disk(replace(self.location, rest=str(Path(rest).parent / "*"))).files()
        nearest = did_you_mean(self.location.written, map(self.name, beside[:1000]))
        return f"{nearest} Paths are relative to {self.location.folder}.".strip()
