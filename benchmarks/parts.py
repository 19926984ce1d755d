"""What the statistical benchmarks share."""

import os
import sys
import time
from contextlib import contextmanager
from pathlib import Path


def public_data():
    return Path(os.environ["AB_PIPELINE_DATA"])


@contextmanager
def timed(label):
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    print(f"{label}: {time.perf_counter() - wall:.1f} s, {time.process_time() - cpu:.1f} CPU-s")


def run_parts(*functions):
    """Runs those named on the command line. With no name, or an unknown one, it lists them."""
    parts, names = {function.__name__: function for function in functions}, sys.argv[1:]
    if not names or set(names) - parts.keys():
        sys.exit("\n".join(f"{name}: {part.__doc__}" for name, part in parts.items()))
    for name in names:
        print(f"## {name}: {parts[name].__doc__}", flush=True)
        parts[name]()
