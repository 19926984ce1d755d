"""The project's own Dagster instance, kept true and small with nobody looking after it."""

import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import dagster as dg
import sqlalchemy as sa
import yaml
from filelock import FileLock, Timeout

from ab_pipeline.config.loading import CONFIG_NAME
from ab_pipeline.warehouse.models import shipped
from ab_pipeline.warehouse.private_folder import dagster_home, work_folder

RUNS_KEPT = 1000
_SECONDS_TO_WAIT = 30
_STORES = {
    "run_storage": ("runs", "SqliteRunStorage", "history"),
    # One file for all runs: making a file for each takes longer than a small run does.
    "event_log_storage": ("event_log", "ConsolidatedSqliteEventLogStorage", "history"),
    "schedule_storage": ("schedules", "SqliteScheduleStorage", "schedules"),
    "local_artifact_storage": ("root", "LocalArtifactStorage", ""),
}


def instance_settings(home: Path) -> dict[str, Any]:
    """The home's dagster.yaml, which may have been edited, with its stores where it now lies."""
    file = home / "dagster.yaml"
    written = (
        yaml.safe_load((file if file.exists() else shipped("dagster.yaml")).read_bytes()) or {}
    )
    settings = {key: value for key, value in written.items() if key != "instance_class"}
    for key, (module, name, folder) in _STORES.items():
        place = {"base_dir": str(home / folder)}
        settings[key] = {
            "module": f"dagster._core.storage.{module}",
            "class": name,
            "config": place,
        }
    if settings != written:
        file.write_text(yaml.safe_dump(settings, sort_keys=False), "utf-8")
    return settings


def open_instance(folder: Path) -> dg.DagsterInstance:
    home = dagster_home(folder).absolute()
    # Dagster can neither finish a history that a killed run began, nor make one twice at once.
    with FileLock(home.with_suffix(".lock")):
        if not (home / "complete").exists():
            shutil.rmtree(home, ignore_errors=True)
            home.mkdir()
        # Dagster takes the file's path for a glob, and in `Q3 [draft]` would turn telemetry on.
        instance = dg.DagsterInstance.local_temp(str(home), overrides=instance_settings(home))
        (home / "complete").touch()
    return instance


@contextmanager
def recording(folder: Path) -> Iterator[tuple[dg.DagsterInstance, Callable[[], None]]]:
    """The instance, and a call that syncs its events to disk, which is what tells an open UI.

    Left alone, SQLite would sync twice for each event. A power cut may now lose the last ones.
    """

    def sync_seldom(connection: object, _: object) -> None:
        if isinstance(connection, sqlite3.Connection):
            connection.execute("pragma synchronous = normal")

    def sync() -> None:
        with suppress(sa.exc.DatabaseError), engine.connect() as log:
            log.exec_driver_sql("pragma wal_checkpoint").fetchall()

    with ExitStack() as cleanup:
        sa.event.listen(sa.Pool, "connect", sync_seldom)
        cleanup.callback(sa.event.remove, sa.Pool, "connect", sync_seldom)
        instance = cleanup.enter_context(open_instance(folder))
        file = Path(instance.root_directory, "history", "event_log.db")
        address = sa.URL.create("sqlite", database=str(file))
        engine = sa.create_engine(address, connect_args={"timeout": _SECONDS_TO_WAIT})
        cleanup.callback(engine.dispose)
        # For each event Dagster would make an engine, connect and compile its statements anew.
        # Should it rename these, it is only slower.
        events: Any = instance.event_log_storage
        events._connect, events.has_table = engine.begin, cache(events.has_table)
        sync()
        yield instance, sync


@contextmanager
def tending_history(
    instance: dg.DagsterInstance | None, folder: Path, own: dg.DagsterRun | None
) -> Iterator[bool]:
    """Each run holds a lock of its own, so a file whose lock is free is a killed run's.

    Gives whether there was one. A team's own instance is left alone.
    """
    home = Path(instance.root_directory).resolve() if instance and instance.is_persistent else None
    is_ours = home and (folder / CONFIG_NAME).exists() and home == dagster_home(folder).resolve()
    if not (instance and own and is_ours):
        yield False
        return
    marks = work_folder(folder) / "running"
    marks.mkdir(exist_ok=True)
    found_killed = False
    for mark in marks.iterdir():
        with suppress(Timeout):
            FileLock(mark, blocking=False).acquire().lock.release()
            if (run := instance.get_run_by_id(mark.name)) and not run.is_finished:
                instance.report_run_failed(run, "The run's process was killed.")
                found_killed = True
            _remove(mark)
    if (surplus := instance.get_runs_count() - RUNS_KEPT) > 0:
        for record in instance.get_run_records(limit=surplus, ascending=True):
            instance.delete_run(record.dagster_run.run_id)
    try:
        with FileLock(marks / own.run_id, thread_local=False):
            yield found_killed
    finally:
        _remove(marks / own.run_id)


def _remove(mark: Path) -> None:
    """Windows cannot delete a file that is open, and another run may just be looking at it."""
    with suppress(OSError):
        mark.unlink()
