"""Times whole processes."""

import shutil
import subprocess
import sys
from dataclasses import dataclass

AB = [sys.executable, "-m", "ab_pipeline"]
# A child starts with its parent's peak memory, so a small process stands between.
_STOPWATCH = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True, order=True)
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


def forget_results(folder):
    """But not Dagster's history, which a running UI has open."""
    (folder / ".ab" / "seal").unlink(missing_ok=True)
    for left_over in (".ab/cache", "output"):
        shutil.rmtree(folder / left_over, ignore_errors=True)


def forget_everything(folder):
    for left_over in (".ab", "output"):
        shutil.rmtree(folder / left_over, ignore_errors=True)


def run(folder):
    return timed(*AB, "run", folder, stderr=subprocess.DEVNULL)


def cold(folder):
    forget_everything(folder)
    return run(folder)
