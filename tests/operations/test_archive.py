import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from ab_pipeline.config.loading import load_config
from ab_pipeline.errors import UserError
from ab_pipeline.incremental.archive import Archive
from ab_pipeline.incremental.archiving import archive_experiments, restore_experiments
from tests.operations.shop import (
    WEEKS,
    assert_same,
    assignments,
    built_afresh,
    day,
    events,
    published,
    query,
    refresh,
    settings,
    write_settings,
)
from tests.projects import run_and_publish, write_project


def results_of(tables):
    """Without users, files and the count of earlier events, which falls when logs are deleted."""
    kept = {name: t for name, t in tables.items() if name not in ("user_metrics", "source_files")}
    counts = kept["event_counts"]
    earlier = counts["before_entry"].mask(counts["experiment"] == "late", 0)
    return kept | {"event_counts": counts.assign(before_entry=earlier)}


def test_finished_experiments_keep_every_result_after_their_logs_are_deleted(shop):
    before = published(shop)
    done = archive_experiments(shop)
    assert (done.added, done.unfinished) == (["early", "middle"], ["late"])
    assert done.spare_files == [
        *(f"assignments/{week}.csv" for week in (0, 1, 3, 4)),
        *(f"events/{week}.csv" for week in range(5)),
    ]
    for name in done.spare_files:
        (shop / name).unlink()
    run_and_publish(shop)
    assert len(before["synthesis"].dropna(subset="ssmu")) > 0
    assert_same(results_of(published(shop)), results_of(before))
    assert query(shop, "select distinct experiment from user_metrics") == [("late",)]
    assert "user_1" not in done.path.read_text()


def test_an_experiment_with_no_verdict_is_not_frozen_and_its_logs_are_still_needed(tmp_path):
    rows = "experiment,variant,y\n" + "a,control,1\na,new,2\nb,old,1\nb,new,2\n" * 2
    write_project(tmp_path, "metrics: {y: {type: mean, column: y}}", assignments=rows)
    run_and_publish(tmp_path)
    done = archive_experiments(tmp_path)
    assert (done.added, done.undecided, done.spare_files) == (["a"], ["b"], [])
    assert archive_experiments(tmp_path, ["b"]).spare_files == ["assignments.csv"]


def test_the_archive_alone_is_enough_even_after_the_logs_vanished_first(shop, tmp_path):
    before = published(shop)
    for path in list(shop.rglob("*.csv")):
        path.unlink()
    archive_experiments(shop, list(WEEKS))
    config = settings()
    del config["experiments"]
    write_settings(shop, config)
    run_and_publish(shop)
    assert_same(results_of(published(shop)), results_of(before))
    assert_same(built_afresh(shop, tmp_path / "clone"), published(shop))


def test_the_archive_wins_over_logs_until_the_experiment_is_restored(shop):
    value = "select variant_value from results where experiment = 'early' and method = 'delta'"
    frozen = query(shop, value)
    archive_experiments(shop)
    events(1, seed=5).to_csv(shop / "events/late.csv", index=False)
    config = settings()
    config["experiments"]["early"]["tags"] = {"area": "cart"}
    write_settings(shop, config)
    assert "early" not in refresh(shop)
    assert query(shop, value) == frozen
    assert query(shop, "select value from experiment_tags") == [("cart",), ("search",)]
    restore_experiments(shop, ["early"])
    assert "early" in refresh(shop)
    assert query(shop, value) != frozen


def test_archived_results_are_published_beside_an_experiment_with_no_control(shop):
    archive_experiments(shop)
    config = settings()
    config["experiments"]["late"]["control"] = "absent"
    write_settings(shop, config)
    run_and_publish(shop)
    assert query(shop, "select experiment from decisions") == [("early",), ("middle",)]


def test_an_experiment_is_not_restored_once_its_logs_are_gone(shop):
    archive_experiments(shop)
    (shop / "events/0.csv").unlink()
    with pytest.raises(UserError, match=r"events/0\.csv: it is gone"):
        restore_experiments(shop, ["early"])


@pytest.mark.parametrize("lose", [Path.unlink, lambda path: path.write_text("\n")])
def test_a_vanished_archive_stops_the_run_and_can_be_written_again(shop, lose):
    before, done = published(shop), archive_experiments(shop)
    (shop / "events/1.csv").unlink()
    run_and_publish(shop)
    lose(done.path)
    with pytest.raises(UserError, match=r"ab\.archive: gone .* logs of 'early'\."):
        run_and_publish(shop)
    archive_experiments(shop)
    run_and_publish(shop)
    assert_same(results_of(published(shop)), results_of(before))
    with pytest.raises(UserError, match=r"events/1\.csv: it is gone"):
        restore_experiments(shop, ["early"])


def test_the_archive_may_be_deleted_while_its_logs_remain(shop):
    path = archive_experiments(shop).path
    run_and_publish(shop)
    path.unlink()
    assert {"early", "middle"} <= set(refresh(shop))


def test_the_files_of_an_experiment_that_was_just_restored_are_not_spare(shop):
    archive_experiments(shop)
    run_and_publish(shop)
    restore_experiments(shop, ["early"])
    spare = archive_experiments(shop, ["late"]).spare_files
    assert "events/7.csv" in spare and "events/0.csv" not in spare


def test_vanished_totals_stop_the_run_and_can_be_archived_by_name(tmp_path):
    rows = "experiment,variant,users,conversions\n{0},control,900,90\n{0},new,900,{1}\n"
    folder = write_project(tmp_path, {"sources": {"summaries": {"path": "*.csv"}}})
    for name, conversions in (("a", 99), ("b", 120)):
        (folder / f"{name}.csv").write_text(rows.format(name, conversions))
    run_and_publish(folder)
    before = published(folder)
    (folder / "a.csv").unlink()
    with pytest.raises(UserError, match=r"needed by 'a'\..*archive --experiment NAME"):
        run_and_publish(folder)
    archive_experiments(folder, ["a"])
    run_and_publish(folder)
    assert_same(results_of(published(folder)), results_of(before))


def test_an_archive_of_format_1_opens_with_columns_and_tables_it_does_not_know(tmp_path):
    rows = {"columns": ["variant", "verdict", "from_a_later_release"], "rows": [["b", "ship", 1]]}
    entry = {"format": 1, "experiment": "007é", "archived_on": "2026-01-01", "version": "0.1.0"}
    entry |= {"paths": [], "files": [], "tables": {"decisions": rows, "unknown": rows}}
    line = json.dumps(entry, ensure_ascii=False)
    (tmp_path / "ab.archive").write_text(f"{line}\r\n\r\n" * 2, encoding="utf-8-sig")
    decisions = Archive.of(tmp_path).frames["decisions"]
    assert decisions.dropna(axis=1).to_numpy().tolist() == [["007é", "b", "ship"]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("<<<<<<< HEAD", "line 1: the archive is damaged"),
        ('{"format": 1, "experiment": "a"}', "line 1: the archive is damaged .archived_on"),
        ('{"format": 2}', "line 1: a later release wrote it"),
    ],
)
def test_an_archive_that_cannot_be_read_is_refused(tmp_path, line, message):
    (tmp_path / "ab.archive").write_text(line)
    with pytest.raises(UserError, match=message):
        Archive.of(tmp_path)


def test_archiving_needs_results_and_a_known_name(shop):
    with pytest.raises(UserError, match="Did you mean 'early'"):
        archive_experiments(shop, ["erly"])
    shutil.rmtree(shop / "output")
    with pytest.raises(UserError, match="no results to archive"):
        archive_experiments(shop)


@pytest.mark.parametrize(
    "edit",
    [
        lambda config: config["experiments"]["middle"].update(end=day(48)),
        lambda config: config["defaults"].update(alpha=0.1),
        lambda config: config["metrics"]["bought"].update(within="1d"),
    ],
    ids=["a later end", "a default", "a metric"],
)
def test_results_that_ab_yaml_no_longer_asks_for_are_not_frozen(shop, edit):
    config = settings()
    edit(config)
    write_settings(shop, config)
    with pytest.raises(UserError, match=r"'middle': ab\.yaml has changed since the last run"):
        archive_experiments(shop)
    assert not (shop / "ab.archive").exists()


def test_no_file_is_called_spare_that_a_run_has_yet_to_look_at(shop):
    with (shop / "assignments/0.csv").open("a") as file:
        file.write(f"user_1,next,control,{day(55)}\n")
    spare = archive_experiments(shop).spare_files
    assert "assignments/1.csv" in spare and "assignments/0.csv" not in spare
    config = settings()
    config["experiments"]["late"]["lookback"] = "30d"
    write_settings(shop, config)
    assert archive_experiments(shop).spare_files == []


def test_a_new_test_under_an_archived_name_stops_the_run_until_it_is_renamed(shop):
    archive_experiments(shop)
    assignments("Early", 7, count=300).to_csv(shop / "assignments/again.csv", index=False)
    with pytest.raises(UserError, match=f"'early' is archived, but has 300 new .* from {day(49)}"):
        run_and_publish(shop)
    assignments("early_2", 7, count=300).to_csv(shop / "assignments/again.csv", index=False)
    assert "early_2" in refresh(shop)


@pytest.mark.parametrize(
    "rows",
    [
        assignments("early", 2, count=300),
        assignments("early", 7, count=300).assign(variant="new"),
        assignments("early", 7, count=30),
    ],
    ids=["left on", "rolled out", "strays"],
)
def test_a_flag_that_is_still_logged_after_archiving_is_no_new_test(shop, rows):
    archive = Archive.of(archive_experiments(shop).path.parent)
    days = rows.assign(utc_day=(rows["timestamp"] - pd.Timestamp(0)).dt.days, row_count=1)
    archive.require_finished(load_config(shop), days)
    with pytest.raises(UserError, match="new assignments"):
        both = pd.concat([days.assign(variant=name, row_count=99) for name in ("control", "new")])
        archive.require_finished(load_config(shop), both.assign(utc_day=both["utc_day"] + 30))


def test_an_archived_experiment_cannot_be_extended_unnoticed(shop):
    archive_experiments(shop)
    config = settings()
    config["experiments"]["middle"]["end"] = day(48)
    write_settings(shop, config)
    with pytest.raises(UserError, match=f"archived with its end on {day(34)}.*--restore middle"):
        run_and_publish(shop)
