import json
import socket

import pandas as pd
import pytest

from ab_pipeline.assets.run_storage import open_instance
from ab_pipeline.errors import UserError
from tests.operations.shop import command, day, invoke, query, settings, write_settings
from tests.projects import write_project


def test_a_changed_verdict_is_told_and_a_failed_check_is_still_a_result(shop):
    ((old,),) = query(shop, "select verdict from decisions where experiment = 'early'")
    config = settings()
    config["experiments"]["early"]["split"] = {"control": 9, "new": 1}
    write_settings(shop, config)
    done = invoke("run", shop, "--json")
    assert done.exit_code == 0
    verdicts = {row["experiment"]: row["verdict"] for row in json.loads(done.stdout)}
    assert verdicts["early"] == "invalid" != old
    change = f"early / new: {old} -> invalid"
    assert change in done.stderr and "sample_ratio" in done.stderr
    assert query(shop, "select changed_verdicts from runs") == [(None,), (change,)]


def test_a_run_with_no_verdict_says_so_and_why(tmp_path):
    rows = "experiment,variant,y\ntest,control,1\ntest,control,2"
    write_project(tmp_path, "metrics: {y: {type: mean, column: y}}", assignments=rows)
    printed = invoke("run", tmp_path).stdout
    assert "Verdicts: none." in printed and "'control' is the only variant" in printed


def test_a_project_may_lie_in_a_folder_named_like_a_url(shop, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    moved = shop.rename(shop.with_name("10%20off"))
    assert invoke("run", moved).exit_code == 0
    assert query(moved, "select count(*) from runs") == [(2,)]
    asking = moved.rename(shop.with_name("better?"))
    with pytest.raises(UserError, match="cannot write to a path with"):
        invoke("run", asking)


def misspell_a_key(shop):
    write_settings(shop, settings() | {"experimnts": {}})


def rename_a_column(shop):
    rows = pd.read_csv(shop / "events/7.csv").rename(columns={"user_id": "who"})
    rows.to_csv(shop / "events/7.csv", index=False)


def name_a_missing_file(shop):
    config = settings()
    config["sources"]["users"]["path"] = "people.csv"
    write_settings(shop, config)


def pool_an_unknown_metric(shop):
    write_settings(shop, settings() | {"syntheses": {"all": {"metric": "bougth"}}})


def mistype_the_control(shop):
    write_settings(shop, settings() | {"defaults": {"control": "nwe"}})


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (mistype_the_control, "defaults.control: there is no variant named 'nwe'"),
        (misspell_a_key, "Did you mean 'experiments'"),
        (rename_a_column, "events/7.csv: there is no column 'user_id'"),
        (name_a_missing_file, "no file matches 'people.csv'"),
        (pool_an_unknown_metric, "Did you mean 'bought'"),
    ],
)
def test_a_mistake_leaves_the_last_results(shop, mistake, message):
    before = [(shop / "output" / name).read_bytes() for name in ("ab.duckdb", "report.html")]
    mistake(shop)
    with pytest.raises(UserError, match=message):
        invoke("run", shop)
    assert [(shop / "output" / n).read_bytes() for n in ("ab.duckdb", "report.html")] == before


def test_a_mistake_exits_with_1_and_one_line(shop):
    rename_a_column(shop)
    done = command("run", shop)
    assert (done.returncode, done.stdout) == (1, "")
    (line,) = [line for line in done.stderr.splitlines() if not line.startswith("Making ")]
    assert line.startswith("Error: events/7.csv")


def test_archive_says_what_was_frozen_and_which_files_can_go(shop):
    lines = invoke("archive", shop).stdout.splitlines()
    assert "'early' and 'middle'" in lines[0] and "'late'" in lines[1]
    assert "  events/4.csv" in lines and "  events/5.csv" not in lines
    assert invoke("archive", shop).stdout.startswith("There is nothing new")
    (shop / "events/4.csv").unlink()
    (shop / "events/5.csv").unlink()
    assert "2 from the archive" in invoke("run", shop, "--accept-loss").stdout
    assert query(shop, "select min(start_day::varchar) from experiments") == [(day(0),)]


@pytest.mark.parametrize(("typed", "variant"), [("10,522", "new"), ("1.000", "control")])
def test_explain_reads_an_id_as_the_files_are_read(tmp_path, typed, variant):
    write_project(
        tmp_path,
        "metrics: {bought: {type: conversion, event: buy, within: 1d}}",
        assignments="user_id,experiment,variant\n10522,e,new\n1.000,e,control\n1,e,new",
        events="user_id,event,timestamp\n1,buy,2026-03-01",
    )
    told = invoke("explain", "e", typed, "--project", tmp_path).stdout
    assert f"In '{variant}'" in told and "a window needs an entry time" in told


def test_the_ui_refuses_a_port_that_is_taken(shop):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(UserError, match="--port"):
        invoke("ui", shop, "--port", taken.getsockname()[1])


def test_only_the_owner_can_read_the_copies_of_the_logs(shop):
    (shop / ".ab").chmod(0o755)
    invoke("run", shop)
    assert (shop / ".ab").stat().st_mode & 0o777 == 0o700


def test_telemetry_is_off_in_a_folder_named_like_a_glob(shop):
    with open_instance(shop.rename(shop.with_name("Q3 [draft]"))) as instance:
        assert not instance.telemetry_enabled
