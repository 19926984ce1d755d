"""Who is in an experiment, and which of their events count."""

import pandas as pd
import pytest

from ab_pipeline.errors import UserError
from tests.experiments.small import PURCHASES, check, delta, one_row_per_user
from tests.projects import run_project

ASSIGNED = """user_id,experiment,variant,timestamp
    1,test,control,2026-03-01 10:00:00
    2,test,new,2026-03-01 10:00:00
"""
EVENTS = "user_id,event,timestamp,amount\n"


def value_of(tables, user, metric="revenue"):
    return tables.row("user_metrics", user_id=user)[metric]


def test_event_before_entry_is_not_counted_and_one_at_entry_is(tmp_path):
    events = EVENTS + "1,purchase,2026-03-01 09:59:00,5\n2,purchase,2026-03-01 10:00:00,7"
    tables = run_project(tmp_path, PURCHASES, assignments=ASSIGNED, events=events)
    assert (value_of(tables, "1", "bought"), value_of(tables, "2", "bought")) == (0, 1)


def test_user_assigned_three_times_counts_once(tmp_path):
    repeats = ASSIGNED + "2,test,new,2026-03-02 10:00:00\n2,test,new,2026-03-03 10:00:00"
    events = EVENTS + "2,purchase,2026-03-04 10:00:00,10"
    row = delta(run_project(tmp_path, PURCHASES, assignments=repeats, events=events), "revenue")
    assert (row.variant_users, row.variant_value) == (1, 10)


def test_user_in_both_variants_is_in_neither(tmp_path):
    both = ASSIGNED + "3,test,new,2026-03-01 10:00:00\n3,test,control,2026-03-02 10:00:00"
    tables = run_project(
        tmp_path, PURCHASES, assignments=both, events=EVENTS + "3,purchase,2026-03-04,10"
    )
    assert set(tables.user_metrics.user_id) == {"1", "2"}
    assert check(tables, "multiple_variants").value == 1
    assert tables.row("populations", variant="new").multiple_variants == 1


def test_another_variant_outside_the_dates_does_not_leave_a_user_out(tmp_path):
    assigned = ASSIGNED + "2,test,control,2026-02-20 10:00:00\n2,test,rollout,2026-03-09 10:00:00"
    config = PURCHASES + "defaults: {start: 2026-03-01, end: 2026-03-05}"
    tables = run_project(
        tmp_path, config, assignments=assigned, events=EVENTS + "2,purchase,2026-03-04,10"
    )
    assert delta(tables, "revenue").variant_value == 10


@pytest.mark.parametrize(
    ("zone", "last_counted", "first_late"),
    [
        ("UTC", "2026-03-14T23:59:59Z", "2026-03-15T00:00:00Z"),
        ("America/Los_Angeles", "2026-03-15T06:59:59Z", "2026-03-15T07:00:00Z"),
    ],
)
def test_the_whole_last_day_counts_in_the_projects_zone(tmp_path, zone, last_counted, first_late):
    config = PURCHASES + f"timezone: {zone}\ndefaults: {{end: 2026-03-14}}"
    events = EVENTS + f"2,purchase,{last_counted},1\n2,purchase,{first_late},10"
    assert value_of(run_project(tmp_path, config, assignments=ASSIGNED, events=events), "2") == 1


@pytest.mark.parametrize("day", ["2026-03-08", "2026-11-01"])
def test_days_begin_at_local_midnight_when_the_clocks_change(tmp_path, day):
    midnights = pd.date_range(pd.Timestamp(day) - pd.Timedelta(days=1), periods=4)
    times = [t + pd.Timedelta(seconds=s) for t in midnights for s in (-1, 0)]
    events = EVENTS + "\n".join(f"2,purchase,{time},1" for time in times)
    tables = run_project(
        tmp_path, PURCHASES + "timezone: America/New_York", assignments=ASSIGNED, events=events
    )
    days = tables.daily_arms.query("metric == 'revenue' and variant == 'new'").set_index("day")
    assert list(days.value[midnights]) == [3, 5, 7, 8]


def test_as_of_cuts_events_and_entries_and_ends_the_experiment(tmp_path):
    assigned = ASSIGNED + "3,test,new,2026-03-06 10:00:00"
    events = EVENTS + "2,purchase,2026-03-05 23:00:00,1\n2,purchase,2026-03-06 00:00:00,10"
    for end, has_ended in (("2026-03-05", True), ("2026-03-06", False)):
        config = PURCHASES + f"as_of: 2026-03-05\ndefaults: {{end: {end}}}"
        tables = run_project(tmp_path / end, config, assignments=assigned, events=events)
        assert (delta(tables, "revenue").variant_users, value_of(tables, "2")) == (1, 1)
        assert tables.experiments.has_ended.item() == has_ended


def test_rows_dated_far_away_neither_end_the_experiment_nor_stretch_its_days(tmp_path):
    times = ["1970-01-01", "2026-03-02", "2026-03-03", "2099-01-01"]
    events = EVENTS + "\n".join(f"2,purchase,{time},1" for time in times)
    config = PURCHASES + "defaults: {end: 2026-03-14}"
    tables = run_project(tmp_path, config, assignments=ASSIGNED, events=events)
    assert not tables.experiments.has_ended.item()
    assert tables.daily_results.day.nunique() == 3
    assert check(tables, "far_dates").value == 1


def test_a_small_new_experiment_after_a_long_pause_is_no_outlier(tmp_path):
    assigned = ASSIGNED + "1,next,control,2027-06-01 10:00:00\n2,next,new,2027-06-01 10:00:00"
    events = EVENTS + "1,view,2026-03-02,\n" * 1000 + "2,purchase,2027-06-02,4"
    tables = run_project(tmp_path, PURCHASES, assignments=assigned, events=events)
    assert delta(tables, "revenue", experiment="next").variant_value == 4


@pytest.mark.parametrize(("settings", "revenue"), [("{start: 2026-03-02}", 10), ("{}", 11)])
def test_assignments_with_no_time_enter_at_the_start(tmp_path, settings, revenue):
    assigned = "user_id,experiment,variant\n1,test,control\n2,test,new"
    events = EVENTS + "2,purchase,2026-03-01,1\n2,purchase,2026-03-02,10"
    tables = run_project(
        tmp_path, f"{PURCHASES}defaults: {settings}", assignments=assigned, events=events
    )
    assert value_of(tables, "2") == revenue


def test_a_window_with_no_entry_time_is_null_with_a_note(tmp_path):
    tables = run_project(
        tmp_path,
        "metrics: {bought: {type: conversion, event: purchase, within: 1d}}",
        assignments="user_id,experiment,variant\n1,test,control\n2,test,new",
        events=EVENTS + "2,purchase,2026-03-01,1",
    )
    assert pd.isna(delta(tables, "bought").variant_value)
    assert "set `start`" in delta(tables, "bought").note


def test_no_winner_while_the_windows_are_open(tmp_path):
    users = one_row_per_user(
        {"control": [0] * 200, "new": [0] * 200}, timestamp=pd.Timestamp("2026-03-01")
    )
    early = users[users.variant == "new"].assign(
        event="purchase", timestamp=pd.Timestamp("2026-03-01 01:00")
    )
    config = (
        "as_of: 2026-03-01\nmetrics: {bought: {type: conversion, event: purchase, within: 72h}}"
    )
    tables = run_project(tmp_path, config, assignments=users, events=early)
    assert tables.decisions.verdict.item() == "keep_running"
    assert "still open: 400" in delta(tables, "bought").note
    assert tables.populations.window_open.sum() == 400


def test_a_window_includes_its_start_and_not_its_end(tmp_path):
    config = """
    as_of: 2026-04-01
    metrics: {revenue: {type: mean, event: purchase, value: amount, after: 1d, within: 2d}}
    """
    times = {"03-02 09:59:59": 1, "03-02 10:00:00": 2, "03-03 09:59:59": 4, "03-03 10:00:00": 8}
    events = EVENTS + "\n".join(
        f"2,purchase,2026-{time},{amount}" for time, amount in times.items()
    )
    assert value_of(run_project(tmp_path, config, assignments=ASSIGNED, events=events), "2") == 6


def test_rows_with_no_event_id_are_all_kept(tmp_path):
    events = "user_id,event,timestamp,amount,event_id\n" + "\n".join(
        f"2,purchase,2026-03-02,{amount},{event_id}"
        for amount, event_id in [(1, "x"), (1, "x"), (10, ""), (10, "")]
    )
    assert (
        value_of(run_project(tmp_path, PURCHASES, assignments=ASSIGNED, events=events), "2") == 21
    )


@pytest.mark.parametrize(
    ("where", "revenue"),
    [
        ("{device: Mobile}", 3),
        ("{device: [mobile, tv]}", 7),
        ("{device: {not: mobile}}", 12),
        ("{amount: {above: 1, at_most: 4}}", 6),
        ("{plan: 3}", 9),
        ("{paid: true}", 5),
        ('{device: "x\') or true --"}', 0),
    ],
)
def test_where_picks_events(tmp_path, where, revenue):
    events = """user_id,event,timestamp,amount,device,plan,paid
        2,purchase,2026-03-02,1,mobile,3,TRUE
        2,purchase,2026-03-02,2,MOBILE,30,FALSE
        2,purchase,2026-03-02,4,tv,03,yes
        2,purchase,2026-03-02,8,,3.0,"""
    config = f"metrics: {{revenue: {{type: mean, event: purchase, value: amount, where: {where}}}}}"
    assert (
        value_of(run_project(tmp_path, config, assignments=ASSIGNED, events=events), "2") == revenue
    )


def test_names_that_differ_in_letter_case_are_one_and_the_health_says_so(tmp_path):
    assigned = ASSIGNED + "3,Test,NEW,2026-03-01 10:00:00\n4,test,new,2026-03-01 10:00:00"
    events = EVENTS + "2,purchase,2026-03-02,1\n3,Purchase,2026-03-02,2"
    tables = run_project(tmp_path, PURCHASES, assignments=assigned, events=events)
    assert delta(tables, "revenue", experiment="test", variant="new").variant_value == 1
    assert "'NEW' and 'new'" in check(tables, "letter_case").detail


def test_letter_case_tells_apart_only_the_events_that_the_config_spells_both_ways(tmp_path):
    config = """
    metrics:
      upper: {type: mean, event: [Buy, view], value: amount, where: {amount: {below: 16}}}
      lower: {type: mean, event: buy, value: amount}
    """
    rows = [("Buy", 1), ("buy", 2), ("view", 4), ("VIEW", 8), ("view", 16)]
    events = EVENTS + "\n".join(f"2,{name},2026-03-02,{amount}" for name, amount in rows)
    tables = run_project(tmp_path, config, assignments=ASSIGNED, events=events)
    assert (value_of(tables, "2", "upper"), value_of(tables, "2", "lower")) == (13, 2)


def test_a_spelling_that_is_told_apart_and_never_occurs_fails_a_check(tmp_path):
    config = "metrics: {upper: {type: mean, event: Buy}, lower: {type: mean, event: buy}}"
    events = EVENTS + "2,buy,2026-03-02,1"
    tables = run_project(tmp_path, config, assignments=ASSIGNED, events=events)
    assert "'Buy' never occurs. Did you mean 'buy'" in check(tables, "events_found").detail


def test_a_ratios_cap_holds_where_a_users_denominator_is_negative(tmp_path):
    users = one_row_per_user({"control": [1, -50], "new": [50, 50]}, per=[-1, -1, 2, 0])
    config = """
    metrics: {r: {type: ratio, numerator: {column: y}, denominator: {column: per}, cap: 10}}
    """
    found = run_project(tmp_path, config, assignments=users).user_metrics.sort_values("user_id")
    assert list(found.r_numerator) == [1, -10, 20, 50]


def test_history_ends_at_the_first_assignment_even_before_the_start(tmp_path):
    assigned = ASSIGNED + "2,test,new,2026-02-25 00:00:00"
    history = {"02-10": 1, "02-11": 2, "02-24": 4, "02-26": 8}
    events = EVENTS + "\n".join(
        f"2,purchase,2026-{day},{amount}" for day, amount in history.items()
    )
    config = PURCHASES + "as_of: 2026-03-05\ndefaults: {start: 2026-03-01}"
    tables = run_project(tmp_path, config, assignments=assigned, events=events)
    assert tables.row("log_statistics", metric="revenue", variant="new").mean_px == 6


def test_a_segment_is_what_was_known_at_entry(tmp_path):
    assigned = """user_id,experiment,variant,timestamp,plan
        1,test,control,2026-03-01,free
        2,test,new,2026-03-01,trial
        2,test,new,2026-03-02,paid"""
    config = PURCHASES + "defaults: {segments: [plan]}"
    tables = run_project(
        tmp_path, config, assignments=assigned, events=EVENTS + "2,purchase,2026-03-03,1"
    )
    assert set(tables.segment_results.segment) == {"free", "trial"}


def test_every_row_twice_gives_the_same_results(tmp_path):
    users = one_row_per_user({"control": [1, 2, 3], "new": [2, 4, 9]})
    config = "metrics: {y: {type: mean, column: y}}"
    twice = run_project(tmp_path / "twice", config, assignments=pd.concat([users, users]))
    assert (delta(twice).variant_users, delta(twice).variant_value) == (3, 5)
    no_ids = pd.concat([users, users]).drop(columns="user_id")
    assert delta(run_project(tmp_path / "no ids", config, assignments=no_ids)).variant_users == 6


def test_conflicting_rows_get_a_message_unless_the_user_is_in_two_variants(tmp_path):
    config = "metrics: {y: {type: mean, column: y}}"
    rows = "user_id,experiment,variant,y\n1,test,control,1\n2,test,new,1\n3,test,new,1\n"
    assert (
        delta(
            run_project(tmp_path / "a", config, assignments=rows + "3,test,control,5")
        ).variant_users
        == 1
    )
    with pytest.raises(UserError, match="user '3' conflict in the column 'y'"):
        delta(run_project(tmp_path / "b", config, assignments=rows + "3,test,new,5"))


def test_ids_stay_text_when_another_source_stores_them_as_numbers(tmp_path):
    assigned = one_row_per_user({"control": [0], "new": [0]}).assign(user_id=[1, 7])
    ids = {"7": 1, "007": 10, "guest": 100}
    events = EVENTS + "\n".join(f"{user},purchase,2026-03-02,{paid}" for user, paid in ids.items())
    assert value_of(run_project(tmp_path, PURCHASES, assignments=assigned, events=events), "7") == 1


def test_events_of_other_users_alone_stop_the_run(tmp_path):
    tables = run_project(
        tmp_path, PURCHASES, assignments=ASSIGNED, events=EVENTS + "u2,purchase,2026-03-02,1"
    )
    with pytest.raises(UserError, match=r"also in the assignments\. Theirs look like 'u2'"):
        delta(tables)


def test_a_missing_column_is_named_with_the_nearest(tmp_path):
    events = "user_id,event,timestamp,amont\n2,purchase,2026-03-02,1"
    with pytest.raises(UserError, match=r"metrics\.revenue.*'amount'\. Did you mean 'amont'"):
        delta(run_project(tmp_path, PURCHASES, assignments=ASSIGNED, events=events))


def test_a_row_with_no_variant_is_rejected(tmp_path):
    assigned = ASSIGNED + "3,test,,2026-03-01 10:00:00"
    tables = run_project(
        tmp_path, PURCHASES, assignments=assigned, events=EVENTS + "2,purchase,2026-03-02,1"
    )
    assert list(tables.rejected_rows.line) == [4]
    assert tables.populations.assigned.sum() == 2


@pytest.mark.parametrize(
    "dates", ["as_of: 2020-01-01", "defaults: {start: 2030-01-01}", "defaults: {end: 2020-01-01}"]
)
def test_dates_that_let_nobody_enter_give_null_results_with_the_reason(tmp_path, dates):
    events = EVENTS + "1,purchase,2026-03-02,5"
    tables = run_project(tmp_path, PURCHASES + dates, assignments=ASSIGNED, events=events)
    row = delta(tables, "revenue")
    assert pd.isna(row.difference)
    assert "no users" in row.note
    assert tables.row("decisions").verdict in ("keep_running", "inconclusive")


@pytest.mark.parametrize(("condition", "orders"), [('""', 2), ("{not: ''}", 1), ("{not: null}", 1)])
def test_where_can_ask_for_an_empty_cell(tmp_path, condition, orders):
    events = "user_id,event,timestamp,coupon\n" + "".join(
        f"1,purchase,2026-03-02,{coupon}\n" for coupon in ("", "", "ten")
    )
    config = f"metrics: {{orders: {{type: mean, event: purchase, where: {{coupon: {condition}}}}}}}"
    tables = run_project(tmp_path, config, assignments=ASSIGNED, events=events)
    assert value_of(tables, "1", "orders") == orders


def test_a_column_that_an_experiment_lacks_is_null_there_and_not_zero(tmp_path):
    measured = one_row_per_user({"control": [1, None, 0, 1], "new": [1, 1, 1, None]})
    both = pd.concat([measured, measured.assign(experiment="other", y=None)])
    config = "metrics: {y: {type: conversion, column: y}}"
    tables = run_project(tmp_path, config, assignments=both.astype({"y": float}))
    row, lacking = delta(tables, experiment="test"), delta(tables, experiment="other")
    assert (row.control_value, row.variant_value) == (0.5, 0.75)
    assert lacking[["control_value", "difference", "p_value"]].isna().all()
    assert "no value for any user" in lacking.note
