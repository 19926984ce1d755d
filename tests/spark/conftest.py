import shutil

import pytest


@pytest.fixture(scope="session")
def with_spark():
    pytest.importorskip("pyspark", reason="PySpark is absent; install the spark extra")
    if not shutil.which("java"):
        pytest.skip("Java is absent, and Spark needs it")


@pytest.fixture(scope="module")
def spark(with_spark, request, tmp_path_factory):
    """The test module's `MASTER`. Only a cluster pays for planning each stage anew."""
    from tests.spark.cluster import QUICK, running

    master = request.module.MASTER
    settings = QUICK | {"spark.sql.adaptive.enabled": str("cluster" in master)}
    with running(master, tmp_path_factory.mktemp("spark"), settings) as session:
        yield session
