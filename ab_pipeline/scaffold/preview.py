"""What a sample of each source holds, read exactly as a run reads it."""

import tempfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path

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
from ab_pipeline.warehouse.database import Connection
from ab_pipeline.warehouse.engine import connect
from ab_pipeline.warehouse.quoting import identifier
from ab_pipeline.wording import counted, listed

SAMPLE = Sample(files=20, rows=500_000)
_MOST_SHOWN = 5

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
    rows: pd.DataFrame
    names: dict[str, list[str]]
    """The experiments, variants and events, the commonest first."""
    facts: list[str]
    is_sample: bool


@dataclass(frozen=True)
class Preview:
    sources: dict[SourceName, SourcePreview]
    warnings: list[str]
    is_sample: bool
    summaries: pd.DataFrame


def preview(config: Config, emptied: Collection[str], archived: Collection[str]) -> Preview:
    """The `emptied` paths may match no file, and the `archived` experiments may be in none."""
    with tempfile.TemporaryDirectory() as scratch, connect(Path(scratch)) as connection:

        def read(sample: Sample | None) -> Preview:
            sources = _read(connection, config, Path(scratch), sample, emptied)
            is_sample = any(each.is_sample for each in sources.values())
            for source in ("events", "users"):
                for match in _matches(connection, config, sources, source):
                    sources[source].facts.append(match + " in the sample" * is_sample)
            warnings = list(_warnings(connection, config, sources.values(), archived))
            return Preview(sources, warnings, is_sample, connection.sql("from summaries").df())

        try:
            return read(SAMPLE)
        except UserError:
            # The rest of the files may hold the column, the shared id or the day above 12.
            return read(None)


def _read(
    connection: Connection,
    config: Config,
    cache: Path,
    sample: Sample | None,
    emptied: Collection[str],
) -> dict[SourceName, SourcePreview]:
    """Leaves a view of each source."""
    fields = source_fields(config)
    loaded = {
        # Totals are small, and any of their files may be the one that names a metric.
        s: load_source(
            connection, config, s, fields[s], cache, None if s == "summaries" else sample, emptied
        )
        for s in OWN_COLUMNS
    }
    require_columns(config, loaded)
    sources = {}
    for source, read in loaded.items():
        connection.sql(read.select).create_view(source)
        if not (blocks := getattr(config.sources, source)):
            continue
        labels = {alias: field.column for alias, field in fields[source].items()}
        shown = [identifier(a) for a in (*OWN_COLUMNS[source], *labels) if a in read.present]
        columns = ", ".join(f"cast({name} as varchar) as {name}" for name in shown) or "*"
        rows = connection.sql(f"select {columns} from {source} limit {_MOST_SHOWN}").df()
        names: dict[str, list[str]] = {}
        for alias in ("experiment", "variant", "event"):
            if alias in OWN_COLUMNS[source]:
                commonest = f"select {alias} from {source} group by all order by count(*) desc, 1"
                names[alias] = [name for (name,) in connection.sql(commonest).fetchall()]
        files = len({part.name for b in blocks for part in parts_of(config, source, b, (), b.path)})
        longest = (read.files["rows"] + read.files["rejected"]).max()
        is_sample = sample is not None and (len(read.files) < files or longest >= sample.rows)
        facts = list(_facts(source, read, files, names))
        sources[source] = SourcePreview(rows.rename(columns=labels), names, facts, is_sample)
    return sources


def _facts(
    source: SourceName, loaded: LoadedSource, all_files: int, names: dict[str, list[str]]
) -> Iterator[str]:
    files, rejected = loaded.files[:_MOST_SHOWN], loaded.rejected
    for file in files.itertuples():
        span = f", from {file.first_at} to {file.last_at} UTC" if pd.notna(file.last_at) else ""
        yield f"{file.file}: {counted(file.rows, 'row')}{span}"
    if all_files > len(files):
        yield f"and {counted(all_files - len(files), 'more file')}"
    for alias, found in names.items():
        yield f"{counted(len(found), alias)}: {listed(found)}"
    if source == "assignments" and "user_id" not in loaded.present:
        yield "There is no user_id column, so every row is a user."
    if source == "assignments" and "timestamp" not in loaded.present:
        yield "There is no timestamp column, so users enter at `start`, or all their events count."
    counts = rejected["reason"].value_counts()
    for row in rejected.drop_duplicates("reason").head(_MOST_SHOWN).itertuples():
        place = f"{row.file}, line {row.line}" if isinstance(row.line, Integral) else row.file
        yield f"{counted(counts[row.reason], 'row')} rejected, first in {place}: {row.reason}"


def _matches(
    connection: Connection,
    config: Config,
    sources: dict[SourceName, SourcePreview],
    source: SourceName,
) -> Iterator[str]:
    """How many ids of `users`, or of each event in use, reach an experiment. Stops if none does."""
    examples = {
        name: each.rows["user_id"][0]
        for name, each in sources.items()
        if len(each.rows) and "user_id" in each.rows
    }
    if source not in examples or "assignments" not in examples:
        return
    name = "event" if source == "events" else "null"
    rows = connection.sql(_MATCHING_IDS.format(source=source, name=name)).fetchall()
    if not any(assigned or (event and linked) for event, _, assigned, linked in rows):
        raise UserError(
            f"no user id is also in the assignments (such as '{examples[source]}' against"
            f" '{examples['assignments']}').",
            "Name the right column with `columns: {user_id: its name}`."
            + " Link cookies to logins with `identities`." * (source == "events"),
            key=f"sources.{source}",
        )
    used = {event.lower() for event in events_of(config.metrics.values())}
    for event, ids, assigned, linked in rows:
        line = f"{event or source}: {assigned / ids:.0%} of its {counted(ids, 'id')} are assigned"
        if event and config.sources.identities:
            line += f", and {linked / ids:.0%} are linked to one that is"
        if not event or event.lower() in used:
            yield line


def _warnings(
    connection: Connection,
    config: Config,
    sources: Collection[SourcePreview],
    archived: Collection[str],
) -> Iterator[str]:
    events = set(events_of(config.metrics.values()))
    live = config.experiments.keys() - set(archived)
    controls = {s.control for s in (config.defaults, *map(config.experiment, live)) if s.control}
    for alias, named in {"event": events, "experiment": live, "variant": controls}.items():
        seen = [name for source in sources for name in source.names.get(alias, ())]
        known = set(map(str.casefold, seen))
        for name in sorted(name for name in named if name.casefold() not in known):
            yield f"The {alias} '{name}' was not seen.{did_you_mean(name, seen)}"
    if any(block.first_row_is_control for block in config.sources.summaries):
        return
    unmarked = [
        f.name
        for f in find_experiments(connection)
        if f.needs_control and not config.experiment(f.name).control
    ]
    if unmarked:
        yield f"No control is known for {listed(unmarked)}. Name it with `control`."
