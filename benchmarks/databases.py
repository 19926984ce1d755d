"""Events from a PostgreSQL server, beside the driver's own fetch of the same columns.

python -m benchmarks.databases [ROWS ...]
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from adbc_driver_postgresql import dbapi

from ab_pipeline.config.project import Config
from ab_pipeline.config.sources import Sources
from ab_pipeline.sources import Field, load_source
from ab_pipeline.warehouse.engine import connect
from tests.connectors import servers

_EVENTS = """create unlogged table events as select
    i * 7919::bigint % 1000000 as user_id,
    (array['view', 'cart', 'purchase'])[i % 3 + 1] as event,
    timestamptz '2026-03-01' + i * (interval '42 days' / {rows}) as timestamp,
    (i % 1000 / 10.0)::float8 as amount,
    '/page/' || i % 977 as not_needed
    from generate_series(0, {rows} - 1) as i"""
_CORRECTION = "update events set amount = amount + 1 where ctid = (select ctid from events limit 1)"


def fetch(url, _):
    with dbapi.connect(url) as connection, connection.cursor() as cursor:
        cursor.execute("select user_id, event, timestamp, amount from events")
        return sum(map(len, cursor.fetch_record_batch()))


def load(url, folder):
    sources = Sources(events={"database": url, "table": "events"})
    config = Config.model_construct(sources=sources).in_folder(folder)
    fields = {"amount": Field("amount", "number")}
    return load_source(connect(folder), config, "events", fields, folder).files["rows"].sum()


def _timed(work, *arguments):
    started = time.perf_counter()
    rows = work(*arguments)
    return time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, rows


def measured(work, url, folder, rows):
    """In a process of its own, for its peak memory. Imports are not timed."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        seconds, kilobytes, found = process.submit(_timed, work, url, Path(folder)).result()
    assert found == rows
    return seconds, kilobytes // 1024


def compare(url, rows):
    servers.execute(url, "drop table if exists events", _EVENTS.format(rows=rows), "vacuum analyze")
    turns = []
    for _ in range(3):
        with TemporaryDirectory() as folder:
            turn = [measured(work, url, folder, rows) for work in (fetch, load)]
            servers.execute(url, _CORRECTION)
            turns.append([*turn, measured(load, url, folder, rows)])
    (driver, _), (first, memory), (refresh, _) = map(min, zip(*turns, strict=True))
    cells = f"{driver:.1f} s | {first:.1f} s, {memory} MB | {first / driver:.2f} | {refresh:.1f} s"
    print(f"| {rows:,} | {cells} |", flush=True)


if __name__ == "__main__":
    print("| Rows | The driver's fetch | First load | Ratio | After one row changed |")
    with servers.postgres() as port:
        for rows in map(int, sys.argv[1:] or [4_000_000, 10_000_000]):
            compare(servers.url(port), rows)
