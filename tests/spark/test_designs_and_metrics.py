"""Every type of metric, design and fault gives the same tables on Spark as on DuckDB."""

import subprocess
import sys

from tests import dirty_logs
from tests.designs import test_units_and_phases as designs
from tests.experiments import all_designs, metric_values, test_faults
from tests.links import linked_logs
from tests.projects import write_project
from tests.spark.comparing import assert_same, published, read_published, spark_twin
from tests.spark.settings import COMPILED, SPREAD

MASTER = "local[2]"
SETTINGS = {
    "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
    "spark.connect.grpc.binding.address": "127.0.0.1",
    "spark.connect.grpc.binding.port": "0",
}


def test_units_and_phases_give_the_same_tables(spark, tmp_path):
    assignments, events = designs.shop(accounts=200)
    assignments = assignments.query("experiment in ('both', 'accounts')")
    config = {
        "metrics": {name: designs.METRICS[name] for name in ("revenue", "capped", "median")},
        "experiments": {"both": designs.DESIGNS["both"] | {"interactions": ["accounts"]}},
    }
    logged = assignments.drop(columns=["day", "phase", "unit"])
    folder = write_project(tmp_path / "shop", config, assignments=logged, events=events)
    found = published(spark_twin(folder))
    assert_same(found, published(folder))
    assert len(found["exposure_results"])
    assert len(found["segment_results"])
    checks = found["health"].query("check_name == 'randomisation_unit'")
    assert dict(checks[["experiment", "passed"]].to_numpy()) == {"accounts": False, "both": True}


def test_every_type_of_metric_and_design_has_the_values_of_the_events(spark, tmp_path):
    logs, zone = all_designs.simulate(seed=4, users=90), "America/Havana"
    chosen = ["two_sessions", "net_capped", "first", "order_value", "days", "hours_to_buy"]
    chosen += ["quick_of_carts", "there_and_back"]
    config = metric_values.config(zone, chosen) + all_designs.EXPERIMENTS
    folder = write_project(tmp_path / "types", config, **logs)
    found = published(spark_twin(folder, spark={"settings": SPREAD}))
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


def test_the_command_gives_the_same_tables_over_spark_connect(spark, tmp_path):
    """Nothing is read from the client's disk."""
    service = getattr(spark._jvm.org.apache.spark.sql.connect.service, "SparkConnectService$")
    port = getattr(service, "MODULE$").localPort()
    config = """
    metrics: {revenue: {type: sum, event: purchase, value: amount}}
    defaults: {control: a, start: 2026-03-01, end: 2026-03-14}
    """
    logs = dirty_logs.simulate(seed=2, users=300)
    files = {"assignments": logs["assignments"], "events": logs["events"].drop(columns="event_id")}
    folder = write_project(tmp_path / "logs", config, **files)
    twin = spark_twin(
        folder,
        spark={"master": f"sc://127.0.0.1:{port}", "folder": "output/spark", "settings": COMPILED},
        sources={
            "assignments": {"path": "assignments.parquet"},
            "events": {"path": f"file://{folder}/events.parquet"},
        },
    )
    command = [sys.executable, "-m", "ab_pipeline", "run", str(twin)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and "Warning" not in done.stderr, done.stderr
    assert_same(read_published(twin), published(folder), but=["source_files"])
    assert not list((twin / "output" / "spark" / "scratch").glob("*/*/*"))
