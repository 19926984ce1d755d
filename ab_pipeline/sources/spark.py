"""Blocks that only Spark can read: a catalog's table, or Parquet at an address.

They pass through the same staging model, in Spark's dialect. No digest of their bytes can be had.
So the staged rows are copied once, which also shields the run from a table that is being written
to, and each UTC day of the copy stands for a file, with a hash of its rows for a digest.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, timedelta
from typing import Any
from uuid import uuid4

import pandas as pd
import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame, SparkSession, types
from pyspark.sql import functions as f
from pyspark.sql.pandas.types import to_arrow_type

from ab_pipeline.config.project import Config
from ab_pipeline.config.sources import Source, SourceName
from ab_pipeline.errors import UserError
from ab_pipeline.files import fingerprint
from ab_pipeline.sources.blocks import ReadBlock, ReadFile
from ab_pipeline.sources.checks import check_currencies
from ab_pipeline.sources.columns import Field, named_like, spelt_like
from ab_pipeline.sources.formats.nested import TYPED_VALUES
from ab_pipeline.sources.formats.tables import FAULT, FILE, LINE
from ab_pipeline.sources.origins import Part
from ab_pipeline.sources.origins.parts import partition_of
from ab_pipeline.sources.plan import Plan, plan_for
from ab_pipeline.sources.staging import REASON, FileFacts, Stager, stored_type
from ab_pipeline.sources.views import staged_columns
from ab_pipeline.tables.files import REJECTED_ROWS
from ab_pipeline.tables.internal import DAY_LENGTH
from ab_pipeline.warehouse.models import Statement
from ab_pipeline.warehouse.spark.dialect import quoted, translate
from ab_pipeline.warehouse.spark.session import failures_explained
from ab_pipeline.warehouse.spark.workspace import Workspace

MOST_REJECTED_ROWS = 1_000
"""How many of a block's rejected rows are listed. All are counted."""
_INLINING_RULES = (
    "spark.sql.constraintPropagation.enabled",
    "spark.sql.optimizer.dynamicPartitionPruning.enabled",
    "spark.sql.optimizer.runtime.bloomFilter.enabled",
)
_NO_DAY = -(10**6)
_LOGS = {"_delta_log/*.json": "Delta", ".hoodie/*": "Hudi", "metadata/*.metadata.json": "Iceberg"}

_Cells = dict[str, tuple[Column, types.DataType]]


class _SparkStager(Stager):
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace

    def select(self, sql: str) -> DataFrame:
        return self.workspace.session.sql(translate(Statement(sql, {})).sql)

    def fetch(self, sql: str) -> list[tuple[Any, ...]]:
        return [tuple(row) for row in self.select(sql).collect()]

    def types(self, relation: str) -> dict[str, str]:
        return dict(self.workspace.session.table(relation).dtypes)

    def all_plain(self, relation: str, cells: Any) -> set[Any]:
        return set()  # Finding out would take another scan.

    def has_rare_times(self, relation: str, cell: str, stored: str) -> bool:
        return True

    def send(self, name: str, table: pa.Table) -> None:
        f.broadcast(self.workspace.sent(table)).createOrReplaceTempView(name)


def load_on_spark(
    engine: Any, config: Config, source: SourceName, fields: Mapping[str, Field], relation: str
) -> tuple[list[ReadBlock], list[pd.DataFrame]]:
    """Makes the source a relation on Spark. Gives its remote blocks, and their rejected rows."""
    blocks, rows, rejected = [], [], []
    for block in (block for block in getattr(config.sources, source) if block.is_remote):
        name, stager = block.table or ", ".join(block.path), _SparkStager(engine.workspace)
        plan = plan_for(config, source, block.model_copy(update={"query": None}), fields)
        fix = f"Check {name}{', and `query`' * bool(block.query)}."
        with failures_explained(f"sources.{source}", fix), _planned_in_layers(engine.workspace):
            staged, read = _staged(stager, block, plan, name)
            # Rows with no readable time share a day, which is no file of another layout. A limit
            # that is set, even to its default, is the only one that applies.
            read.check(config, block.model_copy(update={"max_rejected": block.max_rejected}))
            check_currencies(plan, read.named)
            columns = staged_columns(plan, read.files)
            values = ", ".join(f"{sql} as {alias}" for alias, sql in columns.items())
            rows.append(stager.select(f"select {values} from {staged} where {REASON} is null"))
            reasons = f"""select {REASON} from {staged} where {REASON} is not null
                order by 1 limit {MOST_REJECTED_ROWS}"""
            if any(facts.rejected for _, facts in read.named):
                listed = pd.DataFrame(stager.fetch(reasons), columns=["reason"])
                rejected.append(
                    REJECTED_ROWS.conform(listed.assign(source=source, file=name, line=None))
                )
        blocks.append(read)
    engine.add_source(relation, rows)
    return blocks, rejected


@contextmanager
def _planned_in_layers(workspace: Workspace) -> Iterator[None]:
    """These rules write the model's layers out as one expression, which takes them hours."""
    settings = workspace.session.conf
    before = {name: settings.get(name) for name in _INLINING_RULES}
    for name in before:
        settings.set(name, "false")
    try:
        yield
    finally:
        for name, value in before.items():
            settings.set(name, value or "true")


def _staged(stager: _SparkStager, block: Source, plan: Plan, name: str) -> tuple[str, ReadBlock]:
    """The name of a view of the staged rows, and their days."""
    session = stager.workspace.session
    rows, written = _opened(session, block)
    if block.query:
        rows.createOrReplaceTempView("source")
        rows = session.sql(f"select * from (\n{block.query.strip().rstrip(';')}\n)")
    stored = _leaves(rows.schema, ())
    for wanted in plan.request.needed:
        stored |= {} if named_like(wanted, stored) else _property(wanted, stored)
    matches = {alias: found[0] for alias, found in plan.match(stored, name, False).items()}
    for needs in (plan, replace(plan, source="users")):
        needs.require_columns(name, matches, list(stored))

    cells = {a: (f"raw_{n}", _stored_type(stored[matches[a]][1])) for n, a in enumerate(matches)}
    raw = []
    for alias, (label, kind) in cells.items():
        cell = stored[matches[alias]][0]
        # A table's column may compare without regard to case.
        raw.append((f.collate(cell, "UTF8_BINARY") if kind == "text" else cell).alias(label))
    kept = {FILE: f.lit(0), LINE: f.lit(0), FAULT: f.lit(None).cast("string")}
    rows.select(*raw).withColumns(kept).createOrReplaceTempView("raw_rows")
    staged = stager.select(stager.staged("raw_rows", cells, plan))
    day = (
        f.floor(f.unix_micros("timestamp") / DAY_LENGTH) if "timestamp" in matches else f.lit(None)
    )
    staged = staged.withColumn(FILE, f.coalesce(day, f.lit(_NO_DAY)))
    view = f"{plan.source}_{uuid4().hex}"
    (staged := stager.workspace.stored(view, staged)).createOrReplaceTempView(view)

    facts: dict[int, FileFacts] = defaultdict(
        lambda: FileFacts("parquet", list(stored), found=list(matches))
    )
    stager.count(view, plan, facts)
    # A sum, so that neither the rows' order nor their files matter. xxhash64 skips a NULL, so
    # (1, NULL) and (NULL, 1) are told apart by saying which is.
    hashed = f.xxhash64(*staged.columns, *map(f.isnull, staged.columns)).cast("decimal(20, 0)")
    hashes = {row[0]: row[1] for row in staged.groupBy(FILE).agg(f.sum(hashed)).collect()}
    files = []
    for number in sorted(hashes or [_NO_DAY], key=lambda number: (number == _NO_DAY, number)):
        label = name if number == _NO_DAY else f"{name} ({date(1970, 1, 1) + timedelta(number)})"
        digest = fingerprint(repr((number, facts[number].rows, hashes.get(number), list(matches))))
        key = fingerprint(plan.source, repr(block), digest)
        files.append(
            ReadFile(Part(label, digest, written), digest, key, facts[number], index=number)
        )
    return view, ReadBlock(plan, files)


def _opened(session: SparkSession, block: Source) -> tuple[DataFrame, int]:
    """The rows, and when the newest file was written."""
    if block.table:
        # In full, so that a table named `events` is not taken for the run's view of that name.
        schema = "" if "." in block.table else f"{quoted(session.catalog.currentDatabase())}."
        return session.table(schema + block.table), 0
    for path in block.path:
        _refuse_logs(session, path)
    # Without the merge, a column that only later files have would be missed.
    rows = session.read.parquet(*block.path, mergeSchema=True, recursiveFileLookup=True)
    written = rows.select(f.unix_micros(f.max("_metadata.file_modification_time"))).collect()[0][0]
    # Spark reads either all the folders below a path, or those named `column=value` as columns.
    for column in dict.fromkeys(
        name for file in rows.inputFiles() for name, _ in partition_of(file)
    ):
        if not spelt_like(column, rows.columns):
            value = f.regexp_extract("_metadata.file_path", f"/{re.escape(column)}=([^/]*)/", 1)
            value = f.url_decode(f.url_decode(f.regexp_replace(value, r"\+", "%252B")))
            rows = rows.withColumn(column, f.nullif(value, f.lit("__HIVE_DEFAULT_PARTITION__")))
    return rows, written or 0


def _refuse_logs(session: SparkSession, path: str) -> None:
    """A table's folder keeps deleted and rewritten rows as well, which only its log tells apart."""
    folder = re.sub(r"/[^/]*[*?\[{=].*", "", path).rstrip("/")
    for log, kind in _LOGS.items():
        try:
            found = session.read.format("binaryFile").load(f"{folder}/{log}").inputFiles()
        except AnalysisException:
            continue
        if found:
            raise UserError(
                f"{folder}: this is a {kind} table, whose folder keeps deleted and rewritten rows"
                " as well. Name it with `table`, so that Spark reads it as its log says."
            )


def _leaves(schema: types.StructType, parents: tuple[str, ...]) -> _Cells:
    """Each column by its name. A struct's field is named by its path: `cart.total`."""
    found: _Cells = {}
    for field in schema.fields:
        path = (*parents, field.name)
        if isinstance(field.dataType, types.StructType):
            found |= _leaves(field.dataType, path)
        else:
            found[".".join(path)] = f.col(".".join(map(quoted, path))), field.dataType
    return found


def _property(name: str, stored: _Cells) -> _Cells:
    """`tags.plan`, in a map, a list of keys and values, or JSON text."""
    for column, (cell, kind) in stored.items():
        if name.startswith(f"{column}."):
            inner = name.removeprefix(f"{column}.")
            if isinstance(kind, types.ArrayType):
                pair = f.to_json(f.get(f.filter(cell, lambda pair: pair["key"] == inner), 0))  # noqa: B023
                typed = f.coalesce(*(f.get_json_object(pair, f"$.value.{v}") for v in TYPED_VALUES))
                plain = f.get_json_object(pair, "$.value")
                value = f.coalesce(typed, f.when(~plain.startswith("{"), plain))
                return {name: (value, types.StringType())}
            text = f.to_json(cell) if isinstance(kind, types.MapType) else cell.cast("string")
            path = "$" + "".join(f"['{step}']" for step in inner.split("."))
            return {name: (f.get_json_object(text, path), types.StringType())}
    return {}


def _stored_type(kind: types.DataType) -> str:
    if not isinstance(kind, types.AtomicType):
        return "other"
    return stored_type(to_arrow_type(kind, timezone="UTC"))
