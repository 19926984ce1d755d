"""Spark Connect, on a server that this test starts. Nothing is read from the client's disk."""

import socket
import subprocess
import sys

from tests import dirty_logs
from tests.projects import write_project
from tests.spark.comparing import assert_same, published, read_published, spark_twin

CONFIG = """
metrics: {revenue: {type: sum, event: purchase, value: amount}}
defaults: {control: a, start: 2026-03-01, end: 2026-03-14}
"""


def test_the_command_gives_the_same_tables_over_spark_connect(with_spark, tmp_path):
    from tests.spark.cluster import QUICK, running

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = {
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": str(port),
    }
    logs = dirty_logs.simulate(seed=2, users=300)
    files = {"assignments": logs["assignments"], "events": logs["events"].drop(columns="event_id")}
    folder = write_project(tmp_path / "logs", CONFIG, **files)
    twin = spark_twin(
        folder,
        spark={"master": f"sc://127.0.0.1:{port}", "folder": "output/spark"},
        sources={
            "assignments": {"path": "assignments.parquet"},
            "events": {"path": f"file://{folder}/events.parquet"},
        },
    )
    with running("local[2]", tmp_path, QUICK | server):
        command = [sys.executable, "-m", "ab_pipeline", "run", str(twin)]
        done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and "Warning" not in done.stderr, done.stderr
    assert_same(read_published(twin), published(folder), but=["source_files"])
    assert not list((twin / "output" / "spark" / "scratch").glob("*/*/*"))
