"""The working database: two DuckDB files in `.ab`, which steps read and write in any process.

`results.duckdb` has the tables that are published, so that publishing is a copy of that file.
`work.duckdb` has the others. A seal with their hashes is written when they are closed. Files that
do not match their seal were damaged, or left by a killed run, and are begun anew.
"""

import shutil
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow as pa

from ab_pipeline.files import digest_of, fingerprint, written_whole
from ab_pipeline.tables.schema import Column, InternalTable, Table
from ab_pipeline.warehouse.quoting import identifier, literal
from ab_pipeline.warehouse.versions import log_of

# Later formats open in no released client; earlier ones replay a stale write-ahead log.
STORAGE_VERSION = "v1.4.0"
RESULTS, WORK = "results", "work"

Connection = duckdb.DuckDBPyConnection


class Database:
    def __init__(self, connection: Connection, folder: Path | None, release: str = "") -> None:
        """With no folder it is in memory. Files of another `release` are begun anew."""
        self._connection, self._folder, self._release = connection, folder, release
        self._writer = ThreadPoolExecutor(max_workers=1)
        self._writes: list[Future[None]] = []
        self.notes = self._unseal()
        """What was given to `close` the last time, or nothing."""
        # The seal shows what a power cut has spoilt, so there is no need to wait for the disk.
        connection.execute("set fsync_mode = 'none'")
        for catalog in (RESULTS, WORK):
            self._attach(catalog)
        listing = "select table_name, table_catalog from information_schema.tables"
        self._catalogs: dict[str, str] = dict(connection.sql(listing).fetchall())

    def path(self, catalog: str) -> Path:
        assert self._folder
        return self._folder / f"{catalog}.duckdb"

    def close(self, notes: str) -> None:
        # After a failed write there is no seal, and that failure is the one to report.
        with suppress(duckdb.Error, OSError):
            self._writer.shutdown()
            self.wait()
            if self._folder:
                self._detach(RESULTS)
                self._detach(WORK)
                (self._folder / "seal").write_text(f"{self._seal_of(notes)}\n{notes}", "utf-8")

    def catalog_of(self, name: str) -> str | None:
        """None if there is no such table."""
        return self._catalogs.get(name)

    def read(self, name: str) -> pd.DataFrame | None:
        if not (catalog := self.catalog_of(name)):
            return None
        self.wait()
        return read_table(self._connection, f"{catalog}.{identifier(name)}")

    def write(self, table: Table, frame: pd.DataFrame) -> None:
        """On another core, while the step goes on."""
        rows = frame.copy(deep=False)
        self._in_background(lambda cursor: write_table(cursor, _place(table), table, rows))
        self._catalogs[table.name] = _catalog(table)

    def wait(self) -> None:
        """Until all is written. Once a write has failed, this fails, and there is no seal."""
        for write in self._writes:
            write.result()

    def create_view(self, name: str, select: str) -> None:
        self._connection.execute(f"create or replace view {WORK}.{identifier(name)} as {select}")
        self._catalogs[name] = WORK

    def replace_rows(self, table: Table, relation: str | None, carried: Collection[str]) -> None:
        """The table becomes its own rows of the `carried` experiments, and those of a relation.

        The relation is read on another core, and must stay until `wait` has returned.
        """
        place = _place(table)
        self.wait()
        if carried:
            others = f"experiment not in ({', '.join(map(literal, carried))})"
            self._connection.execute(f"delete from {place} where {others}")
        else:
            if self.catalog_of(table.name):
                # Only a checkpoint frees the old rows' blocks, or the file would hold both.
                self._connection.execute(f"drop table {place}; checkpoint {_catalog(table)}")
            self.write(table, table.empty())
            self.wait()
        if relation:
            rows = f"select {_columns(table)} from {identifier(relation)}"
            self._in_background(lambda cursor: cursor.execute(f"insert into {place} {rows}"))

    def replace_where(self, name: str, relation: str, key: str, carried: Collection[int]) -> None:
        """An unpublished table becomes a relation, and its own rows whose `key` is carried."""
        place, rows = f"{WORK}.{identifier(name)}", f"from {identifier(relation)}"
        self.wait()
        # To try these takes a third of the time, and they gain nothing on ids, counts and instants.
        self._connection.execute("set disabled_compression_methods = 'alprd,rle,roaring,zstd'")
        # In order, the slices' half-empty row groups would all be written again on closing.
        self._connection.execute("set preserve_insertion_order = false")
        if len(carried):
            others = f"{key} not in ({', '.join(map(str, carried))})"
            self._connection.execute(f"delete from {place} where {others}")
            self._connection.execute(f"insert into {place} {rows}")
        else:
            self._connection.execute(f"drop table if exists {place}; checkpoint {WORK}")
            self._connection.execute(f"create table {place} as {rows}")
        self._connection.execute(
            "reset disabled_compression_methods; reset preserve_insertion_order"
        )
        self._catalogs[name] = WORK

    def copy_results(self, target: Path, *, scrub: bool) -> None:
        """Deleted rows linger in a file's free blocks. With `scrub` it is first written anew."""
        path = self.path(RESULTS)
        self.wait()
        with written_whole(path) as clean:
            if scrub:
                with attached(self._connection, clean) as catalog:
                    self._connection.execute(f"copy from database {RESULTS} to {catalog}")
            self._detach(RESULTS)
        shutil.copyfile(path, target)
        self._attach(RESULTS)

    def _in_background(self, write: Callable[[Connection], object]) -> None:
        def run(cursor: Connection) -> None:
            with cursor:
                write(cursor)

        self._writes.append(self._writer.submit(run, self._connection.cursor()))

    def _unseal(self) -> str:
        if not self._folder:
            return ""
        seal, notes = self._folder / "seal", ""
        with suppress(OSError, ValueError):
            stored, sealed = seal.read_text("utf-8").split("\n", 1)
            notes = sealed if stored == self._seal_of(sealed) else ""
        seal.unlink(missing_ok=True)
        for path in map(self.path, (RESULTS, WORK)):
            log_of(path).unlink(missing_ok=True)
            if not notes:
                path.unlink(missing_ok=True)
        return notes

    def _seal_of(self, notes: str) -> str:
        files = (digest_of(self.path(catalog)) for catalog in (RESULTS, WORK))
        return fingerprint(self._release, notes, *files)

    def _attach(self, catalog: str) -> None:
        if not self._folder:
            self._connection.execute(f"attach ':memory:' as {catalog}")
            return
        path = self.path(catalog)
        try:
            _attach(self._connection, path, catalog)
        except (duckdb.IOException, duckdb.ConnectionException, duckdb.BinderException):
            # Someone is querying it. They keep that file, and the run goes on with a copy.
            with written_whole(path) as copy:
                shutil.copyfile(path, copy)
            _attach(self._connection, path, catalog)

    def _detach(self, catalog: str) -> None:
        self._connection.execute(f"checkpoint {catalog}; detach {catalog}")


@contextmanager
def attached(connection: Connection, path: Path) -> Iterator[str]:
    """Gives the file's catalog. It is whole, with no write-ahead log, once the block ends."""
    _attach(connection, path, "draft")
    try:
        yield "draft"
        connection.execute("checkpoint draft")
    finally:
        with suppress(duckdb.Error):
            connection.execute("detach draft")


def read_table(connection: Connection, place: str) -> pd.DataFrame:
    """With the types that it was written with."""
    rows = connection.sql(f"from {place}")
    types = zip(rows.columns, map(str, rows.types), strict=True)
    columns = tuple(Column(name, kind, "") for name, kind in types)  # type: ignore[arg-type]
    return Table(place, "", columns).conform(rows.df())


def write_table(connection: Connection, place: str, table: Table, frame: pd.DataFrame) -> None:
    statements = [f"create or replace table {place} as select {_columns(table)} from frame"]
    if not isinstance(table, InternalTable):
        statements.append(f"comment on table {place} is {literal(table.comment)}")
        statements += [
            f"comment on column {place}.{identifier(column.name)} is {literal(column.comment)}"
            for column in table.columns
        ]
    connection.register("frame", pa.Table.from_pandas(frame, preserve_index=False, nthreads=1))
    connection.execute("; ".join(statements))
    connection.unregister("frame")


def _attach(connection: Connection, path: Path, catalog: str) -> None:
    options = f"storage_version '{STORAGE_VERSION}'"
    connection.execute(f"attach {literal(str(path))} as {catalog} ({options})")


def _catalog(table: Table) -> str:
    return WORK if isinstance(table, InternalTable) else RESULTS


def _place(table: Table) -> str:
    return f"{_catalog(table)}.{identifier(table.name)}"


def _columns(table: Table) -> str:
    types = {identifier(column.name): column.type for column in table.columns}
    return ", ".join(f"cast({name} as {kind}) as {name}" for name, kind in types.items())
