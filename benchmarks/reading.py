"""How fast files load, beside DuckDB's bare readers: python benchmarks/reading.py [CASE...]"""

import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import duckdb

from ab_pipeline.config.project import Config
from ab_pipeline.sources import Field, load_source

TYPES = "{user_id: 'varchar', event: 'varchar', timestamp: 'timestamp', amount: 'double'}"
UUID = "md5(user_id::varchar)::uuid::varchar"
MESSY = """
    select
        user_id || '.0' as " User Id",
        ' ' || event as "Event",
        if(row % 5000 = 0, 'unknown', strftime(timestamp, '%d.%m.%Y %H:%M:%S')) as "Timestamp",
        translate(format('{:,.2f}', amount), ',.', '.,') || ' €' as "Amount",
        if(row % 1000 = 0, 'two' || chr(10) || 'lines', 'Zürich') as "Note"
    from ({rows})"""


def events(count, numbered=False):
    return f"""
        select
            (hash(i) % 1000000)::bigint as user_id,
            ['view', 'click', 'purchase', 'like'][1 + i % 4] as event,
            timestamp '2026-03-01' + to_seconds((hash(i, 1) % 2500000)::bigint) as timestamp,
            if(i % 4 = 2, hash(i, 2) % 300000 / 100, null) as amount{", i as row" * numbered}
        from range({count}) as numbers(i)"""


def load(folder, pattern, fresh=True):
    if fresh:
        shutil.rmtree(folder / "cache", ignore_errors=True)
    sources = {"assignments": {"path": "unused"}, "events": {"path": pattern}}
    metrics = {"revenue": {"type": "mean", "event": "purchase", "value": "amount"}}
    config = Config.model_validate({"sources": sources, "metrics": metrics}).in_folder(folder)
    fields = {"amount": Field("amount", "number")}
    return load_source(duckdb.connect(), config, "events", fields, folder / "cache")


def seconds(action):
    wall, cpu = time.perf_counter(), time.process_time()
    action()
    return time.perf_counter() - wall, time.process_time() - cpu


def compare(name, folder, pattern, bare, repeats=5):
    """The best of a few alternating runs, after a check that both sides hold the same rows."""
    summary = "select count(*), max(timestamp), round(sum(amount)) from "
    ours = duckdb.sql(f"{summary} ({load(folder, pattern).select})").fetchall()
    assert ours == duckdb.sql(summary + bare).fetchall()
    runs = [
        (
            seconds(lambda: load(folder, pattern)),
            seconds(lambda: duckdb.connect().execute(f"create table loaded as from {bare}")),
            seconds(lambda: load(folder, pattern, fresh=False)),
        )
        for _ in range(repeats)
    ]
    first, peer, again = (
        [min(times) for times in zip(*side, strict=True)] for side in zip(*runs, strict=True)
    )
    print(
        f"{name}: {first[0]:.2f} s ({first[1]:.2f} CPU), "
        f"bare DuckDB {peer[0]:.2f} s ({peer[1]:.2f} CPU), "
        f"ratio {first[0] / peer[0]:.2f} ({first[1] / peer[1]:.2f} CPU); unchanged {again[0]:.2f} s"
    )


def bare_csv(path):
    return f"read_csv('{path}', auto_detect = false, header = true, columns = {TYPES})"


def csv(folder):
    plain, with_uuids = (
        events(6_000_000),
        f"select * replace ({UUID} as user_id) from ({events(4_000_000)})",
    )
    for name, rows in {
        "plain.csv": plain,
        "uuid.csv": with_uuids,
        "plain.csv.gz": events(2_000_000),
    }.items():
        duckdb.sql(f"copy ({rows}) to '{folder / name}'")
        compare(name, folder, name, bare_csv(folder / name))


def parquet(folder):
    with_uuids = f"select * replace ({UUID} as user_id) from ({events(19_000_000)})"
    for name, rows in {"plain.parquet": events(19_000_000), "uuid.parquet": with_uuids}.items():
        duckdb.sql(f"copy ({rows}) to '{folder / name}'")
        compare(name, folder, name, f"'{folder / name}'", repeats=2)


def json(folder):
    path = folder / "events.jsonl"
    duckdb.sql(f"copy ({events(1_000_000)}) to '{path}' (format json)")
    compare(path.name, folder, path.name, f"read_json('{path}', columns = {TYPES})", repeats=2)


def small(folder):
    import pyarrow.parquet as pq

    rows = duckdb.sql(events(1_000_000)).to_arrow_table()
    lines = rows.to_pandas().to_csv(index=False).splitlines(keepends=True)
    for number in range(10_000):
        start = 100 * number
        (folder / f"{number}.csv").write_text("".join([lines[0], *lines[start + 1 : start + 101]]))
        pq.write_table(rows.slice(start, 100), folder / f"{number}.parquet")
    compare("10,000 CSV files", folder, "*.csv", bare_csv(folder / "*.csv"), repeats=1)
    compare("10,000 Parquet files", folder, "*.parquet", f"'{folder}/*.parquet'", repeats=1)


def write_messy(path, layout, count):
    rows = layout.replace("{rows}", events(count, numbered=True))
    duckdb.sql(f"copy ({rows}) to '{path.parent / 'utf8'}' (format csv, delimiter ';')")
    with (
        (path.parent / "utf8").open(encoding="utf-8") as utf8,
        path.open("w", encoding="cp1252", newline="\r\n") as out,
    ):
        out.write("Export of events\n\n")
        shutil.copyfileobj(utf8, out)
        out.write("\nTotal;;;1.000,00 €;\n")


def messy(folder, counts=(4_500_000, 21_500_000)):
    """Peak memory at two sizes, each in a process of its own."""
    for count in counts:
        write_messy(folder / "messy.csv", MESSY, count)
        subprocess.run([sys.executable, __file__, "--load", folder, str(count)], check=True)


def load_messy(folder, count):
    loaded = []
    wall, cpu = seconds(lambda: loaded.append(load(folder, "messy.csv")))
    assert loaded[0].files[["rows", "rejected"]].values.tolist() == [
        [count - count // 5000, count // 5000]
    ]
    status = Path("/proc/self/status").read_text()
    peak = int(status.partition("VmHWM:")[2].split()[0]) / 1000
    size = (folder / "messy.csv").stat().st_size / 1e6
    print(f"messy CSV of {size:,.0f} MB: {wall:.1f} s ({cpu:.1f} CPU), peak memory {peak:.0f} MB")


def beside_clean(folder, count=3_000_000):
    """The same events, as a program writes them and as a European spreadsheet does."""
    duckdb.sql(f"copy ({events(count)}) to '{folder / 'clean.csv'}'")
    plain = MESSY.replace("user_id || '.0'", "user_id").replace("' ' || event", "event")
    plain = plain.replace("%d.%m.%Y", "%Y-%m-%d").replace(" || ' €'", "")
    write_messy(folder / "saved.csv", plain, count)
    write_messy(folder / "messy.csv", MESSY, count)
    names = ("clean.csv", "saved.csv", "messy.csv")
    runs = [[seconds(partial(load, folder, name)) for name in names] for _ in range(3)]
    best = [[min(times) for times in zip(*side, strict=True)] for side in zip(*runs, strict=True)]
    for name, (wall, cpu) in zip(names, best, strict=True):
        print(f"{name}: {wall:.2f} s ({cpu:.2f} CPU), {wall / best[0][0]:.2f} times the clean one")


CASES = {case.__name__: case for case in (csv, parquet, json, small, messy, beside_clean)}

if __name__ == "__main__":
    if sys.argv[1:2] == ["--load"]:
        load_messy(Path(sys.argv[2]), int(sys.argv[3]))
    else:
        for name in sys.argv[1:] or CASES:
            with tempfile.TemporaryDirectory() as scratch:
                CASES[name](Path(scratch))
