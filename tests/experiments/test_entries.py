"""Who enters, when, and in which arm."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ab_pipeline.config.project import Config
from ab_pipeline.explanation import explain_user
from tests.experiments.small import check, delta
from tests.projects import run_project

START = pd.Timestamp("2026-03-02 10:00")
DAY, SECOND = pd.Timedelta(days=1), pd.Timedelta(seconds=1)
CONFIG = """
metrics:
  bought: {type: conversion, event: buy}
  renewed: {type: conversion, event: renew, within: 28d}
defaults: {metrics: bought}
experiments:
  followed: {end: 2026-03-08, follow_up: 28d, metrics: renewed}
  not_followed: {end: 2026-03-08, metrics: renewed}
  in_follow_up: {end: 2026-03-08, follow_up: 60d, metrics: renewed}
  rolled_out: {end: 2026-03-08, follow_up: 28d, metrics: renewed}
  late: {entry_lag: 1m}
  stopped: {split: {control: 50, b: 50}}
  undefined: {split: {control: 50, b: 50}}
  forgot_control: {split: {b: 50, c: 50}}
  triggered: {trigger: {event: checkout, where: {page: pay}}}
  trigger_moved: {trigger: checkout}
  trigger_mistyped: {trigger: chekout}
"""


class Logs:
    def __init__(self):
        self.assignments, self.events = [], []

    def arm(self, experiment, variant, count, days=10):
        """Users who enter evenly, with their number in the arm."""
        at = np.arange(count)
        users = pd.DataFrame({"user_id": [f"{experiment}-{variant}-{n}" for n in at], "n": at})
        users = users.assign(experiment=experiment, variant=variant)
        users["timestamp"] = START + pd.to_timedelta(at * days // count, unit="D")
        self.assignments.append(users)
        return users

    def do(self, users, event, after, page=None):
        self.events.append(users.assign(event=event, timestamp=users.timestamp + after, page=page))


def simulate():
    logs = Logs()
    for name in ("followed", "not_followed", "in_follow_up", "rolled_out"):
        for variant, rate in (("control", 10), ("b", 20)):
            users = logs.arm(name, variant, 1400, days=14)
            logs.do(users[users.n % 100 < np.where(users.n < 700, rate, 50)], "renew", 20 * DAY)
            logs.do(users, "visit", 30 * DAY)
            if name == "rolled_out":
                logs.assignments.append(
                    users[:700:2].assign(variant="b", timestamp=START + 13 * DAY)
                )
    for variant, slow in (("control", 6), ("b", 9)):
        users = logs.arm("late", variant, 2000)
        logs.do(users[users.n % 5 == 0], "buy", 5 * SECOND)
        users.loc[users.n // 5 % 20 < slow, "timestamp"] += 15 * SECOND
    strays = {"stopped": {"c": 400, "d": 400}, "undefined": {"undefined": 2}, "two_arms": {}}
    strays |= {"stopped_no_split": strays["stopped"], "undefined_no_split": strays["undefined"]}
    strays |= {"forgot_control": {"c": 1000}}
    for name, others in strays.items():
        for variant, count in ({"control": 1000, "b": 1000} | others).items():
            users = logs.arm(name, variant, count, days=max(count // 100, 1))
            logs.do(users[users.n % 100 < (16 if variant == "b" else 10)], "buy", SECOND)
            if variant == "b" and name == "undefined":
                logs.assignments.append(users[:3].assign(variant="undefined"))
    for name in ("triggered", "trigger_moved", "trigger_mistyped"):
        for variant, rate in (("control", 20), ("b", 30)):
            users = logs.arm(name, variant, 2000)
            every = 4 if (name, variant) == ("trigger_moved", "b") else 5
            reach, others = users[users.n % every == 0], users[users.n % 5 == 1]
            logs.do(reach, "checkout", DAY, "pay")
            logs.do(reach[reach.n // 5 % 100 < rate], "buy", DAY + SECOND)
            logs.do(others, "checkout", -SECOND, "pay")
            logs.do(others[::2], "buy", DAY)
            if name == "triggered":
                logs.do(others, "checkout", DAY, "cart")
    return {
        "assignments": pd.concat(logs.assignments).drop(columns="n"),
        "events": pd.concat(logs.events)[["user_id", "event", "timestamp", "page"]],
    }


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    return run_project(tmp_path_factory.mktemp("entries"), CONFIG, **simulate())


def verdict(tables, experiment):
    return tables.row("decisions", experiment=experiment, variant="b")


def values(tables, experiment, metric="bought"):
    row = delta(tables, metric, experiment=experiment)
    return pytest.approx([row.control_users, row.control_value, row.variant_value])


def test_follow_up_counts_later_events_of_those_who_entered_by_the_end(tables):
    assert values(tables, "followed", "renewed") == [700, 0.1, 0.2]
    experiment = tables.row("experiments", experiment="followed")
    assert experiment.has_ended and experiment.last_day == pd.Timestamp("2026-04-05")
    assert verdict(tables, "followed").verdict == "ship"


def test_an_experiment_runs_on_in_its_follow_up_and_needs_no_new_users(tables):
    assert not tables.row("experiments", experiment="in_follow_up").has_ended
    assert "new user" not in check(tables, "data_arriving", experiment="in_follow_up").detail


def test_windows_that_the_end_cuts_off_name_the_follow_up(tables):
    assert "`follow_up: 28d`" in verdict(tables, "not_followed").reason


def test_a_change_of_variant_in_the_follow_up_counts(tables):
    control = tables.row("populations", experiment="rolled_out", variant="control")
    assert (control.multiple_variants, control.outside_dates) == (350, 700)
    detail = check(tables, "rerandomised", experiment="rolled_out").detail
    assert "2026-03-15" in detail and "shorten `follow_up`" in detail


def test_entry_lag_counts_the_events_that_are_logged_before_their_assignment(tables):
    assert values(tables, "late") == [2000, 0.2, 0.2]
    assert verdict(tables, "late").verdict == "keep_running"


def test_split_chooses_the_arms(tables):
    for name in ("stopped", "undefined"):
        assert values(tables, name) == [1000, 0.1, 0.16]
        assert list(tables.decisions.query("experiment == @name").verdict) == ["ship"]
    ignored = tables.populations.query("ignored > 0")
    assert ignored[["variant", "assigned", "ignored", "analysed"]].to_numpy().tolist() == [
        ["c", 400, 400, 0],
        ["d", 400, 400, 0],
        ["undefined", 5, 5, 0],
    ]
    assert tables.row("populations", experiment="undefined", variant="b").analysed == 1000


def test_only_a_sizeable_ignored_variant_takes_its_share_of_alpha(tables):
    stopped, stray, plain = (verdict(tables, n) for n in ("stopped", "undefined", "two_arms"))
    levels = tables.estimates.query("method == 'sequential'").groupby("experiment").low_alpha.max()
    assert list(levels[["stopped", "undefined", "two_arms"]]) == [0.05 / 3, 0.05, 0.05]
    assert stray.decided_on == plain.decided_on and "shared" not in stray.reason
    assert "shared with 'c' and 'd'" in stopped.reason


def test_totals_share_alpha_with_a_dropped_arm_as_if_it_were_there(tmp_path):
    arms = ["control,1000,100", "b,1000,140", "c,1000,90"]
    rows = [f"{name},{arm}" for name in ("all", "chosen") for arm in arms]
    tables = run_project(
        tmp_path,
        "experiments: {chosen: {split: {control: 1, b: 1}}}",
        summaries="\n".join(["experiment,variant,users,conversions", *rows]),
    )
    assert list(tables.decisions.experiment) == ["all", "all", "chosen"]
    assert verdict(tables, "chosen").lift_ci_low == verdict(tables, "all").lift_ci_low
    assert tables.row("populations", experiment="chosen", variant="c").ignored == 1000


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("stopped_no_split", ["If 'c' and 'd' should", "`split: {b: 50, control: 50}`"]),
        ("undefined_no_split", ["If 'undefined' should", "`split: {b: 50, control: 50}`"]),
        ("forgot_control", ["does not name the control"]),
    ],
)
def test_a_stray_variant_is_named_with_the_fix(tables, name, words):
    found = verdict(tables, name)
    assert found.verdict == "invalid" and all(word in found.reason for word in words)


def test_users_enter_at_their_first_trigger_once_assigned(tables):
    assert values(tables, "triggered") == [400, 0.2, 0.3]
    assert tables.row("populations", experiment="triggered", variant="b").not_triggered == 1600
    assert check(tables, "trigger_balance", experiment="triggered").passed


def test_the_effect_over_everyone_assigned_stands_beside_it(tables):
    direct, diluted = (
        tables.row("overall_results", experiment="triggered", method=method)
        for method in ("direct", "diluted")
    )
    for row in (direct, diluted):
        found = [row.trigger_rate, row.control_value, row.difference, row.lift]
        assert found == pytest.approx([0.2, 280 / 2000, 40 / 2000, 40 / 280])
    for row, users, old, new, rate in ((direct, 2000, 280, 320, 1), (diluted, 400, 80, 120, 0.2)):
        test = stats.ttest_ind(np.arange(users) < new, np.arange(users) < old, equal_var=False)
        assert [row.ci_low, row.ci_high] == pytest.approx(
            rate * np.array(test.confidence_interval())
        )


def test_the_reason_gives_the_lift_over_everyone(tables):
    reason = verdict(tables, "triggered").reason
    assert "among the 20% of users" in reason and "comes to +14.3%" in reason


def test_a_trigger_that_the_variant_moves_is_invalid(tables):
    found = verdict(tables, "trigger_moved")
    assert found.verdict == "invalid"
    assert "trigger_balance failed" in found.reason and "25.0% of 'b'" in found.reason


def test_a_trigger_that_never_occurs_is_named(tables):
    assert "Did you mean 'checkout'" in verdict(tables, "trigger_mistyped").reason


def test_a_trigger_gives_an_entry_time_to_assignments_without_one(tmp_path):
    tables = run_project(
        tmp_path,
        "metrics: {bought: {type: conversion, event: buy, within: 1d}}\n"
        "defaults: {trigger: open, entry_lag: 1h}",
        assignments="user_id,experiment,variant\n1,t,control\n2,t,b\n3,t,b",
        events="""user_id,event,timestamp
            1,buy,2026-03-01 09:00:00
            1,open,2026-03-01 10:00:00
            2,open,2026-03-02 10:00:00
            2,buy,2026-03-02 10:00:00
            3,buy,2026-03-09 10:00:00""",
    )
    assert dict(tables.user_metrics[["user_id", "bought"]].to_numpy()) == {"1": 0, "2": 1}


def test_a_trigger_follows_linked_ids_and_a_date_on_the_day_of_assignment_counts(tmp_path):
    tables = run_project(
        tmp_path,
        "metrics: {bought: {type: conversion, event: buy}}\ndefaults: {trigger: open}",
        assignments="""user_id,experiment,variant,timestamp
            a,t,control,2026-03-02 10:00:00
            b,t,new,2026-03-02 10:00:00
            c,t,new,2026-03-02 10:00:00""",
        identities="anonymous_id,user_id\nb,login",
        events="""user_id,event,timestamp
            a,open,2026-03-02
            login,open,2026-03-03
            c,open,2026-03-01
            a,buy,2026-03-04 11:00:00""",
    )
    assert dict(tables.user_metrics[["user_id", "entered_at"]].to_numpy()) == {
        "a": pd.Timestamp("2026-03-02 10:00"),
        "b": pytest.approx(pd.Timestamp("2026-03-03"), abs=SECOND),
    }


@pytest.mark.parametrize(
    ("experiment", "user", "words"),
    [
        ("late", "b-0", "at 2026-03-02 09:59:15+00:00, 1m before the assignment"),
        ("triggered", "b-0", "2026-03-03 10:00:00+00:00, with their first checkout (page: pay)"),
        ("triggered", "b-1", "Left out: assigned to 'b', but with no checkout"),
        ("stopped", "c-0", "Left out: assigned to 'c', which `split` does not name"),
        ("rolled_out", "control-0", "Left out: seen in 'control' and 'b'"),
        ("followed", "b-0", "Events count for 28d after the end"),
    ],
)
def test_explain_says_what_the_design_did(tables, experiment, user, words):
    folder = tables.work.config.folder
    assert words in explain_user(folder, experiment, f"{experiment}-{user}").entry


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"trigger": {"where": {"a": "b"}}}, "name the `event`"),
        ({"split": "equal", "phases": [{"start": "2026-03-01", "split": "equal"}]}, "not both"),
        ({"phases": [{"start": f"2026-03-0{d}", "split": "equal"} for d in (8, 1)]}, "in order"),
        ({"trigger": "open"}, "`sources` has no `events`"),
    ],
)
def test_a_design_that_cannot_be_meant_is_refused(settings, words):
    config = {"sources": {"summaries": {"path": "a"}}, "experiments": {"test": settings}}
    with pytest.raises(ValueError, match=words):
        Config.model_validate(config)
