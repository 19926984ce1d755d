"""Reads a project's published results."""

from collections.abc import Iterable
from pathlib import Path

import duckdb
import pandas as pd

from ab_pipeline.errors import UserError
from ab_pipeline.tables.schema import Table
from ab_pipeline.warehouse.database import read_table
from ab_pipeline.warehouse.quoting import identifier
from ab_pipeline.warehouse.versions import DATABASE, REPORT, Output


def database_path(folder: Path) -> Path:
    return Output(folder).folder / DATABASE


def report_path(folder: Path) -> Path:
    return Output(folder).folder / REPORT


def read_published(folder: Path, tables: Iterable[Table]) -> dict[str, pd.DataFrame]:
    """Tables of the last published run, all from the same one."""
    path, version, names = database_path(folder), Output(folder).current(), [t.name for t in tables]
    # An analyst may hold the published file open for writing, which locks readers out.
    for database in [*([version.private_database] if version else ()), path]:
        if found := read_tables(database, names):
            return found
    raise UserError(f"{path}: there are no results yet. Run `ab-pipeline run` first.")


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
