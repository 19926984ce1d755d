import shutil

import pytest

from tests.spark.settings import QUICK


@pytest.fixture(scope="session")
def with_spark():
    pytest.importorskip("pyspark", reason="PySpark is absent; install the spark extra")
    if not shutil.which("java"):
        pytest.skip("Java is absent, and Spark needs it")


@pytest.fixture(scope="module")
def spark(with_spark, request, tmp_path_factory):
    """The test module's `MASTER`, with its `SETTINGS`."""
    from tests.spark.cluster import running

    master, settings = request.module.MASTER, QUICK | request.module.SETTINGS
    with running(master, tmp_path_factory.mktemp("spark"), settings) as session:
        yield session
