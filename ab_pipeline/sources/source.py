"""Loads one source."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb
import pandas as pd

from ab_pipeline.config.project import Config
from ab_pipeline.config.sources import Source, SourceName
from ab_pipeline.sources.columns import OWN_COLUMNS, Field
from ab_pipeline.sources.currencies import require_one_currency
from ab_pipeline.sources.gathering import Gatherer
from ab_pipeline.sources.origins import local_files, parts_of
from ab_pipeline.sources.plan import plan_for
from ab_pipeline.sources.reporting import files_table, rejected_table
from ab_pipeline.sources.selecting import ReadBlock, select_rows
from ab_pipeline.sources.settling import second_readings
from ab_pipeline.sources.stops import check_block, check_event_ids
from ab_pipeline.sources.store import Store
from ab_pipeline.sources.totals import check_totals, finished_totals
from ab_pipeline.sources.values.arrays import workbench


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
    store = Store(cache.absolute() / _folder_name(source))
    blocks = []
    if getattr(config.sources, source):
        with workbench(connection) as private:
            gatherer = Gatherer(private, config.folder.absolute(), store)
            blocks = list(_read_blocks(gatherer, config, source, fields, sample, emptied))
    store.remember_digests()
    plan = plan_for(config, source, Source(path=("",)), fields)
    files = [file for block in blocks for file in block.files]
    require_one_currency(plan, files)
    select = select_rows(blocks, plan)
    if source == "events" and "event_id" in _present(blocks):
        check_event_ids(connection, select)
    if source == "summaries":
        check_totals(connection, select)
        select = finished_totals(select, fields)
    names = (name for f in files for name in (*f.facts.made_by_query, *f.facts.header))
    pieces = {file.piece.stem: file.piece for file in files}.values()
    return LoadedSource(
        select=select,
        present=_present(blocks),
        header=tuple(dict.fromkeys(name.strip() for name in names)),
        files=files_table(source, blocks),
        rejected=rejected_table(source, files),
        readings=tuple(_reading(block, f.file.key) for block in blocks for f in block.files),
        delivered_at=max((f.file.path.stat().st_mtime_ns for f in files), default=0) // 1000,
        cached=frozenset(
            [store.memory, *(path for p in pieces for path in (p.rows, p.rejected, p.manifest))]
        ),
    )


def prune_cache(cache: Path, loaded_sources: Iterable[LoadedSource]) -> None:
    """Deletes what these sources do not use, with whatever a killed run left behind."""
    used = {path for loaded in loaded_sources for path in loaded.cached}
    for source in OWN_COLUMNS:
        for path in (cache.absolute() / _folder_name(source)).glob("*"):
            if path not in used:
                path.unlink(missing_ok=True)


def _folder_name(source: SourceName) -> str:
    return f"read_{source}"


def _read_blocks(
    gatherer: Gatherer,
    config: Config,
    source: SourceName,
    fields: Mapping[str, Field],
    sample: Sample | None,
    emptied: Collection[str],
) -> Iterator[ReadBlock]:
    for block in getattr(config.sources, source):
        plan = plan_for(config, source, block, fields)
        parts = parts_of(config, source, block, None, emptied)
        paths = local_files(parts, gatherer.store.folder)
        gatherer.names |= {path: part.name for path, part in zip(paths, parts, strict=True)}
        if sample:
            plan = replace(plan, most_rows=sample.rows)
            paths = paths[:: math.ceil(len(paths) / sample.files) or 1]
        files = gatherer.gather([path.absolute() for path in paths], plan)
        check_block(config, plan, block, files)
        yield ReadBlock(plan, files, second_readings(files, plan, block))


def _reading(block: ReadBlock, key: str) -> str:
    return " ".join([key, *(alias for alias, keys in block.second_readings.items() if key in keys)])


def _present(blocks: Iterable[ReadBlock]) -> frozenset[str]:
    present = set()
    for block in blocks:
        present |= {alias for file in block.files for alias in file.facts.found}
        present |= {wanted.alias for wanted in block.plan.wanted if wanted.constant is not None}
    if "standard_deviation" in present:
        present = present - {"standard_deviation"} | {"variance"}
    return frozenset(present)
