"""Kills, full disks and rival runs, with a reader watching. benchmarks/mishaps.py runs many more.

Before each mishap one more purchase of 1,000 arrives, so the right total is known at all times.
"""

import resource
import subprocess
import threading
import time
from contextlib import contextmanager

import duckdb

from tests.operations.shop import COMMAND, command, day, query

_TOTALS = """
select
    (select sum(revenue) from user_metrics where experiment = 'late'),
    (select sum(value * users) from arm_statistics where experiment = 'late' and metric = 'revenue'),
    (select sum(rows) from source_files),
    (select arg_max(rows, run) from runs)
"""


class Shop:
    def __init__(self, folder):
        self.folder, self.purchases = folder, 0
        self._first = query(folder, _TOTALS)[0]
        self._buyer = query(
            folder, "select min(user_id) from user_metrics where experiment = 'late'"
        )

    def deliver(self):
        self.purchases += 1
        row = f"{self._buyer[0][0]},buy,{day(56)} 00:{self.purchases // 60:02}:{self.purchases % 60:02},1000"
        draft = self.folder / "events" / ".draft"
        draft.write_text(f"user_id,event,timestamp,amount\n{row}\n")
        draft.rename(draft.with_name(f"purchase_{self.purchases}.csv"))

    def purchases_published(self):
        """Four tables each tell how many purchases they have seen, and must agree."""
        totals = query(self.folder, _TOTALS)[0]
        added = zip(totals, self._first, (1000, 1000, 1, 1), strict=True)
        counts = {round((now - first) / each, 6) for now, first, each in added}
        assert len(counts) == 1, f"a mixed read: {totals}"
        assert (self.folder / "output" / "report.html").read_text().rstrip().endswith("</html>")
        return counts.pop()

    def recover(self):
        done = command("run", self.folder)
        assert done.returncode == 0, done.stderr
        assert self.purchases_published() == self.purchases

    def start(self):
        return subprocess.Popen([*COMMAND, "run", self.folder], stdout=subprocess.DEVNULL)


@contextmanager
def reading_throughout(shop):
    """Gives a list of the reads so far, and fails on leaving if one failed or went back in time."""
    reads, failures, stop = [], [], threading.Event()

    def read():
        while not stop.wait(0.05):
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
    assert not failures
    assert reads and reads == sorted(reads)


def kill_a_run(shop, awaited, seconds):
    """Kills a run some time after it has made a file of its draft. True if it was still running."""
    shop.deliver()
    with shop.start() as run:
        while (
            run.poll() is None and not (shop.folder / "output/.versions/draft" / awaited).exists()
        ):
            time.sleep(0.002)
        time.sleep(seconds)
        run.kill()
    shop.purchases_published()
    shop.recover()
    return run.returncode != 0


def run_out_of_space(shop, largest_file):
    """No file may grow past this size, which fails writes as a full disk does. True if one did."""
    shop.deliver()
    limit = (resource.RLIMIT_FSIZE, (largest_file, largest_file))
    done = command("run", shop.folder, preexec_fn=lambda: resource.setrlimit(*limit))
    check_full_disk(shop, done)
    shop.recover()
    return done.returncode != 0


def check_full_disk(shop, done):
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == 0 or "disk is full" in done.stderr, done.stderr
    assert shop.purchases_published() == shop.purchases - (done.returncode != 0), done.stderr


def run_two_at_once(shop, seconds_apart):
    shop.deliver()
    (before,) = query(shop.folder, "select count(*) from runs")[0]
    with shop.start() as first:
        time.sleep(seconds_apart)
        with shop.start() as second:
            assert (first.wait(), second.wait()) == (0, 0)
    assert shop.purchases_published() == shop.purchases
    assert query(shop.folder, "select count(*) from runs") == [(before + 2,)]
