"""The folder `output`. Each run's files are one version, and one link says which is current.

output/ab.duckdb -> .versions/current/ab.duckdb      output/.versions/current -> 12
output/report.html -> .versions/current/report.html  output/.versions/12/, 11/, draft/
"""

import errno
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import duckdb

from ab_pipeline.wording import listed

DATABASE, REPORT = "ab.duckdb", "report.html"
_RELATIONS = """
select if(schema_name = 'main', '', schema_name || '.') || name
from (
    select schema_name, table_name as name from duckdb_tables()
    union all select schema_name, view_name from duckdb_views() where not internal
    union all select schema_name, function_name from duckdb_functions() where not internal
) order by all
"""


@dataclass(frozen=True)
class Version:
    folder: Path

    @property
    def number(self) -> int:
        return int(self.folder.name)

    @property
    def database(self) -> Path:
        return self.folder / DATABASE

    @property
    def report(self) -> Path:
        return self.folder / REPORT

    @property
    def private(self) -> Path:
        """What the next run starts from. Analysts may write into the published database."""
        return self.folder / "private"

    @property
    def private_database(self) -> Path:
        return self.private / "results.duckdb"

    def stamp(self) -> None:
        (self.folder / "stamp").write_text(self._state())

    @property
    def was_written_to(self) -> bool:
        """Whether the database differs from what it was when it was last stamped."""
        stamp = self.folder / "stamp"
        return self.database.exists() and (not stamp.exists() or stamp.read_text() != self._state())

    def _state(self) -> str:
        files = (path.stat() for path in (self.database, log_of(self.database)) if path.exists())
        return " ".join(f"{file.st_size} {file.st_mtime_ns}" for file in files if file.st_size)


def log_of(database: Path) -> Path:
    """Where DuckDB keeps writes until it merges them into the file."""
    return database.with_name(f"{database.name}.wal")


class Output:
    def __init__(self, project: Path) -> None:
        self.folder = project / "output"
        self._versions = self.folder / ".versions"
        self._pointer = self._versions / "current"

    def versions(self) -> list[Version]:
        folders = [path for path in self._versions.glob("[0-9]*") if path.name.isdecimal()]
        return sorted(map(Version, folders), key=lambda version: version.number)

    def current(self) -> Version | None:
        """A copy of the project may have lost the link, and then the newest version is current."""
        known = self.versions()
        linked = [
            version for version in known if version.folder.name == self._pointer.resolve().name
        ]
        return next(reversed(linked or known), None)

    @contextmanager
    def draft(self) -> Iterator[Version]:
        """An empty version, in place of whatever a killed run left. The caller holds the lock."""
        draft = Version(self._versions / "draft")
        shutil.rmtree(draft.folder, ignore_errors=True)
        try:
            draft.private.mkdir(parents=True)
            yield draft
        finally:
            shutil.rmtree(draft.folder, ignore_errors=True)

    def publish(self, draft: Version) -> Version:
        """Until the link moves readers see the last version, and from then on this one."""
        draft.stamp()
        for path in [*draft.folder.rglob("*"), draft.folder]:
            _flush(path)
        self._adopt_plain_file()
        number = max((version.number for version in self.versions()), default=0) + 1
        version = Version(draft.folder.rename(self._versions / str(number)))
        if _allows_links(self._versions):
            self._link(version)
        else:
            for name in (REPORT, DATABASE):
                shutil.copy2(version.folder / name, self._versions / name)
                (self._versions / name).replace(self.folder / name)
            if self._pointer.is_symlink():
                self._pointer.unlink()
        _flush(self._versions)
        return version

    def _link(self, version: Version) -> None:
        if self._pointer.is_dir() and not self._pointer.is_symlink():
            shutil.rmtree(self._pointer)
        self._point(self._pointer, Path(version.folder.name))
        for name in (REPORT, DATABASE):
            link, target = self.folder / name, self._pointer.relative_to(self.folder) / name
            if not link.is_symlink() or link.readlink() != target:
                self._point(link, target)

    def _point(self, link: Path, target: Path) -> None:
        new = self._versions / "link"
        new.unlink(missing_ok=True)
        new.symlink_to(target, target_is_directory=link == self._pointer)
        new.replace(link)

    def _adopt_plain_file(self) -> None:
        """What an analyst wrote at the public path goes to its version, and is kept from there."""
        public, last = self.folder / DATABASE, self.current() or Version(self._versions / "0")
        if public.is_file() and not public.is_symlink():
            last.folder.mkdir(exist_ok=True)
            shutil.copy2(public, last.database)
            if log_of(public).exists():
                log_of(public).replace(log_of(last.database))


def _allows_links(folder: Path) -> bool:
    """Windows and some shared drives do not."""
    probe = folder / "link"
    probe.unlink(missing_ok=True)
    try:
        probe.symlink_to("current")
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
        return False
    probe.unlink()
    return True


def _flush(path: Path) -> None:
    """After a power cut, the link must not lead to files that never reached the disk."""
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def move_stray_log(output: Output) -> None:
    """DuckDB 1 puts a writer's log beside the link, where it would spoil the next version."""
    log, current = log_of(output.folder / DATABASE), output.current()
    if log.exists() and current:
        earlier = (v for v in output.versions() if v != current and _has_writer(v.database))
        with suppress(FileNotFoundError):
            log.replace(log_of(next(earlier, current).database))


def delete_old_versions(
    output: Output, current: Version, previous: Version | None, ours: Collection[str]
) -> list[str]:
    """Never loses a table that an analyst made in one. Gives what to tell the user.

    The previous version stays, for readers who are just opening it.
    """
    notices = []
    for version in output.versions():
        if version == current:
            continue
        shutil.rmtree(version.private, ignore_errors=True)
        stays = version == previous or _has_writer(version.database)
        if version.was_written_to:
            notices += _keep_additions(output, version, ours)
        if not stays:
            shutil.rmtree(version.folder, ignore_errors=True)
    return notices


def _has_writer(database: Path) -> bool:
    """A writer may yet add a table. A reader loses nothing when its open file is deleted."""
    try:
        duckdb.connect(database, read_only=True).close()
    except duckdb.Error as error:
        return isinstance(error, duckdb.ConnectionException) or "lock" in str(error).lower()
    return False


def _keep_additions(output: Output, version: Version, ours: Collection[str]) -> list[str]:
    """Looks at a copy, since the analyst may still have the file open."""
    with output.draft() as copy:
        added = [name for name in _relations_in_copy(version, copy) if name not in ours]
        kept = output.folder / "kept" / f"ab_{version.number}.duckdb"
        if added:
            kept.parent.mkdir(exist_ok=True)
            copy.database.replace(kept)
    version.stamp()
    notice = (
        f"Someone made {listed(added)} inside the published file. Each run publishes a new file, so"
        f" the old one is kept as {kept}. Keep your own tables in a database of your own, and"
        " `attach` the results to it."
    )
    return [notice] if added else []


def _relations_in_copy(version: Version, copy: Version) -> list[str]:
    """A log that was moved stays behind when its writer merges it, and then no longer fits."""
    shutil.copyfile(version.database, copy.database)
    with suppress(FileNotFoundError):
        shutil.copyfile(log_of(version.database), log_of(copy.database))
    for _ in ("with the log", "without it"):
        with suppress(duckdb.Error), duckdb.connect(copy.database) as connection:
            return [name for (name,) in connection.sql(_RELATIONS).fetchall()]
        log_of(copy.database).unlink(missing_ok=True)
    return []
