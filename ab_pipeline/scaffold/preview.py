"""What a sample of each source holds, read exactly as a run reads it."""

import tempfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pandas as pd

from ab_pipeline.config.project import Config
from ab_pipeline.config.sources import SourceName
from ab_pipeline.errors import UserError, did_you_mean
from ab_pipeline.metrics.fields import require_columns, source_fields
from ab_pipeline.metrics.metric import events_of
from ab_pipeline.scaffold.experiments import find_experiments
from ab_pipeline.sources import LoadedSource, Sample, load_source
from ab_pipeline.sources.columns import OWN_COLUMNS
from ab_pipeline.sources.origins import parts_of
from ab_pipeline.warehouse.engine import connect
from ab_pipeline.warehouse.quoting import identifier
from ab_pipeline.wording import listed

SAMPLE = Sample(files=20, rows=500_000)
_SHOWN_ROWS = 5

_MATCHING_IDS = """
    with assigned as (select cast(user_id as varchar) as id from assignments),
    linked as (
        select user_id as id from identities where anonymous_id in (from assigned)
        union select anonymous_id from identities where user_id in (from assigned)
    ),
    ids as (select distinct {name} as name, cast(user_id as varchar) as id from {source})
    select name, count(*) as ids, count_if(id in (from assigned)) as assigned,
        count_if(id not in (from assigned) and id in (from linked)) as linked
    from ids group by name order by ids desc, name"""


@dataclass(frozen=True)
class SourcePreview:
    source: SourceName
    loaded: LoadedSource
    all_files: int
    rows: pd.DataFrame
    names: dict[str, list[str]]
    """The experiments, variants and events, the commonest first."""


@dataclass(frozen=True)
class Match:
    """The different ids of one event or of `users`, and how many reach any experiment."""

    source: str
    event: str | None
    ids: int
    assigned: int
    linked: int


@dataclass(frozen=True)
class Preview:
    sources: list[SourcePreview]
    matches: list[Match]
    warnings: list[str]
    is_sample: bool
    summaries: pd.DataFrame


def preview(config: Config, emptied: Collection[str], archived: Collection[str]) -> Preview:
    """The `emptied` paths may match no file, and the `archived` experiments may be in none."""
    with tempfile.TemporaryDirectory() as scratch, connect(Path(scratch)) as connection:
        try:
            return _preview(connection, config, Path(scratch), SAMPLE, emptied, archived)
        except UserError:
            # The rest of the files may hold the column, the shared id or the day above 12.
            return _preview(connection, config, Path(scratch), None, emptied, archived)


def _preview(
    connection: duckdb.DuckDBPyConnection,
    config: Config,
    cache: Path,
    sample: Sample | None,
    emptied: Collection[str],
    archived: Collection[str],
) -> Preview:
    fields = source_fields(config)
    loaded = {
        # Totals are small, and any of their files may be the one that names a metric.
        s: load_source(
            connection, config, s, fields[s], cache, None if s == "summaries" else sample, emptied
        )
        for s in OWN_COLUMNS
    }
    require_columns(config, loaded)
    sources = []
    for source, read in loaded.items():
        connection.sql(read.select).create_view(source)
        if getattr(config.sources, source):
            labels = {alias: field.column for alias, field in fields[source].items()}
            sources.append(_source_preview(connection, config, source, read, labels))
    matches = list(_matches(connection, sources))
    is_sample = sample is not None and any(
        len(s.loaded.files) < s.all_files
        or (s.loaded.files["rows"] + s.loaded.files["rejected"]).max() >= sample.rows
        for s in sources
    )
    warnings = list(_warnings(connection, config, sources, archived))
    return Preview(sources, matches, warnings, is_sample, connection.sql("from summaries").df())


def _source_preview(
    connection: duckdb.DuckDBPyConnection,
    config: Config,
    source: SourceName,
    loaded: LoadedSource,
    labels: dict[str, str],
) -> SourcePreview:
    shown = [alias for alias in (*OWN_COLUMNS[source], *labels) if alias in loaded.present]
    columns = ", ".join(
        f"cast({identifier(alias)} as varchar) as {identifier(alias)}" for alias in shown
    )
    rows = connection.sql(f"select {columns or '*'} from {source} limit {_SHOWN_ROWS}").df()
    names: dict[str, list[str]] = {}
    for alias in ("experiment", "variant", "event"):
        if alias in OWN_COLUMNS[source]:
            commonest = f"select {alias} from {source} group by all order by count(*) desc, 1"
            names[alias] = [name for (name,) in connection.sql(commonest).fetchall()]
    blocks = getattr(config.sources, source)
    parts = {part.name for b in blocks for part in parts_of(config, source, b, (), b.path)}
    return SourcePreview(source, loaded, len(parts), rows.rename(columns=labels), names)


def _matches(
    connection: duckdb.DuckDBPyConnection, sources: list[SourcePreview]
) -> Iterator[Match]:
    """Stops where no id of a source matches."""
    filled = {s.source: s for s in sources if len(s.rows) and "user_id" in s.rows}
    for source in sorted(filled.keys() & {"events", "users"}) if "assignments" in filled else ():
        name = "event" if source == "events" else "null"
        rows = connection.sql(_MATCHING_IDS.format(source=source, name=name)).fetchall()
        found = [Match(source, *row) for row in rows]
        yield from found
        if not any(each.assigned or (each.event and each.linked) for each in found):
            theirs, ours = (filled[name].rows["user_id"][0] for name in (source, "assignments"))
            raise UserError(
                f"no user id is also in the assignments (such as "
                f"'{theirs}' against '{ours}'). Name the right column with "
                "`columns: {user_id: its name}`."
                + " Link cookies to logins with `identities`."
                * (source == "events"),
                key=f"sources.{source}",
            )


def _warnings(
    connection: duckdb.DuckDBPyConnection,
    config: Config,
    sources: list[SourcePreview],
    archived: Collection[str],
) -> Iterator[str]:
    def seen(alias: str) -> list[str]:
        return [name for source in sources for name in source.names.get(alias, ())]

    events = set(events_of(config.metrics.values()))
    live = config.experiments.keys() - set(archived)
    controls = {s.control for s in (config.defaults, *map(config.experiment, live)) if s.control}
    for alias, named in {"event": events, "experiment": live, "variant": controls}.items():
        known = set(map(str.casefold, seen(alias)))
        for name in sorted(name for name in named if name.casefold() not in known):
            yield f"The {alias} '{name}' was not seen.{did_you_mean(name, seen(alias))}"
    if any(block.first_row_is_control for block in config.sources.summaries):
        return
    unmarked = [
        f.name
        for f in find_experiments(connection)
        if f.needs_control and not config.experiment(f.name).control
    ]
    if unmarked:
        yield f"No control is known for {listed(unmarked)}. Name it with `control`."
