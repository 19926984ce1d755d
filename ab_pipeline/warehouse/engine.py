"""The private DuckDB database that one run works in."""

from pathlib import Path

import duckdb
import pandas as pd

from ab_pipeline.warehouse.models import Statement
from ab_pipeline.warehouse.quoting import identifier


def connect(spill: Path) -> duckdb.DuckDBPyConnection:
    """An in-memory database that downloads nothing, and that the machine's settings cannot sway."""
    connection = duckdb.connect(
        config={"temp_directory": str(spill), "autoinstall_known_extensions": False}
    )
    connection.execute("set global timezone = 'UTC'; set enable_progress_bar = false")
    return connection


class DuckDBEngine:
    def __init__(self, spill: Path) -> None:
        self.connection = connect(spill)

    def create(self, name: str, statement: Statement, *, is_view: bool) -> None:
        kind = "view" if is_view else "table"
        self.connection.execute(
            f"create or replace {kind} {identifier(name)} as {statement.sql}", statement.parameters
        )

    def put(self, name: str, frame: pd.DataFrame) -> None:
        self.connection.register("frame", frame)
        self.create(name, Statement("select * from frame", {}), is_view=False)
        self.connection.unregister("frame")

    def fetch(self, statement: Statement) -> pd.DataFrame:
        return self.connection.execute(statement.sql, statement.parameters).df()

    def read(self, name: str, limit: int | None = None) -> pd.DataFrame:
        tail = "" if limit is None else f" limit {limit}"
        return self.fetch(Statement(f"select * from {identifier(name)}{tail}", {}))

    def count(self, name: str) -> int:
        return int(self.fetch(Statement(f"select count(*) from {identifier(name)}", {})).iloc[0, 0])

    def close(self) -> None:
        self.connection.close()
