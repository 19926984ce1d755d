"""Keeps Dagster's history true and small, with nobody looking after it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import dagster as dg
from filelock import FileLock, Timeout

from ab_pipeline.assets.history import ProjectInstance
from ab_pipeline.pipeline.workspace import work_folder

RUNS_KEPT = 1000


@contextmanager
def tending_history(instance: dg.DagsterInstance, folder: Path, run_id: str) -> Iterator[None]:
    """Each run holds a lock of its own, so a file whose lock is free is a killed run's."""
    marks = work_folder(folder) / "running"
    marks.mkdir(parents=True, exist_ok=True)
    for mark in marks.iterdir():
        with suppress(Timeout):
            FileLock(mark, blocking=False).acquire().lock.release()
            _fail_killed_run(instance, mark.name)
            _remove(mark)
    if isinstance(instance, ProjectInstance):
        _forget_oldest_runs(instance)
    try:
        with FileLock(marks / run_id, thread_local=False):
            yield
    finally:
        _remove(marks / run_id)


def _remove(mark: Path) -> None:
    """Windows cannot delete a file that is open, and another run may just be looking at it."""
    with suppress(OSError):
        mark.unlink()


def _fail_killed_run(instance: dg.DagsterInstance, run_id: str) -> None:
    run = instance.get_run_by_id(run_id)
    if run and not run.is_finished:
        instance.report_run_failed(run, "The run's process was killed.")


def _forget_oldest_runs(instance: dg.DagsterInstance) -> None:
    if (surplus := instance.get_runs_count() - RUNS_KEPT) > 0:
        for record in instance.get_run_records(limit=surplus, ascending=True):
            instance.delete_run(record.dagster_run.run_id)
