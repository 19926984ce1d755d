"""Runs a model on DuckDB in slices: of some days or, with a `-- by user:` line, of some users.

A slice's hash tables stay in the processor's cache, and their memory serves the next slice too.
The tables on that line are sorted by user, or are views of such tables, so each slice scans only
its own part of them. The first one sets the number of slices.
"""

from concurrent.futures import ThreadPoolExecutor

import duckdb

from ab_pipeline.warehouse.models import Statement
from ab_pipeline.warehouse.quoting import identifier

ROWS_PER_SLICE = 128_000
"""Just over one of DuckDB's row groups: it copies a smaller insert a second time."""


def create_in_slices(
    connection: duckdb.DuckDBPyConnection, name: str, statement: Statement
) -> None:
    def fill(share: Statement) -> None:
        with connection.cursor() as cursor:
            cursor.execute(f"insert into {identifier(name)} {share.sql}", share.parameters)

    connection.execute(
        f"create or replace table {identifier(name)} as {statement.sql}\nwith no data",
        statement.parameters,
    )
    [(threads,)] = connection.sql("select current_setting('threads')").fetchall()
    slices = statement.slices or [
        _restricted(statement, users)
        for users in _user_ranges(connection, statement.by_user[0], threads)
    ]
    callers = min(threads, len(slices))
    # DuckDB then keeps that many fewer threads of its own, so `limits.threads` holds.
    connection.execute(f"set external_threads = {callers}")
    with ThreadPoolExecutor(callers) as pool:
        list(pool.map(fill, slices))
    connection.execute("reset external_threads")


def _user_ranges(connection: duckdb.DuckDBPyConnection, table: str, threads: int) -> list[range]:
    """Keys are in the order of a hash, so ranges of one length hold about as many rows."""
    extent = f"select count(*), coalesce(max(user_key), 0) + 1 from {table}"
    [(rows, keys)] = connection.sql(extent).fetchall()
    count = max(1, rows // ROWS_PER_SLICE)
    if count > threads:
        count -= count % threads  # so that no thread idles through the last round
    return [range(keys * at // count, keys * (at + 1) // count) for at in range(count)]


def _restricted(statement: Statement, users: range) -> Statement:
    """The statement, with each of its sorted tables standing for some users' rows of it."""
    rows = f"user_key >= {users.start} and user_key < {users.stop}"
    tables = ", ".join(
        f"{table} as not materialized (select * from main.{table} where {rows})"
        for table in statement.by_user
    )
    return Statement(f"with {tables} select * from ({statement.sql}\n)", statement.parameters)
