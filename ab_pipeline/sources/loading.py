"""Makes each source a relation of an engine."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb
import pandas as pd

from ab_pipeline.config.project import Config
from ab_pipeline.config.sources import Source, SourceName
from ab_pipeline.sources import checks, views
from ab_pipeline.sources.blocks import BlockReader, ReadBlock
from ab_pipeline.sources.cache import SourceCache
from ab_pipeline.sources.columns import OWN_COLUMNS, Field
from ab_pipeline.sources.plan import plan_for
from ab_pipeline.warehouse.engines import Engine


@dataclass(frozen=True)
class LoadedSource:
    select: str
    """One DuckDB select with no parameters, over Parquet files only."""
    present: frozenset[str]
    """The output columns that a file or a constant supplies. The others are typed NULLs."""
    header: tuple[str, ...]
    """All the column names that were seen."""
    files: pd.DataFrame
    rejected: pd.DataFrame
    faults: pd.DataFrame
    cached: frozenset[Path] = frozenset()
    """What it uses of the cache."""
    readings: tuple[str, ...] = ()
    """For each row of `files`, what stands for the file's content and for how it was read."""
    delivered_at: int = 0
    """When the newest file was written, in microseconds since 1970."""


@dataclass(frozen=True)
class Sample:
    """How much of each block a preview reads."""

    files: int
    rows: int


def load(
    engine: Engine,
    config: Config,
    source: SourceName,
    fields: Mapping[str, Field],
    cache: Path,
    emptied: Collection[str],
    twin: str = "",
) -> LoadedSource:
    """Leaves a view of the source's name in DuckDB and, on Spark, a relation of it there too.

    A `twin` is a second view, under that name, whose ids have the type of the first one's.
    """
    on_spark = config.engine == "spark"
    local = config.with_local_sources() if on_spark else config
    blocks, loaded = _load(engine.connection, local, source, fields, cache, None, emptied)
    select = loaded.select
    if twin:
        ids = engine.connection.sql(f"select user_id from {source}").types[0]
        select = f"select * replace (cast(user_id as {ids}) as user_id) from ({select})"
    engine.connection.execute(f"create or replace view {twin or source} as {select}")
    if not on_spark or source == "summaries" or not config.sources.assignments:
        return loaded
    from ab_pipeline.sources.spark import load_on_spark

    remote, rejected = load_on_spark(engine, config, source, fields, twin or source)
    everything = pd.concat([loaded.rejected, *rejected], ignore_index=True)
    described = _described(source, [*blocks, *remote], loaded.select, everything)
    return replace(described, cached=loaded.cached)


def load_source(
    connection: duckdb.DuckDBPyConnection,
    config: Config,
    source: SourceName,
    fields: Mapping[str, Field],
    cache: Path,
    sample: Sample | None = None,
    emptied: Collection[str] = (),
) -> LoadedSource:
    """`fields` maps an alias to a further column. No other process may be using `cache`."""
    return _load(connection, config, source, fields, cache, sample, emptied)[1]


def align_ids(engine: Engine, loaded: Mapping[SourceName, LoadedSource]) -> None:
    """Ids join as numbers only where all are numbers: DuckDB would make `007` equal to 7."""
    filled = {
        source: each.select
        for source, each in loaded.items()
        if source != "summaries" and each.files["rows"].sum()
    }
    types = {str(engine.connection.sql(select)["user_id"].types[0]) for select in filled.values()}
    for source, select in filled.items():
        ids = "cast(user_id as varchar)" if len(types) > 1 else "user_id"
        aligned = f"select * replace ({ids} as user_id) from ({select})"
        engine.connection.execute(f"create or replace view {source} as {aligned}")


def prune_cache(cache: Path, loaded_sources: Iterable[LoadedSource]) -> None:
    """Deletes what these sources do not use, with whatever a killed run left behind."""
    used = {path for loaded in loaded_sources for path in loaded.cached}
    for source in OWN_COLUMNS:
        for path in (cache.absolute() / f"read_{source}").glob("*"):
            if path not in used:
                path.unlink(missing_ok=True)


def _load(
    connection: duckdb.DuckDBPyConnection,
    config: Config,
    source: SourceName,
    fields: Mapping[str, Field],
    cache: Path,
    sample: Sample | None,
    emptied: Collection[str],
) -> tuple[list[ReadBlock], LoadedSource]:
    own_cache, blocks = SourceCache(cache.absolute() / f"read_{source}"), []
    if getattr(config.sources, source):
        reader = BlockReader(connection, config, own_cache)
        for block in getattr(config.sources, source):
            plan = replace(
                plan_for(config, source, block, fields), most_rows=sample.rows if sample else None
            )
            blocks.append(reader.read(block, plan, emptied, sample.files if sample else None))
        own_cache.remember_digests()
    plan = plan_for(config, source, Source(path=("",)), fields)
    files = [file for block in blocks for file in block.files]
    select = views.select_rows(blocks, plan)
    checks.check_currencies(plan, [named for block in blocks for named in block.named])
    if source == "events" and any("event_id" in file.facts.found for file in files):
        checks.check_event_ids(connection, select)
    if source == "summaries":
        checks.check_totals(connection, select)
        select = views.finished_totals(select, plan)
    loaded = _described(source, blocks, select, views.rejected_table(source, files))
    pieces = {file.piece for file in files}
    cached = [path for piece in pieces for path in (piece.rows, piece.rejected, piece.manifest)]
    # A query across rows reads all its files again when one changes, so their copies stay.
    again = [file for b in blocks for file in b.joined]
    again += [file for b in blocks if b.plan.is_across_rows for file in b.files]
    copies = [f.part.copy_in(own_cache.folder) for f in again if not f.part.path]
    copies += [file.path for file in files if file.facts.in_place]
    return blocks, replace(loaded, cached=frozenset([own_cache.memory, *cached, *copies]))


def _described(
    source: SourceName, blocks: Sequence[ReadBlock], select: str, rejected: pd.DataFrame
) -> LoadedSource:
    facts = [file.facts for block in blocks for file in block.files]
    present = {alias for known in facts for alias in known.found}
    present |= {c.alias for block in blocks for c in block.plan.columns if c.constant is not None}
    if "standard_deviation" in present:
        present = present - {"standard_deviation"} | {"variance"}
    names = (name.strip() for known in facts for name in (*known.made_by_query, *known.header))
    listed = [file for file, _, _ in views.listed_files(blocks)]
    return LoadedSource(
        select=select,
        present=frozenset(present),
        header=tuple(dict.fromkeys(names)),
        files=views.files_table(source, blocks),
        rejected=rejected,
        faults=views.faults_table(blocks),
        readings=tuple(" ".join([file.key, *sorted(file.in_other_format)]) for file in listed),
        delivered_at=max((f.part.modified for block in blocks for f in block.files), default=0),
    )
