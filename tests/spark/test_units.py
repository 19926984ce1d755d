"""Spark takes the same variances over units and phases as DuckDB, and finds a forgotten unit."""

from tests.designs import test_units_and_phases as designs
from tests.projects import write_project
from tests.spark.comparing import assert_same, published, spark_twin

MASTER = "local[2]"


def test_units_and_phases_give_the_same_tables(spark, tmp_path):
    assignments, events = designs.shop(accounts=200)
    assignments = assignments.query("experiment in ('both', 'accounts')")
    config = {
        "metrics": {name: designs.METRICS[name] for name in ("revenue", "median")},
        "experiments": {"both": designs.DESIGNS["both"]},
    }
    logged = assignments.drop(columns=["day", "phase", "unit"])
    folder = write_project(tmp_path / "shop", config, assignments=logged, events=events)
    found = published(spark_twin(folder))
    assert_same(found, published(folder))
    checks = found["health"].query("check_name == 'randomisation_unit'")
    assert dict(checks[["experiment", "passed"]].to_numpy()) == {"accounts": False, "both": True}
