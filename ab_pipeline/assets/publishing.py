"""The last step: a copy of the results, the log of runs and the report, swapped in whole."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import pandas as pd

from ab_pipeline.assets.workspace import Workspace
from ab_pipeline.files import fingerprint
from ab_pipeline.incremental.archive import source_paths
from ab_pipeline.incremental.last_run import (
    PRIVATE_TABLES,
    changed_verdicts,
    notes_of,
    with_this_run,
)
from ab_pipeline.report import render_report
from ab_pipeline.tables.experiments import USER_METRICS
from ab_pipeline.tables.runs import FINGERPRINTS, NOTES, RUNS
from ab_pipeline.tables.schema import Table
from ab_pipeline.warehouse.database import attached, write_table
from ab_pipeline.warehouse.versions import Output, Version, delete_old_versions, move_stray_log


@dataclass(frozen=True)
class Outcome:
    tables: dict[str, pd.DataFrame]
    """All that was published, but for `user_metrics`."""
    changed_verdicts: list[str]
    notices: list[str]


def publish(work: Workspace, published: Sequence[Table]) -> Outcome:
    """Nothing that readers see changes until the draft is swapped in."""
    output, state = Output(work.config.folder), work.state
    previous, title = output.current(), work.config.folder.resolve().name
    tables = {table.name: work[table.name] for table in published if table is not USER_METRICS}
    contents = fingerprint(title, repr(sorted(state.steps.items())))
    with output.draft() as draft:
        if (
            previous
            and state.published == f"{previous.number} {contents}"
            and previous.report.exists()
        ):
            shutil.copyfile(previous.report, draft.report)
        else:
            draft.report.write_text(render_report(tables, title), encoding="utf-8")
        experiments = work[FINGERPRINTS.name]
        work.engine.publish(work.database, USER_METRICS, fingerprint(*experiments["fingerprint"]))
        before = set(work.last[FINGERPRINTS.name]["experiment"]) if work.last else set()
        # The users of an experiment that was archived or removed must not linger in the file.
        work.database.copy_results(
            draft.database, scrub=not before <= set(experiments["experiment"])
        )
        tables[RUNS.name] = log_of_runs(work, tables)
        _finish_databases(work, draft, tables[RUNS.name])
        move_stray_log(output)
        version = output.publish(draft)
    state.published = f"{version.number} {contents}"
    state.started_at, state.unpublished = None, set()
    notices = []
    # The results are out, so what cannot be cleaned up now is left to the next run.
    with suppress(OSError):
        notices = delete_old_versions(output, version, previous, [*tables, USER_METRICS.name])
    if work.config.alerts.to:
        from ab_pipeline.alerts import report_changes

        notices += report_changes(work.config, tables, work.archive.entries)
    return Outcome(tables, changed_verdicts(work.last, tables["decisions"]), notices)


def log_of_runs(work: Workspace, tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    state, experiments = work.state, work[FINGERPRINTS.name]["experiment"]
    return with_this_run(
        work.last,
        tables,
        settings=work.settings.model_dump_json(exclude_unset=True),
        started_at=state.started_at or datetime.now(UTC),
        archived=len(work.archive.entries),
        recomputed=[name for name in experiments if name in state.unpublished],
    )


def _finish_databases(work: Workspace, draft: Version, runs: pd.DataFrame) -> None:
    """Analysts may write into the published file, so the next run starts from a private copy."""
    connection = work.engine.connection
    with attached(connection, draft.database) as catalog:
        write_table(connection, f"{catalog}.{RUNS.name}", RUNS, runs)
    shutil.copyfile(draft.database, draft.private_database)
    archived = {name: entry.files for name, entry in work.archive.entries.items()}
    notes = notes_of(source_paths(work.config), archived)
    with attached(connection, draft.private_database) as catalog:
        for table in PRIVATE_TABLES:
            rows = notes if table is NOTES else work[table.name]
            write_table(connection, f"{catalog}.{table.name}", table, rows)
