import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

CHECKOUT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def shared_data():
    """The public data sets, which are not part of the repository."""
    folder = Path(os.environ.get("AB_PIPELINE_DATA", CHECKOUT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public data sets are absent; set AB_PIPELINE_DATA to their folder")
    return folder


def pytest_collection_modifyitems(items):
    """The slowest files go first, so that no worker is left alone with them at the end."""
    slow = {"spark": 0, "operations": 1}
    items.sort(key=lambda item: slow.get(item.path.parent.name, len(slow)))
