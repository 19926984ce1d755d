import shutil

import pytest


@pytest.fixture(scope="session")
def with_spark():
    pytest.importorskip("pyspark", reason="PySpark is absent; install the spark extra")
    if not shutil.which("java"):
        pytest.skip("Java is absent, and Spark needs it")


@pytest.fixture(scope="module")
def spark(with_spark, request, tmp_path_factory):
    """The test module's `MASTER`."""
    from tests.spark.cluster import running

    with running(request.module.MASTER, tmp_path_factory.mktemp("spark")) as session:
        yield session
