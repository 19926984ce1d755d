"""The project's private folder and its lock. Deleting it loses only time and Dagster's history."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from ab_pipeline.errors import UserError


def work_folder(folder: Path) -> Path:
    if "?" in str(folder.resolve()):
        raise UserError(f"{folder.resolve()}: DuckDB cannot write to a path with `?`. Rename it.")
    return _private(folder / ".ab")


def dagster_home(folder: Path) -> Path:
    path = str(folder.resolve())
    # Dagster puts the path into a database URL as it is, where %20 becomes a space.
    if "%" in path:
        homes = _private(Path.home() / ".cache" / "ab-pipeline")
        return homes / sha256(path.encode()).hexdigest()[:16]
    return work_folder(folder) / "dagster"


def _private(folder: Path) -> Path:
    """It holds copies of the logs, so only its owner may look inside."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Some mounted drives have no modes, and only the owner may change one.
    with suppress(PermissionError):
        folder.chmod(0o700)
    return folder


@contextmanager
def taking_turns(folder: Path, on_wait: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Dagster's queue does not see the command line, so this is a file lock. A kill frees it."""
    lock = _lock(folder)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        on_wait()
        lock.acquire()
    try:
        # What a killed run spilled to disk would otherwise stay there for good.
        shutil.rmtree(work_folder(folder) / "spill", ignore_errors=True)
        yield
    finally:
        lock.release()


def is_running(folder: Path) -> bool:
    with suppress(Timeout), _lock(folder).acquire(blocking=False):
        return False
    return True


def _lock(folder: Path) -> BaseFileLock:
    return FileLock(work_folder(folder) / "lock", thread_local=False)
