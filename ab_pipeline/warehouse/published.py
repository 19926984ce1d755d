"""Reads a project's published results."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import duckdb
import pandas as pd

from ab_pipeline.errors import UserError
from ab_pipeline.tables.schema import Table
from ab_pipeline.warehouse.database import Connection, read_table
from ab_pipeline.warehouse.quoting import identifier
from ab_pipeline.warehouse.versions import DATABASE, REPORT, Output


def database_path(folder: Path) -> Path:
    return Output(folder).folder / DATABASE


def report_path(folder: Path) -> Path:
    return Output(folder).folder / REPORT


def read_published(folder: Path, tables: Iterable[Table]) -> dict[str, pd.DataFrame]:
    """Tables of the last published run, all from the same one."""
    names = [table.name for table in tables]
    for database in _copies(folder):
        if found := read_tables(database, names):
            return found
    raise _no_results(folder)


def connect_published(folder: Path) -> Connection:
    """It stays with the same run's results, whatever is published meanwhile."""
    for database in _copies(folder):
        with suppress(duckdb.Error):
            return duckdb.connect(database.resolve(), read_only=True)
    raise _no_results(folder)


def _copies(folder: Path) -> list[Path]:
    """An analyst may hold the published file open for writing, which locks readers out."""
    version = Output(folder).current()
    return [*([version.private_database] if version else ()), database_path(folder)]


def _no_results(folder: Path) -> UserError:
    return UserError(
        f"{database_path(folder)}: there are no results yet.", "Run `ab-pipeline run` first."
    )


def read_tables(
    database: Path, names: Iterable[str], optional: Iterable[Table] = ()
) -> dict[str, pd.DataFrame] | None:
    """None where the file is damaged or lacks a named table.

    An earlier release may not have had the `optional` ones, which then have no rows.
    """
    try:
        with duckdb.connect(database.resolve(), read_only=True) as connection:
            present = {name for (name,) in connection.sql("show tables").fetchall()}
            tables = {table.name: table.empty() for table in optional}
            wanted = {*names, *(present & tables.keys())}
            return tables | {name: read_table(connection, identifier(name)) for name in wanted}
    except duckdb.Error:
        return None
