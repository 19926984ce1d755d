"""A refresh adds up only the days that changed, and ends with the rows of a fresh build."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ab_pipeline.assets.graph import run_step, run_steps, steps_for
from ab_pipeline.assets.workspace import Workspace, open_workspace
from ab_pipeline.config.loading import load_config
from ab_pipeline.incremental import days as event_days
from ab_pipeline.warehouse.engine import DuckDBEngine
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

        def noting(database, name, *rest):
            if name == "user_days":
                added.extend(work.engine.read(name).day_number - 20512)
            keep(database, name, *rest)

        work.engine.keep_where = noting
        run_steps(work, "user_days").restore("user_days")
        rows = work.engine.read("user_days")
    return rows.sort_values(["day_number", "user_id"], ignore_index=True), set(added)


def assert_is_fresh(rows, folder):
    fresh, _ = refreshed(folder, f"fresh{len(list(folder.iterdir()))}")
    pd.testing.assert_frame_equal(rows, fresh)


@pytest.fixture(autouse=True)
def one_day_at_a_time(monkeypatch):
    monkeypatch.setattr(event_days, "EVENTS_PER_SLICE", 1)
    monkeypatch.setattr(event_days, "EVENTS_PER_OPENING", 0)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "events").mkdir()
    return write_project(
        tmp_path, CONFIG.format(zone="Asia/Tokyo", where=""), assignments=ASSIGNMENTS
    )


def test_new_changed_and_removed_files_touch_only_their_own_days(folder):
    for day in range(1, 13):
        write_day(folder, day)
    assert refreshed(folder)[1] == set(range(1, 14))
    for change, days in (
        (lambda: write_day(folder, 13), {13, 14}),
        (lambda: write_day(folder, 5, amount=7.0), {5, 6}),
        ((folder / "events" / "9.parquet").unlink, {9, 10}),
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


def test_event_ids_may_vanish_and_come_back(folder):
    for ids, purchases in ((["a", "b", "b"], 2), (None, 3), (["a", "b", "b"], 2)):
        write_day(folder, 1, ids=ids)
        assert refreshed(folder)[0].measure_0.sum() == purchases


def test_a_link_that_as_of_reveals_makes_an_earlier_event_a_copy(folder):
    write_day(folder, 1, ids=["a", "a", "b"])
    links = "anonymous_id,user_id,timestamp\n1,2,2026-03-05 00:00:00Z"
    for as_of, purchases in (("2026-03-03", 3), ("2026-03-06", 2)):
        config = CONFIG.format(zone="UTC", where="") + f"as_of: {as_of}"
        write_project(folder, config, assignments=ASSIGNMENTS, identities=links)
        assert refreshed(folder)[0].measure_0.sum() == purchases


@pytest.mark.parametrize(("ids", "purchases"), [(None, 3), (["a", "b", "b"], 2)])
def test_each_step_may_run_on_its_own(folder, ids, purchases):
    write_day(folder, 1, ids=ids)
    for step in steps_for("user_metrics"):
        with open_workspace(folder) as work:
            run_step(step, work)
    with open_workspace(folder) as work:
        assert work["user_metrics"].revenue.sum() == purchases


def test_a_date_before_1970_stays_on_its_day(folder):
    early = ASSIGNMENTS.replace("2026-03-01", "1969-12-01")
    write_project(folder, CONFIG.format(zone="UTC", where=""), assignments=early)
    for count, day in enumerate(pd.date_range("1969-12-27", periods=3), 1):
        rows = pd.DataFrame({"user_id": [1, 2], "event": "buy", "timestamp": day, "amount": 1.0})
        rows.to_parquet(folder / "events" / f"{count}.parquet")
        assert refreshed(folder)[0].measure_0.sum() == 2 * count


@pytest.mark.parametrize("ids_collide", [False, True])
def test_copies_count_once_whichever_day_they_fall_on(folder, monkeypatch, ids_collide):
    rng, start = np.random.default_rng(1), pd.Timestamp("2026-03-01", tz="UTC")
    times = start + pd.to_timedelta(np.sort(rng.choice(6 * 86400, 600, replace=False)), "s")
    rows = pd.DataFrame({"user_id": rng.integers(1, 3, 600), "timestamp": times}).assign(
        event=rng.choice(["buy", "view"], 600),
        amount=rng.integers(1, 99, 600),
        event_id=rng.choice([*map(str, range(400)), *[None] * 40], 600),
    )
    if ids_collide:
        create = DuckDBEngine.create

        def with_seven_hashes(engine, name, statement, *, is_view):
            weak = "hash(concat(user_id, event_id)) % 7"
            engine.connection.execute(f"create or replace macro few(user_id, event_id) as {weak}")
            sql = statement.sql.replace("hash(events.user_id", "few(events.user_id")
            create(engine, name, replace(statement, sql=sql), is_view=is_view)

        monkeypatch.setattr(DuckDBEngine, "create", with_seven_hashes)
    for day, own in rows.groupby(times.day):
        own.to_parquet(folder / "events" / f"{day}.parquet", index=False)
        so_far = rows[times.day <= day]
        is_copy = so_far.duplicated(["user_id", "event", "event_id"]) & so_far.event_id.notna()
        wanted = so_far.amount[~is_copy & (so_far.event == "buy")].sum()
        assert refreshed(folder)[0].measure_0.sum() == wanted
    assert is_copy.sum() > 20


@pytest.mark.parametrize(("zone", "where"), [("UTC", ""), ("Asia/Tokyo", ", where: {event: x}")])
def test_another_clock_or_filter_keeps_no_day(folder, zone, where):
    for day in range(1, 5):
        write_day(folder, day)
    refreshed(folder)
    write_project(folder, CONFIG.format(zone=zone, where=where), assignments=ASSIGNMENTS)
    assert_is_fresh(refreshed(folder)[0], folder)


def test_a_new_day_cuts_only_the_days_that_it_must_and_every_user_has_their_own_sum(
    tmp_path, monkeypatch
):
    """Users enter in the middle of days, and look back two."""
    rng, start = np.random.default_rng(0), pd.Timestamp("2026-03-01")
    times = start + pd.to_timedelta(np.sort(rng.integers(8 * 86400, size=4000)), "s")
    events = pd.DataFrame({"user_id": rng.integers(60, size=4000), "timestamp": times})
    events = events.assign(event="buy", amount=rng.integers(1, 9, 4000))
    entries = (
        events[times >= start + pd.Timedelta(days=2)].groupby("user_id").sample(random_state=0)
    )
    entries = entries[["user_id", "timestamp"]].assign(
        experiment="test", variant=["control", "new"] * 30
    )
    config = CONFIG.format(zone="UTC", where="") + "defaults: {lookback: 2d}\n"
    config = config.replace("sources: {", "sources: {assignments: {path: assignments/*}, ")
    (tmp_path / "ab.yaml").write_text(config)
    cut, create = set(), DuckDBEngine.create

    def noting(engine, name, statement, *, is_view):
        create(engine, name, statement, is_view=is_view)
        if name == "cut_day_pieces":
            cut.update(engine.read(name).first_at // 86_400_000_000 - 20512)

    def days_cut_by_a_run(last_day):
        cut.clear()
        logs = {"events": events, "assignments": entries}
        logs = {name: rows[rows.timestamp.dt.day <= last_day] for name, rows in logs.items()}
        for source, rows in logs.items():
            (tmp_path / source).mkdir(exist_ok=True)
            for day, own in rows.groupby(rows.timestamp.dt.day):
                own.to_parquet(tmp_path / source / f"{day}.parquet", index=False)
        with closing(Workspace(load_config(tmp_path), tmp_path / ".ab", is_lasting=True)) as work:
            run_steps(work, "user_metrics").restore("user_metrics")
            found = work.engine.read("user_metrics").astype({"user_id": int})
            before = work["log_statistics"].eval("mean_px * users").sum()
        pairs = logs["events"].merge(logs["assignments"], on="user_id", suffixes=("", "_entry"))
        since = (pairs.timestamp - pairs.timestamp_entry) / pd.Timedelta(days=1)
        wanted = pairs[since >= 0].groupby("user_id").amount.sum()
        assert found.set_index("user_id").revenue.to_dict() == wanted.to_dict()
        assert before == pytest.approx(pairs.amount[since.between(-2, 0, "left")].sum())
        return cut

    monkeypatch.setattr(DuckDBEngine, "create", noting)
    assert days_cut_by_a_run(7) == set(range(1, 8))
    assert days_cut_by_a_run(8) == {6, 8}
    events.loc[times.day == 4, "amount"] += 1
    assert days_cut_by_a_run(8) == {4}
    entries.loc[entries.timestamp.dt.day == 5, "timestamp"] -= pd.Timedelta(minutes=1)
    assert days_cut_by_a_run(8) == {3, 5}
