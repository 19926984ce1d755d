"""A whole run: bring every table up to date, and publish."""

import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from zipfile import BadZipFile

import pandas as pd

from ab_pipeline.config.loading import load_config
from ab_pipeline.pipeline.archive import Archive
from ab_pipeline.pipeline.build import Build
from ab_pipeline.pipeline.graph import PUBLISHED
from ab_pipeline.pipeline.history import changed_verdicts, with_this_run
from ab_pipeline.pipeline.lock import taking_turns
from ab_pipeline.pipeline.refresh import Refresh, emptied_paths
from ab_pipeline.pipeline.workspace import work_folder
from ab_pipeline.sources import prune_cache
from ab_pipeline.tables.runs import RUNS
from ab_pipeline.warehouse.engine import shortages_explained
from ab_pipeline.warehouse.publishing import Writer, database_file
from ab_pipeline.warehouse.retiring import move_stray_log, retire_versions
from ab_pipeline.warehouse.snapshot import Snapshot, save_snapshot
from ab_pipeline.warehouse.versions import Output, Version


@dataclass(frozen=True)
class Outcome:
    tables: dict[str, pd.DataFrame]
    changed_verdicts: list[str]
    notices: list[str]


def last_results(version: Version | None) -> Snapshot | None:
    """None where they are gone or damaged, so that everything is computed anew."""
    with suppress(FileNotFoundError, BadZipFile):
        if version and version.private_database.exists():
            return Snapshot(version.tables)
    return None


@contextmanager
def open_build(folder: Path) -> Iterator[Build]:
    """A build from the files alone, which publishes nothing."""
    config = load_config(folder)
    with taking_turns(folder), shortages_explained(folder):
        archive = Archive.of(folder)
        emptied = emptied_paths(archive, last_results(Output(folder).current()))
        build = Build(archive.applied_to(config), work_folder(folder), emptied)
        with closing(build.engine):
            yield build


@contextmanager
def open_run(
    folder: Path, *, accept_loss: bool = False, on_wait: Callable[[], None] = lambda: None
) -> Iterator["Run"]:
    with shortages_explained(folder), taking_turns(folder, on_wait), ExitStack() as cleanup:
        yield Run(folder.absolute(), cleanup, accept_loss=accept_loss)


def run_project(folder: Path, *, accept_loss: bool = False) -> Outcome:
    """A run that Dagster does not record."""
    with open_run(folder, accept_loss=accept_loss) as run:
        return run.publish()


class Run:
    """Nothing outside the draft and the cache changes until `publish` swaps the draft in."""

    def __init__(self, folder: Path, cleanup: ExitStack, *, accept_loss: bool) -> None:
        self._started_at, self._output = datetime.now(UTC), Output(folder)
        self._previous = self._output.current()
        config, last = load_config(folder), last_results(self._previous)
        self._draft = cleanup.enter_context(self._output.draft())
        self.build = Refresh(config, work_folder(folder), last, accept_loss=accept_loss)
        cleanup.enter_context(closing(self.build.engine))
        self._open_database = ExitStack()
        self._background = cleanup.enter_context(ThreadPoolExecutor(max_workers=1))
        self._writer: Writer | None = None
        self._writes: list[Future[None]] = []

    def make(self, name: str) -> None:
        """Makes one table, in the order of the graph."""
        self.build.drop_unneeded()
        self.build.make(name)
        if name == "user_metrics" and not self.build.is_unchanged:
            self._write_user_metrics()

    def publish(self) -> Outcome:
        build, draft = self.build, self._draft
        for name in build.unmade():
            self.make(name)
        if build.is_unchanged:
            self._reuse_files()
        else:
            self._write_files()
        changes = changed_verdicts(build)
        self._add_history()
        move_stray_log(self._output)
        version = self._output.publish(draft)
        ours = [table.name for table in (*PUBLISHED, RUNS, build.context.user_metrics)]
        notices = []
        # The results are out, so what cannot be tidied now is left to the next run.
        with suppress(OSError):
            prune_cache(build.work / "cache", build.loaded.values())
            notices = retire_versions(self._output, version, self._previous, ours)
        return Outcome(build.frames, changes, notices)

    def _write_user_metrics(self) -> None:
        """By far the largest table, so it is written while the Python steps run."""
        build, table = self.build, self.build.context.user_metrics
        if build.engine.user_store:
            # The users stay in Spark, and only the other tables go into the file.
            self._open_writer()
            return
        last = self._previous.private_database if self._previous else None
        # Deleted rows linger inside a file, so it is written anew when an experiment has left.
        before = set(build.last["reach"]["experiment"]) if build.last else set()
        is_update = bool(build.fresh) and before <= {*build.fresh, *build.stale}
        if last and is_update:
            shutil.copyfile(last, self._draft.private_database)
        writer = self._open_writer()
        if not is_update:
            is_computed = table.name in build.statements
            self._in_background(
                partial(writer.write_relation, table, is_computed, last, build.fresh)
            )
        elif build.stale:
            self._in_background(partial(writer.update_relation, table, build.stale))

    def _open_writer(self) -> Writer:
        file = database_file(self.build.engine.connection, self._draft.private_database)
        self._writer = self._open_database.enter_context(file)
        return self._writer

    def _in_background(self, write: Callable[[], None]) -> None:
        self._writes.append(self._background.submit(write))

    def _write_files(self) -> None:
        build, draft = self.build, self._draft
        assert self._writer
        frames = [(table, build.frames[table.name].copy(deep=False)) for table in PUBLISHED]
        self._in_background(partial(self._writer.write_frames, frames))
        save_snapshot(draft.tables, build.remembered, build.notes)
        draft.report.write_text(_report(build), encoding="utf-8")
        for write in self._writes:
            write.result()
        self._open_database.close()
        if store := build.engine.user_store:
            table, reach = build.context.user_metrics, build.frames["reach"]
            is_computed = table.name in build.statements
            store.replace(table, is_computed, build.fresh, set(reach["fingerprint"]))

    def _reuse_files(self) -> None:
        last, draft = self._previous, self._draft
        assert last
        _link_or_copy(last.tables, draft.tables)
        _link_or_copy(last.private_database, draft.private_database)
        if last.report.exists():
            shutil.copyfile(last.report, draft.report)
        else:
            draft.report.write_text(_report(self.build), encoding="utf-8")

    def _add_history(self) -> None:
        """Only `runs` sets the published file apart from the private one."""
        build, draft, last = self.build, self._draft, self._previous
        shutil.copyfile(draft.private_database, draft.database)
        earlier = Snapshot(last.history)[RUNS.name] if last and build.last else RUNS.empty()
        runs = build.frames[RUNS.name] = with_this_run(earlier, build, self._started_at)
        save_snapshot(draft.history, {RUNS.name: runs}, {})
        with database_file(build.engine.connection, draft.database) as writer:
            writer.write_frames([(RUNS, runs)])


def _report(build: Build) -> str:
    from ab_pipeline.report import render_report

    tables = {table.name: build.frames[table.name] for table in PUBLISHED}
    return render_report(tables, build.config.folder.resolve().name)


def _link_or_copy(source: Path, target: Path) -> None:
    try:
        target.hardlink_to(source)
    except OSError:
        shutil.copyfile(source, target)
