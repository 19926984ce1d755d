"""Where the data stop, for the project and for each metric."""

import numpy as np
import pandas as pd
import pytest

from ab_pipeline.analysis.logs.data_end import horizon_of
from ab_pipeline.config.loading import load_config
from ab_pipeline.tables.internal import DAY_LENGTH
from tests.projects import run_project, write_project

MONDAY = 20_514
CONFIG = """
sources: {assignments: {path: a.csv}, events: {path: e.csv}}
metrics:
  views: {type: mean, event: view}
  orders: {type: mean, event: [order, order_placed]}
  per_view: {type: ratio, numerator: {event: order}, denominator: {event: view}}
"""
rng = np.random.default_rng(0)


def steady(a_day, until, since=0):
    """Days since a Monday."""
    return np.random.default_rng(a_day).uniform(since, until, int(a_day * (until - since)))


def by_day(times, **names):
    instants = ((MONDAY + times) * DAY_LENGTH).astype(np.int64)
    rows = pd.DataFrame({"utc_day": instants // DAY_LENGTH, "at": instants}).groupby("utc_day")
    return rows.agg(row_count=("at", "size"), last_at=("at", "max")).reset_index().assign(**names)


@pytest.fixture(scope="module")
def ends(tmp_path_factory):
    """The day on which the events stop, each metric's that stops earlier, and the last awaited."""
    config = load_config(write_project(tmp_path_factory.mktemp("ends"), CONFIG))

    def find(entries=None, **events):
        assigned = by_day(steady(500, 10) if entries is None else entries, experiment="e")
        logged = pd.concat(by_day(times, event=name) for name, times in events.items())
        horizon = horizon_of(config, assigned, logged.reset_index(drop=True), ())
        instants = {"all": horizon.events_until, **horizon.stops}
        instants["complete"] = horizon.complete_until(config.metrics)
        return {name: round(at / DAY_LENGTH - MONDAY, 1) for name, at in instants.items()}

    return find


WEEKDAYS = steady(300, 21)[steady(300, 21) % 7 < 5]
OFFICE_HOURS = steady(900, 21)[np.abs(steady(900, 21) % 1 - 0.5) < 0.2]


@pytest.mark.parametrize(
    "events",
    [
        {"order": steady(1, 17)},
        {"order": WEEKDAYS},
        {"order": OFFICE_HOURS},
        {"order": steady(200, 3) + rng.exponential(1, 600)},
        {"order": steady(300, 21), "billing": rng.uniform(0, 50, 60)},
        {"order": np.append(steady(300, 21), rng.uniform(30, 50, 40))},
        {"order": np.append(steady(300, 21), 25)},
        {"order": steady(300, 21), "entries": np.append(steady(500, 21), [40, 41])},
    ],
    ids=["rare", "weekdays", "nights", "dies away", "scheduled", "clocks", "one row", "entries"],
)
def test_neither_a_natural_silence_nor_a_few_rows_ahead_move_the_end(ends, events):
    assert ends(view=steady(5000, 21), **events) == {"all": 21, "complete": 21}


def test_a_late_table_stops_its_own_metrics_and_is_waited_for(ends):
    found = ends(view=steady(5000, 18), order=steady(300, 15.5))
    assert found == {"all": 18, "orders": 15.5, "per_view": 15.5, "complete": 15.5}


def test_orders_that_dwindle_after_the_last_entry_do_not_keep_an_export_from_ending(ends):
    orders = steady(200, 10) + rng.uniform(0, 2, 2000)
    assert ends(view=steady(5000, 15), order=orders)["complete"] == 15


def test_an_event_that_is_no_longer_logged_is_not_waited_for(ends):
    assert ends(view=steady(5000, 40), order=steady(300, 15.5))["complete"] == 40


def test_a_renamed_event_does_not_stop_a_metric_that_lists_both_names(ends):
    found = ends(view=steady(5000, 18), order=steady(300, 15.5), order_placed=steady(300, 18, 15.5))
    assert "orders" not in found


def test_assignments_neither_hold_the_events_back_nor_move_them_on(ends):
    assert ends(steady(500, 5), view=steady(5000, 18))["all"] == 18
    assert ends(steady(500, 21), view=steady(5000, 18))["all"] == 18


def test_a_trickle_of_orders_after_a_mailing_is_no_stray(ends):
    orders = steady(20, 14)
    found = ends(steady(90_000, 1), sent=steady(90_000, 1), order=orders)
    assert found["complete"] == round(orders.max(), 1)


def test_a_metric_counts_all_its_events_only_as_far_as_the_latest_of_them_is_loaded(tmp_path):
    def at(days):
        return pd.Timestamp("2026-03-02") + pd.to_timedelta(days, "D").round("s")

    users, entered = np.arange(2000), np.arange(2000) / 200 + 0.001
    variants = np.where(users % 2, "new", "control")
    assignments = pd.DataFrame(
        {"user_id": users, "experiment": "e", "variant": variants, "timestamp": at(entered)}
    )
    views = pd.DataFrame({"user_id": users, "event": "view", "timestamp": at(entered)})
    config = CONFIG.replace("sources", "#") + (
        "  soon: {type: conversion, event: order, within: 2d}\ndefaults: {end: 2026-03-11}"
    )
    events = pd.concat([views, views[:1501].assign(event="order")])
    tables = run_project(tmp_path, config, assignments=assignments, events=events)
    values = tables.arm_statistics.groupby("metric").agg({"users": "sum", "value": "mean"})
    assert values.users["soon"] == 1101
    assert values.value[["views", "per_view", "soon"]].tolist() == [1, 1, 1]
    assert tables.populations.window_open.sum() == 899
    assert not tables.row("experiments").has_ended
