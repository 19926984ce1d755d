"""The figures in docs/speed.md: `python -m benchmarks [PART ...]`. With no part, all of them."""

import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pandas as pd

from benchmarks.bootstrap import bootstrap
from benchmarks.interfaces import interfaces
from benchmarks.reference_job import Job, VisitLogs
from benchmarks.timing import cold, timed

TINY = Job(users=2000, experiments=1, events=100_000)
SMALL = Job(users=100_000, events=1_900_000)


def peer(folder, mode):
    return timed(sys.executable, "-m", "benchmarks.peer", folder, mode)


def require_same_answers(folder, theirs):
    keys = ["experiment", "metric"]
    expected = pd.DataFrame(json.loads(theirs.output), columns=[*keys, "difference", "statistic"])
    with duckdb.connect(folder / "output" / "ab.duckdb", read_only=True) as published:
        found = published.sql("from results where method = 'delta'").df()
    found["statistic"] = found["difference"] / found["std_error"]
    found = expected[keys].merge(found, how="left")[expected.columns]
    pd.testing.assert_frame_equal(found, expected, rtol=1e-6, check_dtype=False)


def side_by_side(name, folder, times):
    """In turns, so that both sides meet the same changes in the machine's speed."""
    turns = [(cold(folder), peer(folder, "delta")) for _ in range(times)]
    ours, theirs = map(min, zip(*turns, strict=True))
    require_same_answers(folder, theirs)
    print(f"| {name} | {ours} | {theirs} | {theirs.seconds / ours.seconds:.2f} |", flush=True)
    return ours


def reference(work):
    folder = Job().write(work / "reference")
    ours = side_by_side("the reference job", folder, times=3)
    for name, mode in (("the floor", "floor"), ("the peer with its bootstrap", "bootstrap")):
        theirs = peer(folder, mode)
        print(f"| {name} | | {theirs} | {theirs.seconds / ours.seconds:.2f} |", flush=True)
    print(f"| with p95 load time | {cold(Job(has_p95=True).write(work / 'p95'))} | | |")


def visits(work):
    side_by_side("the visit logs", VisitLogs().write(work / "visits"), times=3)


def shapes(work):
    jobs = {
        "CSV": Job(format="csv"),
        "UUID ids": Job(has_uuids=True),
        "a bot with a million events": Job(bot_events=1_000_000),
        "1,000 small experiments": Job(users=250_000, experiments=1000, events=4_750_000),
        "10,000 small files": replace(SMALL, files=10_000),
        "one experiment of 10 million users": Job(users=10_000_000, experiments=1),
    }
    for name, job in jobs.items():
        side_by_side(name, job.write(work / "shape"), times=2)
        shutil.rmtree(work / "shape")


def growth(work):
    pairs = {
        "users and events": (SMALL, Job()),
        "experiments": (replace(SMALL, experiments=100), replace(SMALL, experiments=1000)),
        "metrics": (replace(SMALL, metrics=5), replace(SMALL, metrics=50)),
        "many metrics": (replace(TINY, metrics=100), replace(TINY, metrics=1000)),
        "files": (replace(SMALL, files=1000), replace(SMALL, files=10_000)),
    }
    for name, jobs in pairs.items():
        small, large = (cold(job.write(work / f"{name} {n}")) for n, job in enumerate(jobs))
        print(f"| {name} | {small} | {large} | {large.seconds / small.seconds:.1f} |", flush=True)


def huge(work):
    folder = Job(users=10_000_000, events=200_000_000).write(work / "huge")
    with (folder / "ab.yaml").open("a") as config:
        config.write("limits: {memory: 3GB}\n")
    print(f"| 200 million events | {cold(folder)} |")


PARTS = {
    part.__name__: part for part in (reference, visits, shapes, growth, huge, interfaces, bootstrap)
}

for chosen in sys.argv[1:] or PARTS:
    print(f"\n{chosen}", flush=True)
    with TemporaryDirectory() as scratch:
        PARTS[chosen](Path(scratch))
