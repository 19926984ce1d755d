"""Reads a project's published results."""

from collections.abc import Iterable
from pathlib import Path

import duckdb
import pandas as pd

from ab_pipeline.errors import UserError
from ab_pipeline.tables.schema import Table
from ab_pipeline.warehouse.quoting import identifier
from ab_pipeline.warehouse.versions import DATABASE, REPORT, Output


def database_path(folder: Path) -> Path:
    return Output(folder).folder / DATABASE


def report_path(folder: Path) -> Path:
    return Output(folder).folder / REPORT


def read_published(folder: Path, tables: Iterable[Table]) -> dict[str, pd.DataFrame]:
    """Tables of the last published run, all from the same one."""
    path = database_path(folder)
    if not path.exists():
        raise UserError(f"{path}: there are no results yet. Run `ab-pipeline run` first.")
    # An analyst may hold the published file open for writing, which locks readers out.
    version = Output(folder).current()
    if version and version.private_database.exists():
        path = version.private_database
    with duckdb.connect(path.resolve(), read_only=True) as connection:
        return {
            table.name: table.conform(connection.sql(f"from {identifier(table.name)}").df())
            for table in tables
        }
