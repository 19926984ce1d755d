"""Writes tables, with their comments, into a database file that is not yet published."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow as pa

from ab_pipeline.tables.schema import Table
from ab_pipeline.warehouse.quoting import identifier, literal

# Later formats open in no released client; earlier ones replay a stale write-ahead log.
STORAGE_VERSION = "v1.4.0"


@contextmanager
def database_file(connection: duckdb.DuckDBPyConnection, path: Path) -> Iterator["Writer"]:
    """The file is whole, with no write-ahead log, once the block ends."""
    connection.execute(
        f"attach {literal(str(path))} as published (storage_version '{STORAGE_VERSION}')"
    )
    yield Writer(connection)
    connection.execute("checkpoint published; detach published")


class Writer:
    """Each call has a connection of its own, so it can run in a thread beside other work."""

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection

    def write_frames(self, frames: Sequence[tuple[Table, pd.DataFrame]]) -> None:
        with self._connection.cursor() as cursor:
            cursor.begin()
            for table, frame in frames:
                rows = pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)
                cursor.register("frame", rows)
                _create(cursor, table, ["frame"])
            cursor.commit()

    def update_relation(self, table: Table, stale: Sequence[str]) -> None:
        """In a copy of the last results, replaces some experiments' rows with the engine's."""
        target, names = f"published.{identifier(table.name)}", ", ".join(map(literal, stale))
        with self._connection.cursor() as cursor:
            cursor.execute(
                f"delete from {target} where experiment in ({names});"
                f" insert into {target} select {_columns(table)} from {identifier(table.name)}"
            )

    def write_relation(
        self, table: Table, is_computed: bool, last: Path | None, carried: Sequence[str]
    ) -> None:
        """The engine's relation of that name, and some experiments' rows from the last results."""
        origins = [identifier(table.name)] * is_computed
        with self._connection.cursor() as cursor:
            if carried:
                cursor.execute(f"attach {literal(str(last))} as last (read_only)")
                names = ", ".join(map(literal, carried))
                origins.append(f"last.{identifier(table.name)} where experiment in ({names})")
            if not origins:
                cursor.register("frame", table.empty())
            _create(cursor, table, origins or ["frame"])
            cursor.execute("detach database if exists last")


def _columns(table: Table) -> str:
    types = {identifier(column.name): column.type for column in table.columns}
    return ", ".join(f"cast({name} as {kind}) as {name}" for name, kind in types.items())


def _create(cursor: duckdb.DuckDBPyConnection, table: Table, origins: Sequence[str]) -> None:
    target = f"published.{identifier(table.name)}"
    names = [identifier(column.name) for column in table.columns]
    selects = " union all ".join(f"select {_columns(table)} from {origin}" for origin in origins)
    comments = (
        f"comment on column {target}.{name} is {literal(column.comment)}"
        for name, column in zip(names, table.columns, strict=True)
    )
    cursor.execute(
        f"create or replace table {target} as {selects};"
        f" comment on table {target} is {literal(table.comment)}; {'; '.join(comments)}"
    )
