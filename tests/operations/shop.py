"""A small shop whose logs land one file a week, and ways to compare what is published."""

import shutil
import subprocess
import sys
from unittest import mock

import duckdb
import numpy as np
import pandas as pd
import yaml
from typer.testing import CliRunner

from ab_pipeline.assets import publishing
from ab_pipeline.cli import app
from tests.projects import run_and_publish

START = pd.Timestamp("2026-01-05")
WEEKS = {"early": (0, 1), "middle": (3, 4), "late": (6, 7)}
COMMAND = [sys.executable, "-m", "ab_pipeline"]


def day(number):
    return f"{START + pd.Timedelta(days=number):%Y-%m-%d}"


def settings():
    return {
        "sources": {
            "assignments": {"path": "assignments/*"},
            "events": {"path": "events/*"},
            "users": {"path": "users.csv"},
        },
        "metrics": {
            "bought": {"type": "conversion", "event": "buy"},
            "revenue": {"type": "mean", "event": "buy", "value": "amount"},
        },
        "defaults": {"lookback": "3d"},
        "experiments": {
            "early": {"start": day(0), "end": day(13), "segments": ["country"]},
            "middle": {"start": day(21), "end": day(34), "tags": {"area": "search"}},
            "late": {"start": day(42)},
        },
    }


def write_settings(folder, config):
    (folder / "ab.yaml").write_text(yaml.safe_dump(config, sort_keys=False))


def _moments(rng, week, count):
    return START + pd.to_timedelta(rng.integers(week * 604_800, (week + 1) * 604_800, count), "s")


def assignments(experiment, week, seed=0, count=150):
    rng = np.random.default_rng([seed, week])
    users = rng.choice(400, count, replace=False)
    return pd.DataFrame(
        {
            "user_id": [f"user_{user}" for user in users],
            "experiment": experiment,
            "variant": np.where(users % 2, "control", "new"),
            "timestamp": _moments(rng, week, count),
        }
    )


def events(week, seed=0, count=300, ids=False):
    rng = np.random.default_rng([seed, week, 1])
    rows = pd.DataFrame(
        {
            "user_id": [f"user_{user}" for user in rng.integers(400, size=count)],
            "event": "buy",
            "timestamp": _moments(rng, week, count),
            "amount": rng.integers(1, 50, count),
        }
    )
    # Ids repeat from week to week, so that a file can make repeats of another's rows.
    return rows.assign(event_id=rng.integers(5000, size=count)) if ids else rows


def write_shop(folder, ids=False, **changes):
    for source in ("assignments", "events"):
        (folder / source).mkdir(parents=True)
    for name, weeks in WEEKS.items():
        for week in weeks:
            assignments(name, week).to_csv(folder / f"assignments/{week}.csv", index=False)
    for week in range(8):
        events(week, ids=ids).to_csv(folder / f"events/{week}.csv", index=False)
    users = "".join(f"user_{user},{['FR', 'DE', 'ES'][user % 3]}\n" for user in range(400))
    (folder / "users.csv").write_text("user_id,country\n" + users)
    write_settings(folder, settings() | changes)
    return folder


def query(folder, sql):
    with duckdb.connect(folder / "output" / "ab.duckdb", read_only=True) as connection:
        return connection.sql(sql).fetchall()


def published(folder):
    """Every table but the history of runs."""
    with duckdb.connect(folder / "output" / "ab.duckdb", read_only=True) as connection:
        names = [name for (name,) in connection.sql("show tables").fetchall() if name != "runs"]
        order = {"user_metrics": " order by experiment, user_id"}
        return {name: connection.sql(f"from {name}{order.get(name, '')}").df() for name in names}


def built_afresh(folder, scratch):
    """Its tables. Nobody reads its report, which would take a sixth of the time."""
    shutil.rmtree(scratch, ignore_errors=True)
    shutil.copytree(folder, scratch, ignore=shutil.ignore_patterns("output", ".ab"))
    with mock.patch.object(publishing, "render_report", return_value=""):
        run_and_publish(scratch)
    return published(scratch)


def assert_same(tables, expected):
    assert tables.keys() == expected.keys()
    for name, table in tables.items():
        pd.testing.assert_frame_equal(table, expected[name], rtol=1e-7, atol=1e-10, obj=name)


def refresh(folder, **options):
    """Runs, and gives the experiments that were computed from the logs."""
    last = run_and_publish(folder, **options).tables["runs"].fillna("").iloc[-1]
    return last["recomputed"].split()


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def command(*arguments, **options):
    line = [*COMMAND, *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, timeout=300, **options)
