"""The project's lock, so that one command at a time works on its files."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from ab_pipeline.pipeline.workspace import work_folder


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
