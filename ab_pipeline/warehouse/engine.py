"""The SQL models on DuckDB. Their scratch tables are in memory, and spill to disk."""

import errno
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pandas as pd

from ab_pipeline.config.operations import Limits
from ab_pipeline.errors import UserError
from ab_pipeline.tables.schema import Table
from ab_pipeline.warehouse.database import Database
from ab_pipeline.warehouse.models import Statement
from ab_pipeline.warehouse.quoting import identifier
from ab_pipeline.warehouse.slices import create_in_slices

_SIGNS_OF_A_FULL_DISK = (
    *map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)),
    "max_temp_directory_size",
)


def connect(spill: Path) -> duckdb.DuckDBPyConnection:
    """An in-memory database that downloads nothing, and that the machine's settings cannot sway."""
    connection = duckdb.connect(
        config={"temp_directory": str(spill), "autoinstall_known_extensions": False}
    )
    connection.execute("set global timezone = 'UTC'; set enable_progress_bar = false")
    return connection


@contextmanager
def shortages_explained(folder: Path) -> Iterator[None]:
    """A full disk or too little memory is for the user to mend, so it gets a message."""
    try:
        yield
    except (OSError, duckdb.Error) as error:
        if any(sign in str(error) for sign in _SIGNS_OF_A_FULL_DISK):
            raise UserError(
                f"{folder}: the disk is full. The last results stay as they are. Free some space,"
                " and run again.",
                is_shareable=True,
            ) from error
        if isinstance(error, duckdb.OutOfMemoryException):
            raise UserError(
                "the run needs more memory than it may use, even with spilling to"
                " disk. Raise `limits.memory`, or lower `limits.threads`.",
                key="limits",
                is_shareable=True,
            ) from error
        raise


class DuckDBEngine:
    sample_per_fitted_user: int | None = None

    def __init__(self, spill: Path, limits: Limits | None = None) -> None:
        self.connection = connect(spill)
        # At each checkpoint DuckDB would compress the scratch tables, which are soon dropped.
        self.connection.execute("set checkpoint_threshold = '1TB'")
        self._views: set[str] = set()
        if limits and limits.memory:
            self.connection.execute(f"set memory_limit = '{limits.memory}B'")
        if limits and limits.threads:
            self.connection.execute(f"set threads = {limits.threads}")

    def create(self, name: str, statement: Statement, *, is_view: bool) -> None:
        if statement.by_user or len(statement.slices) > 1:
            create_in_slices(self.connection, name, statement)
            return
        kind = "view" if is_view else "table"
        if is_view:
            self._views.add(name)
            # A view takes no parameters.
            statement = Statement(statement.readable(), {})
        self.connection.execute(
            f"create or replace {kind} {identifier(name)} as {statement.sql}", statement.parameters
        )

    def drop(self, name: str) -> None:
        kind = "view" if name in self._views else "table"
        self.connection.execute(f"drop {kind} {identifier(name)}")
        self._views.discard(name)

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

    def keep(
        self, database: Database, table: Table, relation: str | None, carried: Collection[str]
    ) -> None:
        database.replace_rows(table, relation, carried)

    def keep_where(
        self, database: Database, name: str, relation: str, key: str, carried: Collection[int]
    ) -> None:
        database.replace_where(name, relation, key, carried)

    def restore(self, database: Database, name: str) -> bool:
        if catalog := database.catalog_of(name):
            self.create(name, Statement(f"from {catalog}.{identifier(name)}", {}), is_view=True)
        return bool(catalog)

    def publish(self, database: Database, table: Table, version: str) -> None:
        """It is in the file of results."""

    def close(self) -> None:
        self.connection.close()
