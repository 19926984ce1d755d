"""What a run costs on Spark and on DuckDB, and what reaches Spark's driver.

    python -m benchmarks.spark [--scale 1] [--master 'local[2]'] [--jobs base,users,events,bot]

Each job has one experiment and the four reference metrics. Spark reads the files by their address,
as it would on a cluster. One session serves all jobs, after a small one has warmed Java up.
"""

import argparse
import json
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import psutil

from ab_pipeline.assets.launch import run_project
from ab_pipeline.warehouse.spark.engine import SparkEngine
from benchmarks.reference_job import Job
from tests.spark.cluster import running
from tests.spark.comparing import assert_same, read_published, spark_twin

MILLIONS = {
    "base": {"users": 1, "events": 2},
    "bot": {"users": 1, "events": 2, "bot_events": 1},
    "events": {"users": 1, "events": 12},
    "users": {"users": 10, "events": 12},
}


def cpu_seconds():
    own = psutil.Process()
    return sum(sum(p.cpu_times()[:2]) for p in (own, *own.children(recursive=True)))


@contextmanager
def timed(figures, engine):
    wall, cpu = time.perf_counter(), cpu_seconds()
    yield
    figures[f"{engine} wall s"] = time.perf_counter() - wall
    figures[f"{engine} CPU s"] = cpu_seconds() - cpu


@contextmanager
def fetches_counted(figures):
    collect = SparkEngine._collect

    def counting(engine, statement):
        frame = collect(engine, statement)
        figures["rows fetched"] += len(frame)
        figures["kB fetched"] += frame.memory_usage(deep=True).sum() / 1e3
        return frame

    with patch.object(SparkEngine, "_collect", counting):
        yield


def add_tasks(figures, log):
    """A task's result is all that it sends the driver: rows, broadcasts and its own counters."""
    time.sleep(2)
    for line in log:
        event = json.loads(line) if '"SparkListenerTaskEnd"' in line[:40] else {}
        if task := event.get("Task Metrics"):
            figures["tasks"] += 1
            figures["task results kB"] += task["Result Size"] / 1e3
            figures["shuffle MB"] += task["Shuffle Write Metrics"]["Shuffle Bytes Written"] / 1e6
            figures["written MB"] += task["Output Metrics"]["Bytes Written"] / 1e6
            longest = max(figures["longest task s"], task["Executor Run Time"] / 1e3)
            figures["longest task s"] = longest


def measure(folder, sizes, log):
    Job(experiments=1, **sizes).write(folder)
    sources = {s: {"path": f"file://{folder}/{s}.parquet"} for s in ("assignments", "events")}
    twin, figures = spark_twin(folder, sources=sources), Counter()
    with timed(figures, "DuckDB"):
        run_project(folder)
    with timed(figures, "Spark"), fetches_counted(figures):
        run_project(twin)
    add_tasks(figures, log)
    found, expected = (read_published(each, with_users=False) for each in (twin, folder))
    assert_same(found, expected, but=["source_files"])
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--master", default="local[2]")
    parser.add_argument("--jobs", default=",".join(MILLIONS))
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        settings = {
            "spark.sql.shuffle.partitions": "8",
            "spark.eventLog.enabled": "true",
            "spark.eventLog.dir": scratch,
            "spark.eventLog.compress": "false",
            "spark.eventLog.rolling.enabled": "false",
        }
        with (
            running(options.master, folder, settings),
            next(folder.glob("*.inprogress")).open() as log,
        ):
            measure(folder / "warm", {"users": 20_000, "events": 100_000}, log)
            for name in options.jobs.split(","):
                sizes = {key: int(n * 1e6 * options.scale) for key, n in MILLIONS[name].items()}
                figures = measure(folder / name, sizes, log)
                shown = ", ".join(f"{key} {value:,.1f}" for key, value in figures.items())
                print(f"{name} {sizes}: {shown}", flush=True)


if __name__ == "__main__":
    main()
