"""The first steps: each source as a view of typed rows, and the account of what was read."""

from datetime import UTC, datetime
from functools import partial

import pandas as pd

from ab_pipeline.assets.step import Step, step
from ab_pipeline.assets.workspace import Workspace
from ab_pipeline.config.sources import SOURCES, SourceName
from ab_pipeline.errors import UserError
from ab_pipeline.files import fingerprint
from ab_pipeline.incremental import missing_files
from ab_pipeline.metrics.fields import require_columns, source_fields
from ab_pipeline.sources import prune_cache
from ab_pipeline.tables.event_counts import EVENT_FAULTS
from ab_pipeline.tables.files import REJECTED_ROWS, SOURCE_FILES, SOURCE_VIEWS
from ab_pipeline.warehouse.quoting import identifier


def _load(source: SourceName, work: Workspace) -> str:
    if source == SOURCES[0]:
        work.state.started_at = datetime.now(UTC)
    loaded = work.load(source)
    return fingerprint(loaded.select, *loaded.readings, *loaded.files["file"])


def _save(source: SourceName, work: Workspace) -> None:
    """The view is for people to query, so its columns have the names that ab.yaml gives them."""
    work.save_source(source)
    loaded = work.loaded(source)
    select, fields = loaded.select, source_fields(work.config)[source]
    own = {alias: field.column for alias, field in fields.items()}
    lacking = own.keys() - loaded.present
    aliases = [a for a in work.engine.connection.sql(select).columns if a not in lacking]
    columns = ", ".join(f"{identifier(a)} as {identifier(own.get(a, a))}" for a in aliases)
    work.database.create_view(source, f"select {columns} from ({select})")


SOURCE_STEPS = tuple(
    Step(
        source,
        partial(_save, source),
        [SOURCE_VIEWS[source]],
        after=(),
        group="loading",
        kind="duckdb",
        outside_inputs=partial(_load, source),
    )
    for source in SOURCES
)


@step(SOURCE_FILES, REJECTED_ROWS, after=SOURCES, group="loading")
def source_files(work: Workspace) -> None:
    """Lists the files and the rejected rows, and stops where a column or the archive is missing."""
    sources = work.sources.values()
    work.save(SOURCE_FILES, pd.concat([source.files for source in sources], ignore_index=True))
    work.save(REJECTED_ROWS, pd.concat([each.rejected for each in sources], ignore_index=True))
    work.save(EVENT_FAULTS, work.sources["events"].faults)
    # A lost archive or file can look like a missing column, and is the better message.
    last, files = None if work.accept_loss else work.last, work[SOURCE_FILES.name]
    if last:
        missing_files.require_archive(work.archive, files, last)
    try:
        require_columns(work.config, work.sources)
    except UserError as mistake:
        if last:
            missing_files.blame_for_column(work.config, files, last, mistake)
        raise
    prune_cache(work.private / "cache", sources)
