import shutil

import pytest

from ab_pipeline.assets.launch import run_project
from tests.operations.shop import write_shop


@pytest.fixture(scope="session")
def first_run(tmp_path_factory):
    """Where the project ran, and a copy of what that left."""
    folder = write_shop(tmp_path_factory.mktemp("place") / "shop")
    run_project(folder)
    return folder, shutil.copytree(folder, tmp_path_factory.mktemp("copy") / "shop", symlinks=True)


@pytest.fixture
def shop(first_run):
    """A project that has been run once. At any other place, its next run would repeat each step."""
    folder, copy = first_run
    shutil.rmtree(folder.parent)
    return shutil.copytree(copy, folder, symlinks=True)
