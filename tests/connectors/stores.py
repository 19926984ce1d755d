"""Puts tables into each kind of source, and reads a block's parts back."""

import sqlite3
from contextlib import closing

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from ab_pipeline.config.project import Config
from ab_pipeline.config.sources import Sources
from ab_pipeline.sources.origins import local_files, parts_of


def to_postgres(url, name, frame):
    from adbc_driver_postgresql import dbapi

    with dbapi.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.adbc_ingest(name, pa.Table.from_pandas(frame, preserve_index=False))


def to_duckdb(path, name, frame):
    with duckdb.connect(path) as connection:
        connection.from_df(frame).create(name)


def to_sqlite(path, name, frame):
    with closing(sqlite3.connect(path)) as connection:
        frame.to_sql(name, connection, index=False)


def parts(folder, wanted=None, **block):
    config = Config.model_construct(sources=Sources(events=block)).in_folder(folder)
    return parts_of(config, "events", config.sources.events[0], wanted)


def names(folder, **block):
    return [part.name for part in parts(folder, **block)]


def rows(folder, found):
    files = local_files(found, folder / "copies")
    return [row for file in files for row in pq.ParquetFile(file).read().to_pylist()]
