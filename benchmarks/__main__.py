"""The figures in docs/speed.md: `python -m benchmarks [PART ...]`. With no part, all of them."""

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import pandas as pd

from benchmarks.bootstrap import bootstrap
from benchmarks.reference_job import Job

AB = [sys.executable, "-m", "ab_pipeline"]
SMALL = Job(users=100_000, events=1_900_000)
# A child starts with its parent's peak memory, so a small process stands between.
_STOPWATCH = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True)
class Timing:
    seconds: float
    gigabytes: float
    output: str

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.gigabytes:.1f} GB"


def timed(*command, **options):
    """A whole process, with its imports."""
    done = subprocess.run(
        [sys.executable, "-c", _STOPWATCH, *command], stdout=subprocess.PIPE, check=True, **options
    )
    *output, figures = done.stdout.decode().splitlines()
    seconds, kilobytes = map(float, figures.split())
    return Timing(seconds, kilobytes / 2**20, "\n".join(output))


def cold(folder):
    for left_over in (".ab", "output"):
        shutil.rmtree(folder / left_over, ignore_errors=True)
    return timed(*AB, "run", folder, stderr=subprocess.DEVNULL)


def peer(folder, mode):
    return timed(sys.executable, "-m", "benchmarks.peer", folder, mode)


def best_of(times, measure):
    return min((measure() for _ in range(times)), key=lambda timing: timing.seconds)


def require_same_answers(folder, theirs):
    keys = ["experiment", "metric"]
    expected = pd.DataFrame(json.loads(theirs.output), columns=[*keys, "difference", "statistic"])
    with duckdb.connect(folder / "output" / "ab.duckdb", read_only=True) as published:
        found = published.sql("from results where method = 'delta'").df()
    found["statistic"] = found["difference"] / found["std_error"]
    found = expected[keys].merge(found, how="left")[expected.columns]
    pd.testing.assert_frame_equal(found, expected, rtol=1e-6, check_dtype=False)


def side_by_side(name, folder, times=1):
    ours = best_of(times, lambda: cold(folder))
    theirs = best_of(times, lambda: peer(folder, "delta"))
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


def shapes(work):
    jobs = {
        "CSV": Job(format="csv"),
        "UUID ids": Job(has_uuids=True),
        "a bot with a million events": Job(bot_events=1_000_000),
        "1,000 small experiments": Job(users=250_000, experiments=1000, events=4_750_000),
        "one experiment of 10 million users": Job(users=10_000_000, experiments=1),
    }
    for name, job in jobs.items():
        side_by_side(name, job.write(work / "shape"))
        shutil.rmtree(work / "shape")


def growth(work):
    pairs = {
        "users and events": (SMALL, Job()),
        "experiments": (replace(SMALL, experiments=100), replace(SMALL, experiments=1000)),
        "metrics": (replace(SMALL, metrics=5), replace(SMALL, metrics=50)),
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


def interfaces(work):
    tiny, totals = (
        Job(users=200, experiments=1, events=4000).write(work / "tiny"),
        work / "past.csv",
    )
    arms = pd.DataFrame({"experiment": np.arange(200) // 2, "variant": ["control", "b"] * 100})
    conversions = np.random.default_rng(0).binomial(5000, 0.1, 200)
    arms.assign(users=5000, conversions=conversions).to_csv(totals, index=False)
    api = f"from ab_pipeline import api; api.synthesize({str(totals)!r})"
    query = "import duckdb; duckdb.connect('output/ab.duckdb', True).sql('{}').fetchall()".format
    top_users = "from user_metrics order by revenue desc limit 10"

    def demo():
        shutil.rmtree(work / "demo", ignore_errors=True)
        return timed(*AB, "demo", work / "demo")

    def init():
        shutil.rmtree(work / "new", ignore_errors=True)
        return timed(*AB, "init", work / "new", *work.glob("demo/data/[ae]*"))

    measures = {
        "`--help`": lambda: timed(*AB, "--help"),
        "`run`, a tiny project": lambda: cold(tiny),
        "`demo`": demo,
        "`run`, the demo unchanged": lambda: timed(*AB, "run", work / "demo"),
        "`init` on the demo's files": init,
        "`plan`": lambda: timed(*AB, "plan", work / "demo", "--lift", "5%"),
        "`explain`": lambda: timed(*AB, "explain", "green_button", "5", cwd=work / "demo"),
        "`synthesize`, 100 tests": lambda: timed(*AB, "synthesize", totals),
        "the same from Python": lambda: timed(sys.executable, "-c", api),
        "a query on `user_metrics`": lambda: timed(
            sys.executable, "-c", query(top_users), cwd=work / "demo"
        ),
    }
    for name, measure in measures.items():
        print(f"| {name} | {best_of(2, measure)} |", flush=True)


PARTS = {part.__name__: part for part in (reference, shapes, growth, huge, interfaces, bootstrap)}

for chosen in sys.argv[1:] or PARTS:
    print(f"\n{chosen}", flush=True)
    with TemporaryDirectory() as scratch:
        PARTS[chosen](Path(scratch))
