"""Runs a `-- by user` model on DuckDB for a range of users at a time.

A slice's hash tables stay in the processor's cache, and their memory serves the next slice too.
The tables that such a model reads are sorted by user, so each slice scans only its own part.
"""

from concurrent.futures import ThreadPoolExecutor

import duckdb

from ab_pipeline.warehouse.models import Statement
from ab_pipeline.warehouse.quoting import identifier

ENTRIES_PER_SLICE = 128_000
"""Just over one of DuckDB's row groups: it copies a smaller insert a second time."""


def create_in_slices(
    connection: duckdb.DuckDBPyConnection, name: str, statement: Statement
) -> None:
    def fill(users: range) -> None:
        with connection.cursor() as cursor:
            select = _restricted(statement, users)
            cursor.execute(f"insert into {identifier(name)} {select}", statement.parameters)

    connection.execute(
        f"create or replace table {identifier(name)} as {statement.sql}\nwith no data",
        statement.parameters,
    )
    slices = _user_ranges(connection)
    [(threads,)] = connection.sql("select current_setting('threads')").fetchall()
    callers = max(1, min(threads, len(slices)))
    # DuckDB then keeps that many fewer threads of its own, so `limits.threads` holds.
    connection.execute(f"set external_threads = {callers}")
    with ThreadPoolExecutor(callers) as pool:
        list(pool.map(fill, slices))
    connection.execute("reset external_threads")


def _user_ranges(connection: duckdb.DuckDBPyConnection) -> list[range]:
    """They cover every key once, in whatever order the entries lie."""
    found = connection.sql(
        f"""select user_key from entries where rowid % {ENTRIES_PER_SLICE} = 0
        union select unnest([min(user_key), max(user_key) + 1]) from entries having count(*) > 0
        order by user_key"""
    )
    edges = [key for (key,) in found.fetchall()]
    return list(map(range, edges, edges[1:]))


def _restricted(statement: Statement, users: range) -> str:
    """The statement, with each table that it reads standing for some users' rows of it."""
    rows = f"user_key >= {users.start} and user_key < {users.stop}"
    tables = ", ".join(
        f"{table} as not materialized (select * from main.{table} where {rows})"
        for table in statement.by_user
    )
    return f"with {tables} select * from ({statement.sql}\n)"
