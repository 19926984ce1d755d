"""What a refresh costs beside a full run, on six finished months and one that is running.

    python benchmarks/refresh.py [--scale 1] [--event-ids] [--memory 1GB] [--folder DIR]

At scale 1: a million users, 21 experiments, 4 million assignments and 19 million events, in one
Parquet file a day. Each run is a process of its own, timed from after its imports. What
remains of start-up (opening DuckDB, Dagster's events) is an idle run of a project of one row.
"""

import argparse
import gc
import multiprocessing
import resource
import shutil
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import yaml

START, MONTH, MONTHS = pd.Timestamp("2026-01-01"), 30, 7
METRICS = {
    "bought": {"type": "conversion", "event": "purchase"},
    "revenue": {"type": "mean", "event": "purchase", "value": "amount"},
    "click_through": {
        "type": "ratio",
        "numerator": {"event": "click"},
        "denominator": {"event": "view"},
    },
    "p95_load": {"type": "percentile", "percentile": 95, "event": "view", "value": "load_ms"},
}


def write_day(folder, day, options):
    rng = np.random.default_rng(day)
    users, entries, count = (int(size * options.scale) for size in (1e6, 19_000, 90_000))

    def moments(size):
        return START + pd.to_timedelta(day * 86_400 + np.sort(rng.integers(86_400, size=size)), "s")

    ids, area = rng.integers(users, size=entries), rng.integers(3, size=entries)
    assignments = {
        "user_id": ids,
        "experiment": np.array([f"month_{day // MONTH}_{at}" for at in range(3)])[area],
        "variant": np.where(ids >> area & 1, "control", "treatment"),
        "timestamp": moments(entries),
    }
    event = pd.Categorical.from_codes(
        rng.choice(3, count, p=[0.8, 0.17, 0.03]), ["view", "click", "purchase"]
    )
    events = {
        "user_id": rng.integers(users, size=count),
        "event": event,
        "timestamp": moments(count),
        "amount": np.where(event == "purchase", rng.lognormal(3, 1, count).round(2), np.nan),
        "load_ms": np.where(event == "view", rng.lognormal(6, 0.5, count).round(), np.nan),
    } | ({"event_id": day * count + np.arange(count)} if options.event_ids else {})
    for source, columns in (("assignments", assignments), ("events", events)):
        (folder / source).mkdir(parents=True, exist_ok=True)
        pd.DataFrame(columns).to_parquet(folder / source / f"{day:03}.parquet")


def write_config(folder, options):
    def date(day):
        return f"{START + pd.Timedelta(days=day):%Y-%m-%d}"

    config = {
        "sources": {source: {"path": f"{source}/*"} for source in ("assignments", "events")},
        "metrics": METRICS,
        "experiments": {
            f"month_{month}_{at}": {
                "start": date(month * MONTH),
                "end": date((month + 1) * MONTH - 1),
            }
            for month in range(MONTHS)
            for at in range(3)
        },
        "limits": {"memory": options.memory} if options.memory else {},
    }
    (folder / "ab.yaml").write_text(yaml.safe_dump(config, sort_keys=False))


def write_empty_project(folder):
    folder.mkdir()
    (folder / "ab.yaml").write_text("sources: {summaries: {path: totals.csv}}")
    (folder / "totals.csv").write_text("experiment,variant,users,conversions\na,control,9,1")
    return folder


def timed_run(folder):
    import ab_pipeline.report  # noqa: F401
    from ab_pipeline.assets.launch import run_project

    gc.freeze()
    wall, cpu = time.perf_counter(), time.process_time()
    run_project(folder)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return time.perf_counter() - wall, time.process_time() - cpu, peak


def measure(folder):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(timed_run, folder).result()


def benchmark(folder, options):
    days = range(MONTHS * MONTH - 1)
    for day in days[: -options.repeats]:
        write_day(folder, day, options)
    write_config(folder, options)
    found = {"full run": [], "one more day": [], "no change": [], "start-up": []}
    empty = write_empty_project(folder / "empty")
    measure(empty)
    for day in days[-options.repeats :]:
        for stored in (".ab/cache", "output"):
            shutil.rmtree(folder / stored, ignore_errors=True)
        found["full run"].append(measure(folder))
        write_day(folder, day, options)
        found["one more day"].append(measure(folder))
        found["no change"].append(measure(folder))
        found["start-up"].append(measure(empty))
    medians = {
        name: list(map(statistics.median, zip(*runs, strict=True))) for name, runs in found.items()
    }
    (full_wall, full_cpu, _), (idle_wall, idle_cpu, _) = medians["full run"], medians["start-up"]
    print("Each with its share of a full run, and the same share with start-up taken from both.")
    for name, (wall, cpu, peak) in medians.items():
        print(
            f"{name:<13} {wall:6.2f} s {wall / full_wall:6.1%}"
            f" {(wall - idle_wall) / (full_wall - idle_wall):6.1%} | {cpu:6.2f} CPU-s"
            f" {cpu / full_cpu:6.1%} {(cpu - idle_cpu) / (full_cpu - idle_cpu):6.1%} | "
            f"{peak:.2f} GB"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--event-ids", action="store_true")
    parser.add_argument("--memory", help="limits.memory")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--folder", type=Path, help="Keep the project in this new folder.")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        benchmark((arguments.folder or Path(scratch)).resolve(), arguments)
