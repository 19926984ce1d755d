"""Each event is in the books once, and dates with no time count by their day."""

import numpy as np
import pandas as pd
import pytest

from ab_pipeline.assets import user_days
from tests.projects import run_project

START, DAY = pd.Timestamp("2026-03-02"), pd.Timedelta("1D")
METRICS = {
    "bought": {"type": "conversion", "event": "buy", "within": "3d"},
    "spent": {"type": "mean", "event": "buy", "value": "amount", "after": "1d"},
    "phone_share": {
        "type": "ratio",
        "numerator": {"event": "view", "where": {"device": "phone"}},
        "denominator": {"event": ["view", "buy"], "where": {"amount": {"above": 50}}},
    },
    "checkout": {"type": "funnel", "steps": ["view", "buy"]},
}
PICKED = {
    "bought": "event == 'buy'",
    "spent": "event == 'buy'",
    "phone_share": "(event == 'view' and device == 'phone') or (event != 'other' and amount > 50)",
    "checkout": "event != 'other'",
}
ENDS = {"early": START + pd.Timedelta("8D 13h"), "late": START + pd.Timedelta("16D 2h")}


def random_logs(seed):
    rng = np.random.default_rng(seed)

    def times(first, last, count):
        return START + pd.to_timedelta(rng.integers(first * 86400, last * 86400, count), "s")

    assignments = pd.DataFrame(
        {
            "user_id": rng.integers(0, 120, 200),
            "experiment": rng.choice(list(ENDS), 200),
            "variant": rng.choice(["control", "new"], 200),
            "timestamp": times(0, 10, 200),
        }
    )
    events = pd.DataFrame(
        {
            "user_id": rng.integers(0, 150, 9000),
            "event": rng.choice(["view", "buy", "other"], 9000),
            "timestamp": times(-12, 20, 9000),
            "amount": np.where(rng.random(9000) < 0.2, np.nan, rng.integers(1, 100, 9000)),
            "device": rng.choice(["phone", "desk"], 9000),
            "event_id": rng.integers(0, 60, 9000),
        }
    )
    return assignments, events


def by_hand(assignments, events, experiment, metric, zone):
    """The outcome of each event, one rule after another. Times are local."""
    end, own = ENDS[experiment], assignments[assignments.experiment == experiment]
    users = own[own.timestamp <= end].groupby("user_id")
    entered = users.timestamp.min()[users.variant.nunique() == 1]
    events = events.sort_values("timestamp")
    is_copy = events.duplicated(["user_id", "event", "event_id"])
    first = own.timestamp.min().tz_localize(zone).tz_convert("UTC").floor("D") - 5 * DAY
    first_day = first.tz_convert(zone).tz_localize(None).floor("D")
    entry, time = events.user_id.map(entered), events.timestamp
    is_inside = {
        "bought": (time < entry + 3 * DAY) & (entry + 3 * DAY <= end),
        "spent": time >= entry + DAY,
    }.get(metric, True) & (time <= end)
    rules = [
        (time < first_day, "before_entry"),
        (time >= end.ceil("D"), "outside_window"),
        (is_copy, "duplicates"),
        (entry.isna(), "unassigned"),
        (time < entry, "before_entry"),
        (~is_inside, "outside_window"),
        (events.amount.isna() & (metric == "spent"), "blank_values"),
    ]
    outcomes = events.assign(outcome=np.select(*zip(*rules, strict=True), "counted"))
    return outcomes.query(PICKED[metric]).outcome.value_counts().to_dict()


@pytest.mark.parametrize(
    ("seed", "zone", "by_day"), [(1, "UTC", True), (2, "Asia/Kolkata", True), (3, "UTC", False)]
)
def test_each_row_of_the_books_adds_up_to_the_metrics_events(
    tmp_path, monkeypatch, seed, zone, by_day
):
    monkeypatch.setattr(user_days, "_is_worth_adding_up", lambda _: by_day)
    assignments, events = random_logs(seed)
    config = {
        "timezone": zone,
        "metrics": METRICS,
        "defaults": {"lookback": "5d"},
        "experiments": {name: {"end": end.isoformat()} for name, end in ENDS.items()},
    }
    books = run_project(tmp_path, config, assignments=assignments, events=events).event_counts
    assert len(books) == len(ENDS) * len(METRICS)
    for (experiment, metric), row in books.set_index(["experiment", "metric"]).iterrows():
        assert row.sum() == len(events.query(PICKED[metric]))
        assert row[row != 0].to_dict() == by_hand(assignments, events, experiment, metric, zone)


DATED = """user_id,event,timestamp,amount
    1,buy,2026-03-01,1
    1,buy,2026-03-02,10
    1,buy,2026-03-03,100
    1,buy,2026-03-04,1000
    2,buy,2026-03-02,10
    2,view,2026-03-02 09:00:00,
    2,view,2026-03-02 11:00:00,
    2,view,2026-03-09 11:00:00,"""


@pytest.mark.parametrize("zone", ["UTC", "America/New_York"])
@pytest.mark.parametrize(("rule", "on_entry_day"), [("count", 1), ("skip", 0)])
def test_a_date_on_the_day_of_entry_is_never_the_pre_period(tmp_path, zone, rule, on_entry_day):
    config = {
        "timezone": zone,
        "sources": {"events": {"entry_day": rule}},
        "metrics": {
            "spent": {"type": "mean", "event": "buy", "value": "amount"},
            "soon": {"type": "mean", "event": "buy", "value": "amount", "within": "1d"},
            "amounts": {"type": "mean", "event": "buy", "distinct": "amount"},
            "views": {"type": "mean", "event": "view"},
            "checkout": {"type": "funnel", "steps": ["view", "buy"]},
            "wait": {"type": "time_to", "event": "buy", "within": "2d", "better": "lower"},
        },
    }
    assignments = """user_id,experiment,variant,timestamp
        1,e,control,2026-03-02 10:00:00
        2,e,new,2026-03-02 10:00:00"""
    tables = run_project(tmp_path, config, assignments=assignments, events=DATED)
    one, two = (tables.row("user_metrics", user_id=user) for user in "12")
    assert (one.spent, one.soon) == (1100 + 10 * on_entry_day, 100 + 10 * on_entry_day)
    assert one.amounts == 2 + on_entry_day
    assert one.wait == pytest.approx(0 if on_entry_day else 14)
    assert (two.views, two.checkout) == (2, on_entry_day)
    assert tables.row("log_statistics", metric="spent", variant="control").mean_px == 1
    books = tables.row("event_counts", metric="spent")
    assert (books.counted, books.before_entry) == (2 + 2 * on_entry_day, 1)


def test_many_dates_on_the_day_of_entry_forbid_no_difference(tmp_path):
    users = np.arange(8000)
    assignments = pd.DataFrame(
        {
            "user_id": users,
            "experiment": np.where(users < 4000, "same_day", "later"),
            "variant": np.where(users % 2, "new", "control"),
            "timestamp": START + pd.Timedelta("10h"),
        }
    )
    dates = np.where(users < 4000, START.date(), (START + DAY).date())
    events = pd.DataFrame({"user_id": users, "event": "buy", "timestamp": dates})[users % 8 > 1]
    config = "{metrics: {bought: {type: conversion, event: buy}}, defaults: {margin: 20%}}"
    decisions = run_project(tmp_path, config, assignments=assignments, events=events).decisions
    assert list(decisions.verdict) == ["no_difference", "keep_running"]
    assert "dilutes the lift" in decisions.reason.iloc[1]


@pytest.mark.parametrize("time", ["10:14:59.999999", "10:14:59.999998", "10:15:00.000001"])
def test_beside_dates_a_true_time_at_the_edge_of_a_quarter_hour_stays_a_time(tmp_path, time):
    metrics = {
        "checkout": {"type": "funnel", "steps": ["view", "cart"]},
        "bought": {"type": "conversion", "event": "buy"},
    }
    assignments = """user_id,experiment,variant,timestamp
        1,e,control,2026-03-02 10:00:00
        2,e,new,2026-03-02 11:00:00"""
    steps = [f"{user},view,2026-03-02 {time}\n{user},cart,2026-03-02 12:00:00" for user in "12"]
    dates = [f"1,buy,2026-03-0{day}" for day in range(1, 10)]
    events = "\n".join(["user_id,event,timestamp", *steps, *dates])
    tables = run_project(tmp_path, {"metrics": metrics}, assignments=assignments, events=events)
    assert tables.make("user_metrics").work.context.timing.dated == ("buy",)
    # The second user's view came before their entry.
    assert list(tables.user_metrics.sort_values("user_id").checkout) == [1, 0]
