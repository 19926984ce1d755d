"""Kills, full disks and rival runs, with a reader watching. benchmarks/mishaps.py runs many more.

Before each mishap one more purchase of 1,000 arrives, so the right total is known at all times.
"""

import multiprocessing
import os
import resource
import sys
import threading
import time
from contextlib import contextmanager

import duckdb
import pandas as pd

from ab_pipeline.cli import main
from tests.operations.shop import START, query

_TOTALS = """
select
    (select sum(revenue) from user_metrics where experiment = 'late'),
    (select sum(value * users) from arm_statistics
        where experiment = 'late' and metric = 'revenue'),
    (select sum(rows) from source_files),
    (select arg_max(rows, run) from runs)
"""
# Each run is a process of its own, forked from one that has done the slow imports.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["ab_pipeline.assets.launch", "ab_pipeline.report"])


def _run_command(folder, errors, largest_file):
    if largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    os.dup2(errors.fileno(), 2)
    sys.argv = ["ab-pipeline", "run", str(folder)]
    main()


class Run:
    def __init__(self, folder, largest_file=None):
        self._errors, theirs = _PROCESSES.Pipe(duplex=False)
        self.process = _PROCESSES.Process(target=_run_command, args=(folder, theirs, largest_file))
        self.process.start()
        theirs.close()

    def finish(self):
        """Its exit code, and what it wrote to stderr."""
        with open(self._errors.fileno(), closefd=False) as errors:
            written = errors.read()
        self.process.join()
        return self.process.exitcode, written

    def succeeds(self):
        code, errors = self.finish()
        assert code == 0, errors


class Shop:
    def __init__(self, folder):
        self.folder, self.purchases = folder, 0
        self._first = query(folder, _TOTALS)[0]
        buyers = query(folder, "select min(user_id) from user_metrics where experiment = 'late'")
        self._buyer = buyers[0][0]

    def deliver(self):
        self.purchases += 1
        moment = START + pd.Timedelta(weeks=8, seconds=self.purchases)
        draft = self.folder / "events" / ".draft"
        draft.write_text(f"user_id,event,timestamp,amount\n{self._buyer},buy,{moment},1000\n")
        draft.rename(draft.with_name(f"purchase_{self.purchases}.csv"))

    def purchases_published(self):
        """Four tables each tell how many purchases they have seen, and must agree."""
        totals = query(self.folder, _TOTALS)[0]
        added = zip(totals, self._first, (1000, 1000, 1, 1), strict=True)
        counts = {round((total - first) / each, 6) for total, first, each in added}
        assert len(counts) == 1, f"a mixed read: {totals}"
        assert (self.folder / "output" / "report.html").read_text().rstrip().endswith("</html>")
        return counts.pop()

    def recover(self):
        Run(self.folder).succeeds()
        assert self.purchases_published() == self.purchases


@contextmanager
def reading_throughout(shop):
    """Gives a list of the reads so far, and fails on leaving if one failed or went back in time."""
    reads, failures, stop = [], [], threading.Event()

    def read():
        while not stop.wait(0.2):
            try:
                reads.append(shop.purchases_published())
            except (duckdb.Error, OSError, AssertionError) as failure:
                failures.append(failure)

    reader = threading.Thread(target=read)
    reader.start()
    try:
        yield reads
    finally:
        stop.set()
        reader.join()
    assert not failures, failures
    assert reads and reads == sorted(reads)


def kill_a_run(shop, awaited, seconds):
    """Kills a run some time after a file of the project appears. True if it was still running."""
    shop.deliver()
    run = Run(shop.folder)
    while run.process.is_alive() and not (shop.folder / awaited).exists():
        time.sleep(0.002)
    time.sleep(seconds)
    run.process.kill()
    code, _ = run.finish()
    assert shop.purchases_published() >= shop.purchases - 1
    shop.recover()
    return code != 0


@contextmanager
def _filled(folder, free_bytes):
    filler, disk = folder / "filler", os.statvfs(folder)
    with filler.open("wb") as file:
        os.posix_fallocate(file.fileno(), 0, max(1, disk.f_bavail * disk.f_frsize - free_bytes))
    try:
        yield
    finally:
        filler.unlink()


def run_out_of_space(shop, size, *, fill_the_disk=False):
    """Only so many bytes are free, or no file may grow past them. True if the run failed."""
    shop.deliver()
    if fill_the_disk:
        with _filled(shop.folder, size):
            code, errors = Run(shop.folder).finish()
    else:
        code, errors = Run(shop.folder, largest_file=size).finish()
    assert "Traceback" not in errors, errors
    assert code == 0 or "disk is full" in errors, errors
    assert shop.purchases_published() == shop.purchases - (code != 0), errors
    shop.recover()
    return code != 0


def run_two_at_once(shop, seconds_apart):
    shop.deliver()
    ((before,),) = query(shop.folder, "select count(*) from runs")
    first = Run(shop.folder)
    time.sleep(seconds_apart)
    Run(shop.folder).succeeds()
    first.succeeds()
    assert shop.purchases_published() == shop.purchases
    assert query(shop.folder, "select count(*) from runs") == [(before + 2,)]
