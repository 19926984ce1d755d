"""Spark with two executor processes publishes what DuckDB does, in every table."""

from tests import dirty_logs
from tests.conftest import CHECKOUT
from tests.projects import write_project
from tests.spark.comparing import assert_same, published, spark_twin
from tests.spark.settings import SPREAD

MASTER = "local-cluster[2,1,1024]"
SETTINGS = SPREAD | {"spark.sql.adaptive.enabled": "true"}


def test_dirty_logs_give_the_same_tables_though_an_executor_is_killed(spark, tmp_path):
    from tests.spark.cluster import an_executor_killed, executors

    config = dirty_logs.CONFIG + "timezone: America/New_York\n"
    folder = write_project(tmp_path / "logs", config, **dirty_logs.simulate(seed=7, users=1500))
    twin = spark_twin(folder)
    with an_executor_killed(spark, twin / ".ab", while_writing="user_totals") as killed:
        found = published(twin)
    assert len(killed) == 1 and killed[0] not in executors()
    assert_same(found, published(folder))
    methods = {"delta", "bootstrap", "proportion_z", "cuped", "sequential"}
    assert set(found["results"].dropna(subset="p_value")["method"]) == methods
    assert len(found["segment_results"]) and len(found["daily_results"])


def test_public_logs_give_the_same_tables(spark, shared_data, tmp_path):
    config = (CHECKOUT / "examples" / "yammer" / "ab.yaml").read_text(encoding="utf-8")
    folder = write_project(
        tmp_path / "yammer", config.replace("../../../shared/data", str(shared_data))
    )
    assert_same(published(spark_twin(folder)), published(folder))


def test_spark_has_two_executors_and_listens_on_loopback_alone(spark):
    import psutil

    from tests.spark.cluster import executors

    assert spark.range(10).count() == 10
    assert len(executors()) == 2
    sockets = [s for p in psutil.Process().children(recursive=True) for s in p.net_connections()]
    addresses = {s.laddr.ip.removeprefix("::ffff:") for s in sockets if s.status == "LISTEN"}
    assert addresses == {"127.0.0.1"}
    assert spark.sparkContext.uiWebUrl is None
