"""The SQL models on Spark. A local DuckDB still reads local files, and writes the results."""

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from functools import cached_property, reduce
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame, functions

from ab_pipeline.config.project import Config
from ab_pipeline.errors import UserError
from ab_pipeline.tables.schema import Table
from ab_pipeline.warehouse.database import Database
from ab_pipeline.warehouse.engine import DuckDBEngine
from ab_pipeline.warehouse.models import Statement
from ab_pipeline.warehouse.spark.dialect import quoted, translate, translate_model
from ab_pipeline.warehouse.spark.kept import KeptTables
from ab_pipeline.warehouse.spark.session import failures_explained, open_session
from ab_pipeline.warehouse.spark.workspace import Workspace, spark_folder


class SparkEngine:
    sample_per_fitted_user: int | None = 5

    def __init__(self, config: Config, work: Path) -> None:
        self._config, self._work = config, work
        self.local = DuckDBEngine(work / "spill", config.limits)
        self.connection = self.local.connection
        self._cleanup = ExitStack()
        self._also_local = {"summaries"}
        self._orders: dict[str, str] = {}

    def add_source(self, name: str, remote: Sequence[DataFrame]) -> None:
        """Makes the local view of that name, with some rows that only Spark reads, a relation."""
        if not remote:
            self._also_local.add(name)
        with self._explained(name):
            parts = [self.workspace.brought_over(name, self.local), *remote]
            reduce(lambda a, b: a.unionByName(b), parts).createOrReplaceTempView(name)

    def create(self, name: str, statement: Statement, *, is_view: bool) -> None:
        model = translate_model(name, statement)
        with self._explained(name):
            rows = self._select(model.rows)
            (rows if is_view else self.workspace.stored(name, rows)).createOrReplaceTempView(name)
        self._orders[name] = model.order

    def drop(self, name: str) -> None:
        """Its files go when the run ends."""
        self._also_local.discard(name)
        self._orders.pop(name, None)
        with self._explained(name):
            self.workspace.session.catalog.dropTempView(name)

    def put(self, name: str, frame: pd.DataFrame) -> None:
        self.local.put(name, frame)
        self._also_local.add(name)
        table = self.connection.table(name).to_arrow_table()
        with self._explained(name):
            functions.broadcast(self.workspace.sent(table)).createOrReplaceTempView(name)

    def fetch(self, statement: Statement) -> pd.DataFrame:
        return self._collect(translate(statement))

    def read(self, name: str, limit: int | None = None) -> pd.DataFrame:
        if name in self._also_local:
            return self.local.read(name, limit)
        tail = self._orders.get(name, "") if limit is None else f"limit {limit}"
        return self._collect(Statement(f"select * from {quoted(name)} {tail}", {}))

    def count(self, name: str) -> int:
        with self._explained(name):
            return self.workspace.session.table(name).count()

    def keep(
        self, database: Database, table: Table, relation: str | None, carried: Collection[str]
    ) -> None:
        with self._explained(table.name):
            KeptTables(self.workspace, database).replace_rows(table, relation, carried)

    def keep_where(
        self, database: Database, name: str, relation: str, key: str, carried: Collection[int]
    ) -> None:
        with self._explained(name):
            KeptTables(self.workspace, database).replace_where(name, relation, key, carried)

    def restore(self, database: Database, name: str) -> bool:
        with self._explained(name):
            if (rows := KeptTables(self.workspace, database).rows(name)) is not None:
                rows.createOrReplaceTempView(name)
        return rows is not None

    def publish(self, database: Database, table: Table, version: str) -> None:
        with failures_explained("spark.folder"):
            KeptTables(self.workspace, database).publish(table, spark_folder(self._config), version)

    def close(self) -> None:
        # Spark may be what failed, and the next run clears what this one leaves.
        with suppress(UserError), failures_explained("spark"):
            self._cleanup.close()
        self.local.close()

    @cached_property
    def workspace(self) -> Workspace:
        """A step in Python never asks for it, and so starts no Spark."""
        with failures_explained("spark"):
            session = self._cleanup.enter_context(open_session(self._config, self._work))
        workspace = Workspace(session, self._config, self._work)
        self._cleanup.callback(workspace.clear)
        return workspace

    def _explained(self, table: str) -> AbstractContextManager[None]:
        return failures_explained(f"spark, while making {table}")

    def _select(self, statement: Statement) -> DataFrame:
        return self.workspace.session.sql(statement.sql, statement.parameters or None)

    def _collect(self, statement: Statement) -> pd.DataFrame:
        """By way of DuckDB, so that each column has the pandas type that it has there."""
        with failures_explained("spark"):
            table = self._select(statement).toArrow()
        kinds = (pa.timestamp("us") if pa.types.is_timestamp(t) else t for t in table.schema.types)
        plain = table.cast(pa.schema(zip(table.schema.names, kinds, strict=True)))
        return self.connection.from_arrow(plain).df()
