import shutil

import pytest

from ab_pipeline.assets.launch import run_project
from tests.operations.shop import write_shop


@pytest.fixture(scope="session")
def first_run(tmp_path_factory):
    folder = write_shop(tmp_path_factory.mktemp("first") / "shop")
    run_project(folder)
    return folder


@pytest.fixture
def shop(first_run, tmp_path):
    """A project that has been run once."""
    return shutil.copytree(first_run, tmp_path / "shop", symlinks=True)
