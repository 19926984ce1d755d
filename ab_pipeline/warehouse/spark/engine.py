"""The SQL models on Spark. A local DuckDB still reads local files, and writes the results."""

from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import replace
from functools import cached_property, reduce
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame, functions

from ab_pipeline.config.project import Config
from ab_pipeline.config.sources import SourceName
from ab_pipeline.errors import UserError
from ab_pipeline.warehouse.engine import DuckDBEngine
from ab_pipeline.warehouse.models import Statement
from ab_pipeline.warehouse.reading import Field, LoadedSource
from ab_pipeline.warehouse.spark.dialect import quoted, translate, translate_model
from ab_pipeline.warehouse.spark.loading import load_block
from ab_pipeline.warehouse.spark.session import failures_explained, open_session
from ab_pipeline.warehouse.spark.user_metrics import UserMetrics
from ab_pipeline.warehouse.spark.workspace import Workspace, spark_folder


class SparkEngine:
    sample_per_fitted_user: int | None = 5

    def __init__(self, config: Config, work: Path) -> None:
        self._config, self._work = config, work
        self._local = DuckDBEngine(work / "spill", config.limits)
        self.connection = self._local.connection
        self._cleanup = ExitStack()
        self._also_local: set[str] = set()
        self._orders: dict[str, str] = {}

    @property
    def user_store(self) -> UserMetrics | None:
        has_users = bool(self._config.sources.assignments)
        return UserMetrics(self._workspace, spark_folder(self._config)) if has_users else None

    def load(
        self,
        config: Config,
        source: SourceName,
        fields: Mapping[str, Field],
        cache: Path,
        emptied: Collection[str],
    ) -> LoadedSource:
        loaded = self._local.load(config.with_local_sources(), source, fields, cache, emptied)
        blocks = [
            load_block(self._workspace, config, source, block, fields)
            for block in getattr(config.sources, source)
            if block.is_remote
        ]
        if not blocks:
            self._also_local.add(source)
        if source != "summaries" and config.sources.assignments:
            with self._explained(source):
                parts = [self._workspace.brought_over(source, self._local)]
                parts += [block.rows for block in blocks]
                reduce(lambda a, b: a.unionByName(b), parts).createOrReplaceTempView(source)
        return reduce(_together, (block.loaded for block in blocks), loaded)

    def create(self, name: str, statement: Statement, *, is_view: bool) -> None:
        model = translate_model(name, statement)
        with self._explained(name):
            rows = self._select(model.rows)
            (rows if is_view else self._workspace.stored(name, rows)).createOrReplaceTempView(name)
        self._orders[name] = model.order

    def drop(self, name: str) -> None:
        """Its files go when the run ends."""
        with self._explained(name):
            self._workspace.session.catalog.dropTempView(name)

    def put(self, name: str, frame: pd.DataFrame) -> None:
        self._local.put(name, frame)
        self._also_local.add(name)
        table = self.connection.table(name).to_arrow_table()
        with self._explained(name):
            functions.broadcast(self._workspace.sent(table)).createOrReplaceTempView(name)

    def fetch(self, statement: Statement) -> pd.DataFrame:
        return self._collect(translate(statement))

    def read(self, name: str, limit: int | None = None) -> pd.DataFrame:
        if name in self._also_local:
            return self._local.read(name, limit)
        tail = self._orders.get(name, "") if limit is None else f"limit {limit}"
        return self._collect(Statement(f"select * from {quoted(name)} {tail}", {}))

    def count(self, name: str) -> int:
        with self._explained(name):
            return self._workspace.session.table(name).count()

    def close(self) -> None:
        # Spark may be what failed, and the next run clears what this one leaves.
        with suppress(UserError), failures_explained("spark"):
            self._cleanup.close()
        self._local.close()

    @cached_property
    def _workspace(self) -> Workspace:
        """A project of totals alone never asks for it, and so starts no Spark."""
        with failures_explained("spark"):
            session = self._cleanup.enter_context(open_session(self._config, self._work))
        workspace = Workspace(session, self._config, self._work)
        self._cleanup.callback(workspace.clear)
        return workspace

    def _explained(self, table: str) -> AbstractContextManager[None]:
        return failures_explained(f"spark, while making {table}")

    def _select(self, statement: Statement) -> DataFrame:
        return self._workspace.session.sql(statement.sql, statement.parameters or None)

    def _collect(self, statement: Statement) -> pd.DataFrame:
        """By way of DuckDB, so that each column has the pandas type that it has there."""
        with failures_explained("spark"):
            table = self._select(statement).toArrow()
        kinds = (pa.timestamp("us") if pa.types.is_timestamp(t) else t for t in table.schema.types)
        plain = table.cast(pa.schema(zip(table.schema.names, kinds, strict=True)))
        return self.connection.from_arrow(plain).df()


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
