"""Runs one project on both engines, and compares what they publish."""

import shutil

import duckdb
import pandas as pd
import yaml

from ab_pipeline.assets.graph import PUBLISHED
from tests.projects import run_and_publish


def reconfigure(folder, **changes):
    config = yaml.load((folder / "ab.yaml").read_text(encoding="utf-8"), yaml.BaseLoader)
    (folder / "ab.yaml").write_text(yaml.safe_dump(config | changes, sort_keys=False))
    return folder


def spark_twin(folder, **changes):
    """A copy of a project that has not run yet, with `engine: spark`."""
    twin = folder.with_name(f"{folder.name}_on_spark")
    shutil.copytree(folder, twin, ignore=shutil.ignore_patterns("output", ".ab"))
    return reconfigure(twin, engine="spark", **changes)


def published(folder):
    """Runs the project. `user_metrics` comes from wherever its engine left it."""
    run_and_publish(folder)
    return read_published(folder)


def read_published(folder, with_users=True):
    with duckdb.connect(folder / "output" / "ab.duckdb", read_only=True) as database:
        database.execute("set timezone = 'UTC'")
        tables = {
            table.name: database.table(table.name).df()
            for table in PUBLISHED
            if table.name != "user_metrics"
        }
        if not with_users:
            return tables
        parquet = folder / "output" / "spark" / "user_metrics"
        origin = f"'{parquet}/*.parquet'" if parquet.exists() else "user_metrics"
        tables["user_metrics"] = database.sql(
            f"select * replace (entered_at::timestamp as entered_at) from {origin}"
            " order by experiment, user_id"
        ).df()
    return tables


def assert_same(found, expected, but=()):
    """Row for row and in order: text exactly, and numbers to 1e-6 of their size."""
    assert len(expected["results"])
    for name in expected.keys() - set(but):
        pd.testing.assert_frame_equal(found[name], expected[name], rtol=1e-6, atol=1e-12, obj=name)
