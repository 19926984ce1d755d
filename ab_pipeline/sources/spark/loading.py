"""Loads a block that only Spark can read: a catalog table, or Parquet at an address.

No digest of its bytes can be had. So its typed rows are copied once, which also shields the run
from a table that is being written to, and each UTC day of the copy stands for a file, with a hash
of its rows for a digest. A refresh then finds what changed just as it does among local files.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date, timedelta
from pathlib import Path
from typing import Any
from uuid import uuid4

import pandas as pd
from pyspark.sql import DataFrame, SparkSession, types
from pyspark.sql import functions as f

from ab_pipeline.config.project import Config
from ab_pipeline.config.sources import Source, SourceName
from ab_pipeline.errors import UserError
from ab_pipeline.files import fingerprint
from ab_pipeline.sources import Field, LoadedSource
from ab_pipeline.sources.facts import DataFile, Facts, Piece, ReadFile
from ab_pipeline.sources.judging import DATE_OR_EPOCH, INCOMPLETE
from ab_pipeline.sources.plan import Plan, plan_for
from ab_pipeline.sources.reporting import files_table
from ab_pipeline.sources.selecting import ReadBlock
from ab_pipeline.sources.spark.judging import NOT_A_FLAG, REASON, judged, leaves
from ab_pipeline.sources.stops import check_block, check_required_columns
from ab_pipeline.sources.values.timestamps import DOUBTFUL_SECONDS, SPELLS_A_DATE
from ab_pipeline.tables.files import REJECTED_ROWS
from ab_pipeline.tables.internal import DAY_LENGTH
from ab_pipeline.warehouse.spark.dialect import quoted
from ab_pipeline.warehouse.spark.session import failures_explained
from ab_pipeline.warehouse.spark.workspace import Workspace

MOST_REJECTED_ROWS = 1_000
"""How many of a block's rejected rows are listed. All are counted."""
_DOUBTFUL = DOUBTFUL_SECONDS * 10**6


@dataclass(frozen=True)
class LoadedBlock:
    rows: DataFrame
    loaded: LoadedSource


def load_block(
    workspace: Workspace,
    config: Config,
    source: SourceName,
    block: Source,
    fields: Mapping[str, Field],
) -> LoadedBlock:
    name = block.table or ", ".join(block.path)
    plan = plan_for(config, source, block.model_copy(update={"query": None}), fields)
    with failures_explained(
        f"sources.{source}", f"Check {name}{', and `query`' * bool(block.query)}."
    ):
        stored = _opened(workspace.session, block)
        queried = _queried(workspace.session, stored, block.query)
        rows, layout, has_typed_times = _typed(queried, plan, name)
        rows = workspace.stored(f"{source}_{uuid4().hex}", rows)
        delivered_at = 0 if block.table else _last_written(stored)
    files = [_as_file(name, day, layout) for day in _days(rows)] or [_as_file(name, {}, layout)]
    if not has_typed_times and any(max(file.facts.span, default=0) >= _DOUBTFUL for file in files):
        _require_true_epochs(rows, name)
    rejected = _rejected(rows, source, name, files)
    # Rows with no readable time share a day, which is no file of another layout. A limit that is
    # set, even to its default, is the only one that applies.
    check_block(config, plan, block.model_copy(update={"max_rejected": block.max_rejected}), files)
    constants = (wanted.alias for wanted in plan.wanted if wanted.constant is not None)
    loaded = LoadedSource(
        select="",
        present=frozenset([*layout.found, *constants]),
        header=tuple(layout.header),
        files=files_table(source, [ReadBlock(plan, files, {})]),
        rejected=rejected,
        readings=tuple(fingerprint(source, repr(block), file.file.key) for file in files),
        delivered_at=delivered_at,
    )
    return LoadedBlock(rows.where(f.col(REASON).isNull()).drop(REASON), loaded)


def _opened(session: SparkSession, block: Source) -> DataFrame:
    if not block.table:
        # Without the merge, a column that only later files have would be missed.
        return session.read.option("mergeSchema", True).parquet(*block.path)
    # In full, so that a table named `events` is not taken for the run's view of that name.
    schema = "" if "." in block.table else f"{quoted(session.catalog.currentDatabase())}."
    return session.table(schema + block.table)


def _queried(session: SparkSession, rows: DataFrame, query: str | None) -> DataFrame:
    if not query:
        return rows
    rows.createOrReplaceTempView("source")
    return session.sql(f"select * from (\n{query.strip().rstrip(';')}\n)")


def _typed(rows: DataFrame, plan: Plan, name: str) -> tuple[DataFrame, Facts, bool]:
    stored = leaves(rows.schema)
    matches = plan.match(tuple(stored), name, sparse=False)
    check_required_columns(plan, name, matches, list(stored))
    if "user_id" not in matches:
        check_required_columns(replace(plan, source="users"), name, matches, list(stored))
    columns = {alias: stored[found[0]] for alias, found in matches.items()}
    times = columns["timestamp"][1] if "timestamp" in columns else None
    has_typed_times = not isinstance(times, types.NumericType | types.StringType)
    layout = Facts("parquet", list(stored), found=list(matches))
    return judged(rows, columns, plan), layout, has_typed_times


def _require_true_epochs(rows: DataFrame, name: str) -> None:
    """2026030109 is an epoch in 2034 only among others that mostly spell no date."""
    digits = f.unix_seconds("timestamp").cast("string")
    is_date = digits.rlike(SPELLS_A_DATE)
    late = rows.where(f.unix_micros("timestamp") >= _DOUBTFUL)
    share, example = late.agg(f.avg(is_date.cast("int")), f.min(f.when(is_date, digits))).head(1)[0]
    if share > 0.5:
        raise UserError(
            f"{name}: the timestamp '{example}' {DATE_OR_EPOCH}, as in "
            "`to_timestamp(string(hour), 'yyyyMMddHH') as timestamp`."
        )


def _last_written(files: DataFrame) -> int:
    written = f.unix_micros(f.max("_metadata.file_modification_time"))
    return files.select(written).collect()[0][0] or 0


def _days(rows: DataFrame) -> list[dict[str, Any]]:
    """The hash is a sum, so neither the order of the rows nor their files matter."""
    reason, null = f.col(REASON), f.lit(None).cast("bigint")
    instant = f.unix_micros("timestamp") if "timestamp" in rows.columns else null
    fault = f.when(~reason.isin(*INCOMPLETE), reason)
    # xxhash64 skips a NULL, so (1, NULL) and (NULL, 1) are told apart by saying which is.
    hashed = f.xxhash64(*rows.columns, *map(f.isnull, rows.columns))
    days = rows.groupBy(f.floor(instant / DAY_LENGTH).alias("day")).agg(
        f.count_if(reason.isNull()).alias("rows"),
        f.count(reason).alias("rejected"),
        f.count(fault).alias("unreadable"),
        f.min(fault).alias("fault"),
        f.min(f.when(fault.endswith(NOT_A_FLAG), fault)).alias("odd_flag"),
        f.min(f.when(reason.isNull(), instant)).alias("first"),
        f.max(f.when(reason.isNull(), instant)).alias("last"),
        f.sum(hashed.cast("decimal(20, 0)")).alias("hash"),
    )
    found = [row.asDict() for row in days.collect()]
    return sorted(found, key=lambda day: (day["day"] is None, day["day"]))


def _as_file(block: str, day: Mapping[str, Any], layout: Facts) -> ReadFile:
    if day.get("odd_flag"):
        raise UserError(f"{block}: {day['odd_flag']}. Mend the value, or make the metric a `mean`.")
    name = block
    if day.get("day") is not None:
        name += f" ({date(1970, 1, 1) + timedelta(day['day'])})"
    facts = replace(
        layout,
        rows=day.get("rows", 0),
        unreadable=day.get("unreadable", 0),
        incomplete=day.get("rejected", 0) - day.get("unreadable", 0),
        first_fault=(0, day["fault"]) if day.get("fault") else None,
        span=[day["first"], day["last"]] if day.get("first") is not None else [],
    )
    digest = fingerprint(repr((dict(day), layout.found)))
    return ReadFile(DataFile(Path(), name, 0, digest, digest), Piece(Path(), {}), 0, facts)


def _rejected(rows: DataFrame, source: str, name: str, files: list[ReadFile]) -> pd.DataFrame:
    if not any(file.facts.unreadable or file.facts.incomplete for file in files):
        return REJECTED_ROWS.empty()
    reasons = rows.select(REASON).dropna().orderBy(REASON).limit(MOST_REJECTED_ROWS).collect()
    listed = pd.DataFrame({"reason": [row[0] for row in reasons]})
    return REJECTED_ROWS.conform(listed.assign(source=source, file=name, line=None))
