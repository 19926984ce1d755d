"""What stops a run before Spark has started. The last results stay."""

import os
import socket
import subprocess
import sys

import pytest

from ab_pipeline.assets.launch import run_project
from ab_pipeline.config.loading import load_config
from ab_pipeline.errors import UserError
from tests.projects import write_project
from tests.spark.comparing import reconfigure

CONFIG = {"metrics": {"bought": {"type": "conversion", "column": "bought"}}}
ROWS = "experiment,variant,bought\ne,control,1\ne,new,0"


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder = write_project(tmp_path_factory.mktemp("messages"), CONFIG, assignments=ROWS)
    run_project(folder)
    return folder


@pytest.fixture
def project(first_run):
    """It has results from DuckDB, and they must be the same after the test."""
    before = (first_run / "output" / "ab.duckdb").read_bytes()
    yield write_project(first_run, CONFIG | {"engine": "spark"}, assignments=ROWS)
    assert (first_run / "output" / "ab.duckdb").read_bytes() == before


@pytest.mark.parametrize("scheme", ["spark", "sc"])
def test_a_master_that_does_not_answer_is_named(with_spark, project, scheme):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        master = f"{scheme}://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(UserError, match=f"spark.master: nothing answers at {master}. Start"):
            run_project(reconfigure(project, spark={"master": f"{master}/;token=secret"}))


def test_a_cluster_needs_a_folder(with_spark, project):
    with socket.create_server(("127.0.0.1", 0)) as listening:
        master = f"spark://127.0.0.1:{listening.getsockname()[1]}"
        with pytest.raises(UserError, match="`folder` is missing"):
            run_project(reconfigure(project, spark={"master": master}))


def test_a_missing_java_gets_one_message(with_spark, project):
    command = [sys.executable, "-m", "ab_pipeline", "run", str(project)]
    environment = os.environ | {"JAVA_HOME": str(project / "no_java")}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode and "needs Java 17" in done.stderr and "Traceback" not in done.stderr


def test_a_missing_extra_is_named(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyspark", None)
    with pytest.raises(UserError, match=r"pip install 'ab-pipeline\[spark\]'"):
        run_project(project)


def test_a_run_on_duckdb_imports_nothing_of_spark(tmp_path):
    write_project(tmp_path, CONFIG, assignments=ROWS)
    script = (
        "import pathlib, sys; from ab_pipeline.assets.launch import run_project;"
        " run_project(pathlib.Path(sys.argv[1])); print({'pyspark', 'sqlglot'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True) == "set()\n"


def test_the_recorded_config_holds_no_secret(tmp_path):
    spark = {"master": "sc://127.0.0.1/;token=hush", "settings": {"fs.s3a.secret.key": "hush"}}
    write_project(tmp_path, CONFIG | {"spark": spark}, assignments=ROWS)
    (recorded,) = run_project(tmp_path).tables["runs"]["config"]
    assert "fs.s3a.secret.key" in recorded and "hush" not in recorded


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"spark": {"master": "127.0.0.1:7077"}}, "spark.master: .*write spark://host:7077"),
        ({"spark": {"mastr": "yarn"}}, "Did you mean 'master'"),
        ({"sources": {"assignments": {"table": "a"}}}, "a `table` needs `engine: spark`"),
        ({"sources": {"assignments": {"table": "a", "path": "a"}}}, "give `path` or `table`"),
        ({"sources": {"assignments": {"path": ["a", "file:///a"]}}}, "blocks of their own"),
        (
            {"engine": "spark", "sources": {"summaries": {"path": "file:///a"}}},
            "totals are read from local files",
        ),
    ],
)
def test_a_mistake_in_the_settings_is_named(tmp_path, changes, message):
    reconfigure(write_project(tmp_path, CONFIG, assignments=ROWS), **changes)
    with pytest.raises(UserError, match=message):
        load_config(tmp_path)
