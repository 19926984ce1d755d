import gzip
import shutil

import pandas as pd
import pytest

from ab_pipeline.errors import UserError
from ab_pipeline.incremental.archiving import archive_experiments
from tests.operations.shop import (
    assert_same,
    built_afresh,
    day,
    events,
    published,
    query,
    refresh,
    settings,
    write_settings,
    write_shop,
)
from tests.projects import run_and_publish, write_project


def test_with_no_change_only_the_history_grows(shop):
    before = published(shop)
    assert refresh(shop) == []
    assert_same(published(shop), before)
    history = "select run, files, rows, experiments, config is null, new_files is null from runs"
    rows = 6 * 150 + 8 * 300 + 400
    assert query(shop, history) == [(1, 15, rows, 3, False, False), (2, 15, rows, 3, True, True)]


def test_a_new_week_recomputes_only_the_running_experiment(shop, tmp_path):
    events(8).to_csv(shop / "events/8.csv", index=False)
    assert refresh(shop) == ["late"]
    assert query(shop, "select new_files from runs where run = 2") == [("events/8.csv",)]
    assert_same(published(shop), built_afresh(shop, tmp_path / "fresh"))


def test_late_events_recompute_the_experiment_whose_history_they_fall_in(shop):
    late = events(2, seed=1)
    late[late["timestamp"] > day(19)].to_csv(shop / "events/late.csv", index=False)
    assert refresh(shop) == ["middle"]


def test_renamed_and_repeated_files_and_later_settings_recompute_nothing(shop):
    (shop / "events/0.csv").rename(shop / "events/first.csv")
    shutil.copy(shop / "assignments/3.csv", shop / "assignments/3 (1).csv")
    config = settings()
    config["experiments"]["early"] |= {"margin": 0.2, "tags": {"area": "cart"}}
    config["experiments"]["middle"]["end"] = day(33)
    write_settings(shop, config)
    assert refresh(shop) == ["middle"]
    assert query(shop, "select margin from experiments where experiment = 'early'") == [(0.2,)]


def test_a_refresh_follows_every_setting_that_could_be_taken_for_a_later_one(shop, tmp_path):
    config = settings()
    percentile = {"type": "percentile", "percentile": 75, "event": "buy", "value": "amount"}
    config["metrics"]["large_order"] = percentile
    write_settings(shop, config)
    run_and_publish(shop)
    config["experiments"]["early"]["alpha"] = 0.3
    config["experiments"]["middle"] |= {
        "margin": "20%",
        "priors": {"bought": {"no_effect": 0.9}},
        "economics": {"bought": {"value": 5, "users": 1000}},
    }
    write_settings(shop, config)
    assert refresh(shop) == ["early"]
    assert_same(published(shop), built_afresh(shop, tmp_path / "fresh"))


def test_an_event_id_that_was_seen_long_before_counts_once_in_a_refresh(tmp_path):
    folder = write_shop(tmp_path / "shop", ids=True)
    run_and_publish(folder)
    total = "select sum(revenue) from user_metrics where experiment = 'late'"
    before = query(folder, total)
    again = events(0, ids=True).assign(timestamp=pd.Timestamp(day(55)))
    again.to_csv(folder / "events/again.csv", index=False)
    assert refresh(folder) == ["late"]
    assert query(folder, total) == before


def test_a_new_file_that_settles_the_decimal_mark_of_an_old_one_recomputes_it(tmp_path):
    config = {
        "sources": {"events": {"path": "events*.csv"}},
        "metrics": {"revenue": {"type": "mean", "event": "buy", "value": "amount"}},
        "defaults": {"end": "2026-01-02"},
    }
    header = "user_id,event,timestamp,amount\n"
    folder = write_project(
        tmp_path,
        config,
        assignments="user_id,experiment,variant\na,test,control\nb,test,new",
        events=header + "a,buy,2026-01-01,1.250\nb,view,2026-01-03,",
    )
    run_and_publish(folder)
    assert query(folder, "select sum(revenue) from user_metrics") == [(1.25,)]
    (folder / "events_2.csv").write_text(header + 'a,buy,2026-01-09,"1.250,50"\n')
    run_and_publish(folder)
    assert query(folder, "select sum(revenue) from user_metrics") == [(1250,)]


def test_vanished_files_stop_the_run_until_the_loss_is_accepted(shop):
    before = published(shop)
    (shop / "events/4.csv").unlink()
    message = r"'events/4.csv': gone .* needed by 'middle'\..*ab-pipeline archive.*--accept-loss"
    with pytest.raises(UserError, match=message):
        run_and_publish(shop)
    assert_same(published(shop), before)
    assert refresh(shop, accept_loss=True) == ["middle"]
    assert refresh(shop) == []


@pytest.mark.parametrize("content", ["", "user_id,event,timestamp,amount\n"])
def test_emptied_files_stop_the_run_as_vanished_ones_do(shop, content):
    for week in (3, 4):
        (shop / f"events/{week}.csv").write_text(content)
    with pytest.raises(UserError, match=r"3\.csv' and 'events/4\.csv': gone or emptied"):
        run_and_publish(shop)


@pytest.mark.parametrize(
    ("pattern", "needed_by"),
    [
        ("assignments/[01].csv", "'early'"),
        ("*/*.csv", "'early', 'late' and 'middle'"),
    ],
)
def test_the_stop_names_the_experiments_that_needed_the_files(shop, pattern, needed_by):
    for path in shop.glob(pattern):
        path.unlink()
    with pytest.raises(UserError, match=f"needed by {needed_by}\\."):
        run_and_publish(shop)


def test_a_column_that_went_with_its_file_is_only_needed_until_archiving(shop):
    (shop / "users.csv").unlink()
    with pytest.raises(UserError, match=r"column 'country'.*Gone since the last run: 'users.csv'"):
        run_and_publish(shop)
    archive_experiments(shop)
    run_and_publish(shop)
    assert query(shop, "select count(distinct segment) from segment_results") == [(3,)]


def test_files_that_were_compressed_or_merged_are_not_lost(shop):
    before = published(shop)["results"]
    old, *weeks = [shop / f"events/{week}.csv" for week in (0, 3, 4)]
    old.with_suffix(".csv.gz").write_bytes(gzip.compress(old.read_bytes()))
    pd.concat(map(pd.read_csv, weeks)).to_csv(shop / "events/month.csv", index=False)
    for path in (old, *weeks):
        path.unlink()
    run_and_publish(shop)
    pd.testing.assert_frame_equal(published(shop)["results"], before)


def test_a_mistyped_path_is_refused_even_though_others_may_be_empty(shop):
    config = settings()
    config["sources"]["events"]["path"] = ["events/*", "evnets/*"]
    write_settings(shop, config)
    with pytest.raises(UserError, match="no file matches 'evnets/"):
        run_and_publish(shop)
