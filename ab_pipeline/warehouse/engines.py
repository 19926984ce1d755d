"""What a build asks of an engine, and which engine a project gets."""

from collections.abc import Collection
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

import duckdb
import pandas as pd

from ab_pipeline.config.project import Config
from ab_pipeline.errors import UserError
from ab_pipeline.tables.schema import Table
from ab_pipeline.warehouse.engine import DuckDBEngine
from ab_pipeline.warehouse.models import Statement


class UserStore(Protocol):
    """A place for `user_metrics` other than the published file."""

    def fingerprints(self) -> set[str]:
        """Those of the experiments whose rows it holds."""

    def replace(
        self, table: Table, is_computed: bool, carried: Collection[str], fingerprints: set[str]
    ) -> None:
        """With the engine's relation of that name, and its own rows of some experiments."""


class Engine(Protocol):
    connection: duckdb.DuckDBPyConnection
    """Writes the published file."""
    sample_per_fitted_user: int | None
    """How many users BART may fetch for each that it learns from. None for all."""

    @property
    def user_store(self) -> UserStore | None: ...

    def create(self, name: str, statement: Statement, *, is_view: bool) -> None: ...
    def drop(self, name: str) -> None: ...
    def put(self, name: str, frame: pd.DataFrame) -> None: ...
    def fetch(self, statement: Statement) -> pd.DataFrame: ...
    def read(self, name: str, limit: int | None = None) -> pd.DataFrame: ...
    def count(self, name: str) -> int: ...
    def close(self) -> None: ...


def open_engine(config: Config, work: Path) -> Engine:
    if config.engine == "duckdb":
        return DuckDBEngine(work / "spill", config.limits)
    if not find_spec("pyspark"):
        raise UserError(
            "`spark` needs the spark extra. Run"
            " `pip install 'ab-pipeline[spark]'`, or remove `engine`.",
            key="engine",
        )
    from ab_pipeline.warehouse.spark.engine import SparkEngine

    return SparkEngine(config, work)
