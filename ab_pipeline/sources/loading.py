"""Makes each source a relation of an engine."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any

import pandas as pd

from ab_pipeline.config.project import Config
from ab_pipeline.config.sources import SourceName
from ab_pipeline.sources.columns import Field
from ab_pipeline.sources.source import LoadedSource, load_source
from ab_pipeline.warehouse.engines import Engine


def load(
    engine: Engine,
    config: Config,
    source: SourceName,
    fields: Mapping[str, Field],
    cache: Path,
    emptied: Collection[str],
) -> LoadedSource:
    """Leaves a view of the source's name in DuckDB and, on Spark, a relation of it there too."""
    on_spark = config.engine == "spark"
    local = config.with_local_sources() if on_spark else config
    loaded = load_source(engine.connection, local, source, fields, cache, emptied=emptied)
    engine.connection.execute(f"create or replace view {source} as {loaded.select}")
    if on_spark and source != "summaries" and config.sources.assignments:
        return _on_spark(engine, config, source, fields, loaded)
    return loaded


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


def _on_spark(
    engine: Any,
    config: Config,
    source: SourceName,
    fields: Mapping[str, Field],
    local: LoadedSource,
) -> LoadedSource:
    from ab_pipeline.sources.spark.loading import load_block

    blocks = [
        load_block(engine.workspace, config, source, block, fields)
        for block in getattr(config.sources, source)
        if block.is_remote
    ]
    engine.add_source(source, [block.rows for block in blocks])
    return reduce(_together, (block.loaded for block in blocks), local)


def _together(one: LoadedSource, other: LoadedSource) -> LoadedSource:
    return replace(
        one,
        present=one.present | other.present,
        header=(*one.header, *other.header),
        files=pd.concat([one.files, other.files], ignore_index=True),
        rejected=pd.concat([one.rejected, other.rejected], ignore_index=True),
        readings=(*one.readings, *other.readings),
        delivered_at=max(one.delivered_at, other.delivered_at),
    )
