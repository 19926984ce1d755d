import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Idle BLAS threads spin, and take the core of the other worker.
os.environ.setdefault("OMP_NUM_THREADS", "1")

CHECKOUT = Path(__file__).parent.parent
SLOW = (
    "operations/test_served",
    "spark/",
    "operations/",
    "report/",
    "connectors/test_runs",
    "experiments/test_calibration",
    "experiments/test_examples",
    "experiments/test_interactions",
    "experiments/test_metric_types",
    "experiments/test_novelty",
    "experiments/test_scale",
    "experiments/test_verdict_days",
    "reading/test_cache",
    "reading/test_currencies",
    "synthesis/test_record",
    "reading/test_drafts",
    "reading/test_exports",
    "reading/test_init",
    "reading/test_results",
    "designs/test_recipes",
    "sharing/test_alerts.py::test_a_week",
    "sharing/test_export",
    "links/",
    "synthesis/test_commands",
    "synthesis/test_public_data",
    "test_manual.py::test_every_example",
    "test_manual.py::test_an_example_of_sources",
    "test_manual.py::test_the_example_of_a_whole",
    "test_project.py::test_the_wheel",
)
"""How the names of the slow tests begin: those of Spark, servers, browsers and many whole runs."""


@pytest.fixture(scope="session")
def shared_data():
    """The public data sets, which are not part of the repository."""
    folder = Path(os.environ.get("AB_PIPELINE_DATA", CHECKOUT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public data sets are absent; set AB_PIPELINE_DATA to their folder")
    return folder


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks the slow tests, and puts them first, so that no worker is left alone with them."""

    def place(item):
        name = item.nodeid.removeprefix("tests/")
        return next((at for at, start in enumerate(SLOW) if name.startswith(start)), len(SLOW))

    items.sort(key=place)
    for item in items:
        if place(item) < len(SLOW):
            item.add_marker(pytest.mark.slow)


def pytest_collection_finish():
    """The libraries' million objects live to the end, so the collector need not walk them."""
    gc.freeze()
    gc.set_threshold(20_000)
