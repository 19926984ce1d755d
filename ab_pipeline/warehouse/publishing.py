"""Builds the results in private, and publishes them whole."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

import duckdb
import pandas as pd

from ab_pipeline.tables.schema import Table
from ab_pipeline.warehouse.published import database_path
from ab_pipeline.warehouse.quoting import identifier, literal

# Later formats open in no released client; earlier ones replay a stale write-ahead log.
STORAGE_VERSION = "v1.4.0"


def publish(
    connection: duckdb.DuckDBPyConnection,
    folder: Path,
    tables: Iterable[Table],
    frames: Mapping[str, pd.DataFrame],
) -> Path:
    """Writes each table from its frame or, where it has none, from the relation of its name."""
    link = database_path(folder)
    versions = link.parent / ".versions"
    versions.mkdir(parents=True, exist_ok=True)
    version = Path(tempfile.mkdtemp(dir=versions))
    version.chmod(versions.stat().st_mode)
    file = version / link.name
    connection.execute(
        f"attach {literal(str(file))} as published (storage_version '{STORAGE_VERSION}')"
    )
    for table in tables:
        _write(connection, table, frames.get(table.name))
    connection.execute("detach published")
    pointer = version / "link"
    pointer.symlink_to(os.path.relpath(file, link.parent))
    pointer.replace(link)
    for old in versions.iterdir():
        if old != version:
            shutil.rmtree(old, ignore_errors=True)
    return link


def _write(connection: duckdb.DuckDBPyConnection, table: Table, frame: pd.DataFrame | None) -> None:
    target = f"published.{identifier(table.name)}"
    if frame is not None:
        connection.register("frame", frame)
    source = identifier(table.name) if frame is None else "frame"
    names = [identifier(column.name) for column in table.columns]
    casts = (f"cast({n} as {c.type}) as {n}" for n, c in zip(names, table.columns, strict=True))
    comments = (
        f"comment on column {target}.{name} is {literal(column.comment)}"
        for name, column in zip(names, table.columns, strict=True)
    )
    connection.execute(
        f"create table {target} as select {', '.join(casts)} from {source};"
        f" comment on table {target} is {literal(table.comment)}; {'; '.join(comments)}"
    )
