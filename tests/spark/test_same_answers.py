"""Spark with two executor processes publishes what DuckDB does, in every table."""

import pytest

from tests import dirty_logs
from tests.conftest import CHECKOUT
from tests.experiments import all_designs, metric_values, test_faults
from tests.links import linked_logs
from tests.projects import write_project
from tests.spark.comparing import assert_same, published, spark_twin

MASTER = "local-cluster[2,1,1024]"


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


def test_every_type_of_metric_and_design_has_the_values_of_the_events(spark, tmp_path):
    logs, zone = all_designs.simulate(seed=4, users=90), "America/Havana"
    chosen = ["two_sessions", "net_capped", "first", "order_value", "days", "hours_to_buy"]
    chosen += ["quick_of_carts", "there_and_back"]
    config = metric_values.config(zone, chosen) + all_designs.EXPERIMENTS
    folder = write_project(tmp_path / "types", config, **logs)
    found = published(spark_twin(folder))
    arms = found["arm_statistics"].query("experiment == 'one'")
    table = metric_values.user_table(logs, "one", zone)
    metric_values.assert_equal_values(arms, table[table.metric.isin(chosen)])
    assert set(found["overall_results"].dropna(subset="lift").experiment) == {"steady", "ramped"}
    assert {"trigger_balance", "rerandomised"} <= set(found["health"].check_name)
    assert_same(found, published(folder))


def test_linked_ids_give_the_same_tables(spark, tmp_path):
    logs = linked_logs.simulate(seed=5)
    logs["events"]["event_id"] = logs["events"].index % 40
    logs["events"] = logs["events"].astype({"user_id": str}).replace({"70": "guest", "7": "07"})
    config = linked_logs.config("UTC", ["net", "sessions", "checkout"])
    folder = write_project(tmp_path / "links", config, **logs)
    assert_same(published(spark_twin(folder)), published(folder))


def test_faults_and_dates_with_no_time_give_the_same_checks(spark, tmp_path):
    changes = {name: test_faults.FAULTS[name][0] for name in ("unreadable", "twice", "zone")}
    changes["dated"] = lambda o: o[o.day < 11].assign(timestamp=o.timestamp.dt.floor("D"))
    config, files = test_faults.experiments_with(changes)
    config["sources"]["events"]["entry_day"] = "skip"
    config["sources"]["events"]["constants"] = {"currency": "USD"}
    folder = write_project(tmp_path / "faults", config, **files)
    found = published(spark_twin(folder))
    assert list(found["decisions"].verdict) == ["keep_running", *["invalid"] * 3]
    assert_same(found, published(folder))


@pytest.mark.parametrize("name", ["vanguard", "yammer"])
def test_public_logs_give_the_same_tables(spark, shared_data, tmp_path, name):
    config = (CHECKOUT / "examples" / name / "ab.yaml").read_text(encoding="utf-8")
    folder = write_project(
        tmp_path / name, config.replace("../../../shared/data", str(shared_data))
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
