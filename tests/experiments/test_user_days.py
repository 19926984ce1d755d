"""A refresh adds up only the days that changed, and ends with the rows of a fresh build."""

from contextlib import closing

import pandas as pd
import pytest

from ab_pipeline.assets.graph import run_steps
from ab_pipeline.assets.workspace import Workspace
from ab_pipeline.config.loading import load_config
from tests.projects import write_project

CONFIG = """
timezone: {zone}
sources: {{events: {{path: events/*.parquet}}}}
metrics: {{revenue: {{type: mean, event: buy, value: amount{where}}}}}
"""
ASSIGNMENTS = """
user_id,experiment,variant,timestamp
1,test,control,2026-03-01 00:00:00Z
2,test,new,2026-03-01 00:00:00Z
"""


def write_day(folder, day, amount=1.0, ids=None):
    times = pd.to_datetime([f"2026-03-{day:02} {hour}:00Z" for hour in ("01", "12", "23")])
    rows = pd.DataFrame({"user_id": [1, 2, 2], "event": "buy", "timestamp": times})
    rows = rows.assign(amount=amount, **({"event_id": ids} if ids else {}))
    rows.to_parquet(folder / "events" / f"{day}.parquet")


def refreshed(folder, private=".ab"):
    """The rows of `user_days`, and the days of March that this run added up."""
    added = []
    with closing(Workspace(load_config(folder), folder / private, is_lasting=True)) as work:
        keep = work.engine.keep_where

        def noting(database, name, carried):
            added.extend(work.engine.read(name).day_number - 20512)
            keep(database, name, carried)

        work.engine.keep_where = noting
        run_steps(work, "user_days").restore("user_days")
        rows = work.engine.read("user_days")
    return rows.sort_values(["day_number", "user_id"], ignore_index=True), set(added)


def assert_is_fresh(rows, folder):
    fresh, _ = refreshed(folder, f"fresh{len(list(folder.iterdir()))}")
    pd.testing.assert_frame_equal(rows, fresh)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "events").mkdir()
    return write_project(
        tmp_path, CONFIG.format(zone="Asia/Tokyo", where=""), assignments=ASSIGNMENTS
    )


def test_new_changed_and_removed_files_touch_only_the_days_beside_them(folder):
    for day in range(1, 13):
        write_day(folder, day)
    assert refreshed(folder)[1] == set(range(1, 14))
    for change, days in (
        (lambda: write_day(folder, 13), {12, 13, 14}),
        (lambda: write_day(folder, 5, amount=7.0), {4, 5, 6}),
        ((folder / "events" / "9.parquet").unlink, {8, 9, 10}),
    ):
        change()
        rows, added = refreshed(folder)
        assert added == days
        assert_is_fresh(rows, folder)
    assert rows.measure_0.sum() == 3 * (11 + 7)


def test_an_earlier_copy_of_an_event_changes_a_later_day(folder):
    for day in range(2, 10):
        write_day(folder, day, ids=[f"{day}{letter}" for letter in "abc"])
    refreshed(folder)
    write_day(folder, 1, amount=5.0, ids=["9a", "9b", "9c"])
    assert refreshed(folder)[0].measure_0.sum() == 3 * (7 + 5)


@pytest.mark.parametrize(("zone", "where"), [("UTC", ""), ("Asia/Tokyo", ", where: {event: x}")])
def test_another_clock_or_filter_keeps_no_day(folder, zone, where):
    for day in range(1, 5):
        write_day(folder, day)
    refreshed(folder)
    write_project(folder, CONFIG.format(zone=zone, where=where), assignments=ASSIGNMENTS)
    assert_is_fresh(refreshed(folder)[0], folder)
