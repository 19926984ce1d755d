"""What a metric makes of empty values, negative amounts, open windows and a moving denominator."""

import re

import numpy as np
import pytest

from ab_pipeline.api import plan
from ab_pipeline.assets.launch import run_project as publish
from ab_pipeline.config.loading import load_config
from ab_pipeline.config.project import MOST_METRICS
from ab_pipeline.errors import UserError
from ab_pipeline.explanation import explain_user
from tests.experiments.small import DAY, delta, logs, run_values
from tests.manual import page
from tests.projects import run_project, write_project


def in_both(*event):
    return [(arm, *event) for arm in ("control", "new")]


def run(folder, metric, sources):
    return run_project(folder, f"metrics: {{y: {{{metric}}}}}", **sources)


def values(tables):
    row = delta(tables)
    return pytest.approx((row.control_value, row.variant_value))


HOURS = {"control": [40, 56] * 50 + [np.nan] * 900, "new": [40, 56] * 100 + [np.nan] * 800}


def test_empty_cells_give_no_result_until_the_metric_says_what_they_mean(tmp_path):
    tables = run_values(tmp_path, HOURS, "type: mean, better: lower")
    assert tables.results[["difference", "std_error", "p_value"]].isna().all(axis=None)
    assert "1,700 users with no value. Add `missing: skip`" in delta(tables).note
    decision = tables.row("decisions")
    assert decision.verdict == "inconclusive" and "`missing: skip`" in decision.reason
    assert tables.user_metrics.y.isna().sum() == 1700


def test_skipped_cells_are_left_out_and_counted(tmp_path):
    tables = run_values(tmp_path, HOURS, "type: mean, missing: skip")
    row = delta(tables)
    assert values(tables) == (48, 48) and (row.control_users, row.variant_users) == (100, 200)
    assert row.note == "Left out: 1,700 users with no value."


def test_a_subtracted_column_with_empty_cells_needs_missing_too(tmp_path):
    arms, refunds = {"control": [5, 7], "new": [6, 9]}, [1, np.nan, 2, 3]
    metric = "type: mean, minus: {column: refunds}"
    assert np.isnan(delta(run_values(tmp_path, arms, metric, refunds=refunds)).difference)
    zeros = run_values(tmp_path / "zeros", arms, f"{metric}, missing: zero", refunds=refunds)
    assert values(zeros) == (5.5, 5)


def test_the_last_value_needs_missing_too(tmp_path):
    sources = logs(4, *in_both([0, 1], "plan", 1, 5), *in_both([0], "plan", 3, 9))
    tables = run(tmp_path, "type: mean, event: plan, value: amount, per_user: last", sources)
    assert np.isnan(delta(tables).difference) and "`missing: skip`" in delta(tables).note
    assert tables.daily_arms.value.isna().all()


RATING = "type: ratio, numerator: {event: review, value: amount}, denominator: {event: review}"


@pytest.mark.parametrize(
    ("metric", "blank", "expected", "note"),
    [
        ("type: average, event: review, value: amount", 100, (4, 4), "Left out: 120 events"),
        (RATING, 100, None, "Use `type: average`"),
        (f"{RATING}, missing: skip", 100, (4, 4), "Left out: 120 events"),
        (RATING, 20, (3.6, 3.6), "Counted as 0: 40 events"),
    ],
)
def test_empty_ratings_do_not_pass_for_an_effect(tmp_path, metric, blank, expected, note):
    reviews = [
        (arm, who, "review", 1, stars)
        for arm, blanks in (("control", 20), ("new", blank))
        for who, stars in ((range(blanks), None), (range(blanks, 200), 4))
    ]
    tables = run(tmp_path, metric, logs(400, *reviews))
    assert values(tables) == expected if expected else np.isnan(delta(tables).difference)
    assert note in delta(tables).note


def test_more_buyers_with_the_same_baskets_do_not_move_the_average(tmp_path):
    orders = [
        (arm, range(first, buyers, 2), "buy", 1, amount)
        for arm, buyers in (("control", 200), ("new", 400))
        for first, amount in ((0, 30), (1, 50))
    ]
    tables = run(tmp_path, "type: average, event: buy, value: amount", logs(1000, *orders))
    assert values(tables) == (40, 40) and delta(tables).p_value == pytest.approx(1)


REFUNDS = (
    *in_both(range(100), "buy", 1, 50),
    *in_both(range(10), "refund", 2, -50),
    ("new", [200], "refund", 2, -20_000),
)


@pytest.mark.parametrize(("cap", "expected"), [("500", (9, 8)), ("p99", (9, 8.9))])
def test_a_cap_limits_both_sides_of_zero(tmp_path, cap, expected):
    metric = f"type: mean, event: [buy, refund], value: amount, cap: {cap}"
    assert values(run(tmp_path, metric, logs(500, *REFUNDS))) == expected


def test_subtracting_negative_amounts_is_a_message(tmp_path):
    metric = "type: mean, event: buy, value: amount, minus: {event: refund, value: amount}"
    with pytest.raises(UserError, match=r"metrics\.y: .* negative already.*Remove `minus`"):
        delta(run(tmp_path, metric, logs(500, *REFUNDS)))


def test_users_whose_window_has_not_begun_are_left_out(tmp_path):
    sources = logs(20, *in_both(range(6), "visit", 8, None))
    is_late = sources["assignments"].index % 20 >= 10
    sources["assignments"].loc[is_late, "timestamp"] += 5 * DAY
    tables = run(tmp_path, "type: conversion, event: visit, after: 7d", sources)
    assert values(tables) == (0.6, 0.6) and tables.populations.window_open.tolist() == [10, 10]


TRIAL_TO_PAID = "type: funnel, steps: [trial, paid], per: first_step"


def trials(payers):
    events = [("control", range(4000), "trial"), ("new", range(5800), "trial")]
    events += [("control", range(2000), "paid"), ("new", range(payers), "paid")]
    return logs(20_000, *((*event, 1, None) for event in events))


def test_a_rate_that_falls_as_its_numerator_rises_gets_no_verdict(tmp_path):
    decision = run(tmp_path, TRIAL_TO_PAID, trials(payers=2320)).row("decisions")
    assert decision.verdict == "keep_running"
    assert "a lift of -20.0%" in decision.reason and "0.116 against 0.1 (+16.0%" in decision.reason


def test_a_rate_that_falls_with_its_numerator_keeps_its_verdict(tmp_path):
    decision = run(tmp_path, TRIAL_TO_PAID, trials(payers=1800)).row("decisions")
    assert decision.verdict == "do_not_ship"


def test_a_plan_counts_the_users_that_a_metric_skips(tmp_path):
    publish(write_project(tmp_path, f"metrics: {{y: {{{TRIAL_TO_PAID}}}}}", **trials(2320)))
    planned, starters = plan(project=tmp_path, lift=0.1), plan(baseline=0.5, lift=0.1)
    assert planned.users[0] == pytest.approx(starters.users[0] / 0.2, rel=0.01)


def test_a_sum_past_the_largest_number_says_so(tmp_path):
    sources = logs(5, *in_both(range(3), "buy", 1, 5), *[("new", [0], "buy", 1, 1.7e308)] * 2)
    note = delta(run(tmp_path, "type: sum, event: buy, value: amount", sources)).note
    assert "too large" in note and "no events" not in note


def test_explain_tells_of_steps_and_refunds(tmp_path):
    config = """metrics:
      checkout: {type: funnel, steps: [cart, buy]}
      net: {type: mean, event: buy, value: amount, minus: {event: refund, value: amount}}"""
    events = [("buy", 1, 20), ("cart", 2, None), ("buy", 3, 30), ("refund", 4, 5)]
    write_project(tmp_path, config, **logs(2, *(("new", [0], *event) for event in events)))
    found = explain_user(tmp_path, "test", "new0")
    assert [outcome for *_, outcome in found.events] == [
        "checkout: not step 2, out of order or too late; net: counted, 20",
        "checkout: step 1",
        "checkout: step 2; net: counted, 30",
        "net: subtracted, 5",
    ]
    assert dict(found.values) == {
        "checkout": "1",
        "checkout, step 1: cart": "reached at 2026-03-04 00:00:00+00:00",
        "checkout, step 2: buy": "reached at 2026-03-05 00:00:00+00:00",
        "net": "45",
    }


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ("type: time_to, event: a, within: 7d", "add `better: lower`"),
        ("type: time_to, event: a, better: lower", "add `within`"),
        ("type: funnel, steps: [a]", "needs 2 to 20 `steps`"),
        ("type: funnel, steps: [a, {evnt: b}]", "Did you mean 'event'"),
        ("type: funel, steps: [a, b]", "it must be 'conversion'"),
        ("type: average, event: a", "`value` is missing"),
        ("type: average, column: a", "an average metric takes no `column`"),
        ("type: conversion, event: a, distinct: b", "without `at_least`"),
        ("type: mean, event: a, per_user: last", "name the `value`"),
        ("type: mean, event: a, value: b, minus: {event: c}", "give it a `value`"),
        ("type: mean, event: a, cap: -500", "write 500, which limits"),
    ],
)
def test_keys_that_do_not_fit_are_a_message(tmp_path, metric, message):
    write_project(tmp_path, f"metrics: {{y: {{{metric}}}}}", assignments="a", events="a")
    with pytest.raises(UserError, match=message):
        load_config(tmp_path)


def test_too_many_metrics_are_refused_before_any_file_is_read(tmp_path):
    metrics = {f"m{at}": {"type": "mean", "event": "a"} for at in range(MOST_METRICS + 1)}
    write_project(tmp_path, {"metrics": metrics}, assignments="a", events="a")
    with pytest.raises(UserError, match="the limit is 1,000"):
        load_config(tmp_path)


def test_every_recipe_in_the_docs_gives_a_result(tmp_path):
    recipes = "".join(re.findall(r"(?s)```yaml\n(.*?)```", page("metrics")))
    names = "view click cart trial paid signup login purchase refund review visit plan_change game"
    days = (1, 7.5, 15)
    sources = logs(3, *(e for n in names.split() for d in days for e in in_both([0, 1], n, d, 5)))
    columns = dict.fromkeys(["stars", "mrr", "score", "load_ms", "session_id"], 1)
    sources["events"] = sources["events"].assign(page="pricing", **columns)
    sources["assignments"] = sources["assignments"].assign(survey_rating=4, spend=2)
    config = "metrics:\n" + re.sub("(?m)^", "  ", recipes)
    arms = run_project(tmp_path, config, **sources).arm_statistics
    assert arms.metric.nunique() == recipes.count("type:") and arms.value.notna().all()
