"""The figures in docs/speed.md: `python -m benchmarks [PART ...]`. With no part, all of them."""

import argparse
import json
import re
import shutil
import sys
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pandas as pd

from benchmarks.bootstrap import bootstrap
from benchmarks.features import features
from benchmarks.interfaces import interfaces
from benchmarks.reference_job import Job, VisitLogs
from benchmarks.timing import cold, forget_everything, run, timed

SMALL = Job(users=100_000, events=1_900_000)
FEW_VISITS = VisitLogs(users=10_000)
SHAPES = {
    "light users": Job(),
    "as CSV": Job(format="csv"),
    "with UUIDs": Job(has_uuids=True),
    "with a bot": Job(bot_events=1_000_000),
    "1,000 experiments": Job(users=250_000, experiments=1000, events=4_750_000),
    "10,000 files": replace(SMALL, files=10_000),
    "one large experiment": Job(users=10_000_000, experiments=1),
}
TENFOLD = {
    "events": (SMALL, replace(SMALL, events=19_000_000)),
    "experiments": (replace(SMALL, experiments=100), replace(SMALL, experiments=1000)),
    "metrics": (replace(SMALL, metrics=5), replace(SMALL, metrics=50)),
    "days": (FEW_VISITS, replace(FEW_VISITS, days=420, visits=200)),
    "files": (replace(SMALL, files=1000), replace(SMALL, files=10_000)),
}


def written(work, name, job):
    """A job that an earlier call has left in `--folder` is not written again."""
    return work / name if (work / name / "ab.yaml").exists() else job.write(work / name)


def peer(folder, mode="delta"):
    return timed(sys.executable, "-m", "benchmarks.peer", folder, mode)


def require_same_answers(folder, theirs):
    keys = ["experiment", "metric"]
    expected = pd.DataFrame(json.loads(theirs.output), columns=[*keys, "difference", "statistic"])
    with duckdb.connect(folder / "output" / "ab.duckdb", read_only=True) as published:
        found = published.sql("from results where method = 'delta'").df()
    found["statistic"] = found["difference"] / found["std_error"]
    found = expected[keys].merge(found, how="left")[expected.columns]
    pd.testing.assert_frame_equal(found, expected, rtol=1e-6, check_dtype=False)


def one_more_day(folder):
    """With no `end`, every experiment is running, before that day and after it."""
    last, settings = max((folder / "events").iterdir()), (folder / "ab.yaml").read_text()
    held_back = last.rename(folder / last.name)
    with ExitStack() as restoring:
        restoring.callback((folder / "ab.yaml").write_text, settings)
        (folder / "ab.yaml").write_text(re.sub(r"  end: .*\n", "", settings))
        try:
            show("the run before that day, cold", cold(folder))
        finally:
            held_back.rename(last)
        return run(folder)


def side_by_side(folder, turns, ways):
    """In turns, so that both sides meet the same changes in the machine's speed."""
    ours, theirs = {name: [] for name in ways}, []
    for _ in range(turns):
        theirs.append(peer(folder))
        for name, way in ways.items():
            ours[name].append(way(folder))
            require_same_answers(folder, theirs[-1])
    forget_everything(folder)
    for name, times in ours.items():
        show(name, min(times), min(theirs), f"{min(theirs).seconds / min(times).seconds:.2f}")


def show(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def visits(work, turns):
    ways = {"the visit logs, cold": cold, "one more day": one_more_day}
    side_by_side(written(work, "visits", VisitLogs()), turns, ways)


def shapes(work, turns):
    for name, job in SHAPES.items():
        side_by_side(written(work, name, job), turns, {name: cold})


def growth(work, turns):
    for name, jobs in TENFOLD.items():
        folders = [written(work, f"{name} {at}", job) for at, job in enumerate(jobs)]
        small, large = (min(cold(folder) for _ in range(turns)) for folder in folders)
        show(name, small, large, f"{large.seconds / small.seconds:.1f}")


def huge(work, _):
    folder = written(work, "huge", VisitLogs(users=4_000_000))
    settings = (folder / "ab.yaml").read_text().partition("limits:")[0]
    (folder / "ab.yaml").write_text(settings + "limits: {memory: 3GB}\n")
    show("640 million events", cold(folder))
    forget_everything(folder)


def peer_bootstrap(work, _):
    folder = written(work, "visits", VisitLogs())
    ours, theirs = cold(folder), peer(folder, "bootstrap")
    show("the peer with its bootstrap", ours, theirs, f"{theirs.seconds / ours.seconds:.1f}")


def in_scratch(part, work, turns):
    shutil.rmtree(work / "scratch", ignore_errors=True)
    (work / "scratch").mkdir(parents=True)
    part(work / "scratch", turns)


PARTS = {part.__name__: part for part in (visits, shapes, growth, huge, peer_bootstrap)} | {
    "features": partial(in_scratch, features),
    "interfaces": partial(in_scratch, interfaces),
    "bootstrap": lambda work, _: bootstrap(work),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    parser.add_argument("--turns", type=int, default=2, help="The best of so many runs counts.")
    parser.add_argument("--folder", type=Path, help="Keep the simulated logs here.")
    options = parser.parse_args()
    for chosen in options.parts or PARTS:
        print(f"\n{chosen}", flush=True)
        with TemporaryDirectory() as scratch:
            PARTS[chosen]((options.folder or Path(scratch)).resolve(), options.turns)
