"""Kills, full disks and simultaneous runs at random moments, with a reader querying throughout.

    python -m benchmarks.mishaps [kills] [disks] [pairs] [--times 50] [--small-disk DIR]

With --small-disk, the project lies in DIR and its file system is really filled, so it must be one
of about 100 MB that nothing else uses. Without it, a limit on file sizes makes the writes fail.
"""

import argparse
import random
import shutil
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.operations import mishaps
from tests.operations.shop import write_shop

# Publishing is short, and is where a kill could do harm, so half of the kills are aimed at it.
LATE_FILES = ("private/tables.zip", "report.html", "ab.duckdb", "private/runs.zip", "stamp")


def kills(shop, rng, options):
    if rng.random() < 0.5:
        awaited = f"output/.versions/draft/{rng.choice(LATE_FILES)}"
        return mishaps.kill_a_run(shop, awaited, rng.expovariate(1 / 0.02))
    if rng.random() < 0.3:
        shutil.rmtree(shop.folder / ".ab")
    return mishaps.kill_a_run(shop, "ab.yaml", rng.uniform(0, options.seconds_of_a_run))


def disks(shop, rng, options):
    size = int(rng.choice([rng.uniform(1e6, 16e6), 10 ** rng.uniform(3, 6.5)]))
    return mishaps.run_out_of_space(shop, size, fill_the_disk=bool(options.small_disk))


def pairs(shop, rng, options):
    mishaps.run_two_at_once(shop, rng.choice([0, rng.uniform(0, options.seconds_of_a_run / 2)]))
    return True


def main():
    kinds = {kind.__name__: kind for kind in (kills, disks, pairs)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(kinds))
    parser.add_argument("--times", type=int, default=50)
    parser.add_argument("--small-disk", type=Path)
    options = parser.parse_args()
    for name in options.kinds:
        with TemporaryDirectory(dir=options.small_disk) as scratch:
            folder = write_shop(Path(scratch) / "shop")
            mishaps.Run(folder).succeeds()
            shop, rng, struck, started = mishaps.Shop(folder), random.Random(1), 0, time.monotonic()
            shop.deliver()
            shop.recover()
            options.seconds_of_a_run = time.monotonic() - started
            with mishaps.reading_throughout(shop) as reads:
                while struck < options.times:
                    struck += kinds[name](shop, rng, options)
                    print(f"\r{name}: {struck}", end="", flush=True)
            print(f", each followed by right results; {len(reads):,} reads, none failed or mixed")


if __name__ == "__main__":
    main()
