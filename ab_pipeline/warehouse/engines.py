"""What the steps ask of an engine, and which engine a project gets."""

from collections.abc import Collection
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

import duckdb
import pandas as pd

from ab_pipeline.config.project import Config
from ab_pipeline.errors import UserError
from ab_pipeline.tables.schema import Table
from ab_pipeline.warehouse.database import Database
from ab_pipeline.warehouse.engine import DuckDBEngine
from ab_pipeline.warehouse.models import Statement


class Engine(Protocol):
    connection: duckdb.DuckDBPyConnection
    """To the local DuckDB, which holds the working database on either engine."""
    sample_per_fitted_user: int | None
    """How many users BART may fetch for each that it learns from. None for all."""

    def create(self, name: str, statement: Statement, *, is_view: bool) -> None: ...
    def drop(self, name: str) -> None: ...
    def put(self, name: str, frame: pd.DataFrame) -> None: ...
    def fetch(self, statement: Statement) -> pd.DataFrame: ...
    def read(self, name: str, limit: int | None = None) -> pd.DataFrame: ...
    def count(self, name: str) -> int: ...
    def close(self) -> None: ...

    def keep(
        self, database: Database, table: Table, relation: str | None, carried: Collection[str]
    ) -> None:
        """Stores a table too large for Python: a relation, and its old rows of some experiments."""

    def keep_where(
        self, database: Database, name: str, relation: str, key: str, carried: Collection[int]
    ) -> None:
        """Stores a relation as it is, with the old rows whose `key` is carried."""

    def restore(self, database: Database, name: str) -> bool:
        """Makes a kept table the relation of its name. False if there is none."""

    def publish(self, database: Database, table: Table, version: str) -> None:
        """Hands a kept table to its readers, unless it goes with the published file."""


def open_engine(config: Config, work: Path) -> Engine:
    """Totals alone need no Spark."""
    if config.engine == "spark" and not find_spec("pyspark"):
        raise UserError(
            "`spark` needs the spark extra.",
            "Run `pip install 'ab-pipeline[spark]'`, or remove `engine`.",
            key="engine",
        )
    if config.engine == "duckdb" or not config.sources.assignments:
        return DuckDBEngine(work / "spill", config.limits)
    from ab_pipeline.warehouse.spark.engine import SparkEngine

    return SparkEngine(config, work)
