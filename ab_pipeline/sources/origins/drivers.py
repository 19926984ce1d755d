"""What differs from one database to the next: how to connect, quote, and tell what changed."""

import os
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import xxhash

from ab_pipeline.config.secrets import with_password_escaped
from ab_pipeline.sources.origins.parts import import_extra
from ab_pipeline.sources.origins.stores import split_scheme

_BATCH_ROWS = 100_000


class Driver:
    """Any database with an ADBC driver. It is only ever sent selects, and nothing is committed."""

    quote = '"'
    tables = """select table_schema || '.' || table_name from information_schema.tables
        where lower(table_schema) not in ('information_schema', 'pg_catalog') order by 1"""

    def __init__(self, address: str) -> None:
        self.address = address

    def connect(self) -> Any:
        scheme = split_scheme(self.address)[0]
        manager = import_extra("adbc_driver_manager.dbapi", "adbc", f"{scheme}://")
        return manager.connect(with_password_escaped(self.address))

    @contextmanager
    def cursor(self) -> Iterator[Any]:
        with closing(self.connect()) as connection, closing(connection.cursor()) as cursor:
            yield cursor

    def batches(self, cursor: Any, select: str) -> pa.RecordBatchReader:
        cursor.execute(select)
        return cursor.fetch_record_batch()

    def quoted(self, name: str) -> str:
        return self.quote + name.replace(self.quote, 2 * self.quote) + self.quote

    def folded(self, name: str) -> str:
        """What a name with no quotes stands for."""
        return name

    def table(self, name: str) -> str:
        parts = re.findall(r'"((?:[^"]|"")+)"|([^."]+)', name.replace("`", ""))
        names = (exact.replace('""', '"') or self.folded(plain) for exact, plain in parts)
        return ".".join(map(self.quoted, names))

    def value(self, column: pa.Field) -> str:
        return self.quoted(column.name)

    def day(self, column: pa.Field) -> str | None:
        """A date, its start, its text or its number since 1970. In any zone: it only divides."""
        time = self.quoted(column.name)
        if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
            return f"cast({time} as date)"
        if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            return _day_of_epoch(time)
        if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
            return f"case when {time} like '____-__-__%' then substr({time}, 1, 10) end"
        return None

    def checksum(self, values: Sequence[str]) -> str | None:
        """An aggregate that changes with any cell, where that is cheap beside a fetch."""
        return None

    def to_group(self, relation: str) -> str:
        """The relation, in the form that is quickest to group by day."""
        return relation


class Backticks(Driver):
    quote = "`"


class BigQuery(Backticks):
    def connect(self) -> Any:
        project, _, dataset = split_scheme(self.address)[1].strip("/").partition("/")
        options = {"project_id": project, "dataset_id": dataset}
        return import_extra("adbc_driver_bigquery.dbapi", "bigquery", "BigQuery").connect(
            db_kwargs={f"adbc.bigquery.sql.{key}": value for key, value in options.items() if value}
        )


class Snowflake(Driver):
    def connect(self) -> Any:
        driver = import_extra("adbc_driver_snowflake.dbapi", "snowflake", "Snowflake")
        return driver.connect(split_scheme(with_password_escaped(self.address))[1])

    def folded(self, name: str) -> str:
        return name.upper()


class PostgreSQL(Driver):
    def connect(self) -> Any:
        url = "postgresql://" + split_scheme(with_password_escaped(self.address))[1]
        if "connect_timeout=" not in url and "PGCONNECT_TIMEOUT" not in os.environ:
            url += f"{'&' if '?' in url else '?'}connect_timeout=30"
        return import_extra("adbc_driver_postgresql.dbapi", "postgres", "PostgreSQL").connect(url)

    @contextmanager
    def cursor(self) -> Iterator[Any]:
        with super().cursor() as cursor:
            cursor.execute("set transaction read only")
            yield cursor

    def folded(self, name: str) -> str:
        return name.lower()

    def value(self, column: pa.Field) -> str:
        """The driver gives money in cents, and a uuid or a type that it does not know as bytes."""
        name, kind = self.quoted(column.name), (column.metadata or {}).get(b"POSTGRESQL:type")
        if kind == b"money":
            return f"{name}::numeric::text"
        is_foreign = isinstance(column.type, pa.BaseExtensionType) or kind in (b"time", b"interval")
        return f"{name}::text" if is_foreign else name

    def day(self, column: pa.Field) -> str | None:
        if pa.types.is_timestamp(column.type):  # Much quicker than a cast, which needs a calendar.
            return f"date_bin('1 day', {self.quoted(column.name)}, '1900-01-01 00:00Z')"
        return super().day(column)

    def to_group(self, relation: str) -> str:
        """The planner expects as many days as times, and so uses one core. A union hides them."""
        return f"(select * from {relation} union all select * from {relation} where false) as own"

    def checksum(self, values: Sequence[str]) -> str:
        # A record's hash is linear in its cells', so without the second hash two rows could
        # swap a value unseen.
        return f"sum(hashint8(hash_record_extended(row({', '.join(values)}), 0)))"


class DuckDB(Driver):
    def connect(self) -> Any:
        return duckdb.connect(
            self.address, read_only=True, config={"autoinstall_known_extensions": False}
        )

    @contextmanager
    def cursor(self) -> Iterator[Any]:
        with super().cursor() as cursor:
            cursor.execute("set timezone = 'UTC'; set enable_progress_bar = false")
            yield cursor

    def batches(self, cursor: Any, select: str) -> pa.RecordBatchReader:
        return cursor.sql(select).to_arrow_reader(_BATCH_ROWS)

    def value(self, column: pa.Field) -> str:
        name = self.quoted(column.name)
        return f"{name}::varchar" if pa.types.is_dictionary(column.type) else name

    def checksum(self, values: Sequence[str]) -> str:
        return f"sum(hash({', '.join(values)}))::varchar"


class SQLite(Driver):
    """A column can hold any type in any row, so all are read as text, like a CSV file's."""

    tables = """select name from sqlite_master
        where type in ('table', 'view') and name not like 'sqlite%' order by 1"""

    def connect(self) -> Any:
        connection = sqlite3.connect(f"{Path(self.address).as_uri()}?mode=ro", uri=True)
        connection.create_function("row_hash", 1, xxhash.xxh32_intdigest, deterministic=True)
        return connection

    def batches(self, cursor: Any, select: str) -> pa.RecordBatchReader:
        cursor.execute(select)
        schema = pa.schema([(column[0], pa.string()) for column in cursor.description])

        def as_text(rows: list[tuple[object, ...]]) -> pa.RecordBatch:
            columns = zip(*rows, strict=True)
            return pa.record_batch(
                [[c if c is None else str(c) for c in x] for x in columns], schema
            )

        chunks = iter(lambda: cursor.fetchmany(_BATCH_ROWS), [])
        return pa.RecordBatchReader.from_batches(schema, map(as_text, chunks))

    def day(self, column: pa.Field) -> str:
        time = self.quoted(column.name)
        of_epoch = f"date({_day_of_epoch(time)} * 86400, 'unixepoch')"
        return f"coalesce({super().day(column)}, {of_epoch})"

    def checksum(self, values: Sequence[str]) -> str:
        row = " || ',' || ".join(f"quote({value})" for value in values)
        return f"sum(row_hash(cast({row} as blob)))"


DRIVERS: dict[str, type[Driver]] = {
    "postgresql": PostgreSQL,
    "postgres": PostgreSQL,
    "snowflake": Snowflake,
    "bigquery": BigQuery,
    "databricks": Backticks,
    "mysql": Backticks,
}


def driver_for(folder: Path, address: str) -> Driver | None:
    """A URL's scheme says which database it is, and a file's first bytes do."""
    scheme, rest = split_scheme(address)
    scheme = scheme.partition("+")[0]
    if scheme not in ("", "duckdb", "sqlite"):
        return DRIVERS.get(scheme, Driver)(address)
    path = folder.absolute() / Path(rest.removeprefix("/") if scheme else rest).expanduser()
    with path.open("rb") as file:
        start = file.read(15)
    if start == b"SQLite format 3":
        return SQLite(str(path))
    return DuckDB(str(path)) if start[8:12] == b"DUCK" else None


def _day_of_epoch(time: str) -> str:
    """From 1989 to 2128, in seconds or in milli-, micro- or nanoseconds."""
    cases = (
        f"when {time} between {6 * 10**8 * unit} and {5 * 10**9 * unit}"
        f" then cast(floor({time} / {86_400 * unit}) as bigint)"
        for unit in (1, 10**3, 10**6, 10**9)
    )
    return f"case {' '.join(cases)} end"
