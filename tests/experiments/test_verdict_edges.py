"""Verdicts on data that do not vary, are few, or have no daily results."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tests.experiments.small import (
    DAY,
    ENTRY,
    converting,
    delta,
    normal,
    one_row_per_user,
    run_values,
)
from tests.projects import run_project

CONFIG = """
metrics:
  y: {type: mean, column: y}
  loaded: {type: conversion, column: did}
  price: {type: ratio, numerator: {column: y}, denominator: {column: did}}
  p90: {type: percentile, percentile: 90, column: ms, better: lower}
defaults: {metrics: [y]}
experiments:
  all_loaded: {metrics: [y, loaded], guardrails: {loaded: 5%}}
  slower: {metrics: [y, p90], guardrails: {p90: 5%}}
  one_buyer: {metrics: [price]}
  rare: {metrics: [loaded]}
  own_guardrail: {guardrails: {y: 5%}}
"""


def some(users, count):
    return (np.arange(users) < count).astype(float)


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    flat, slow = normal(8000, 10), normal(8000, 100)
    tests = {
        "one_price": [{"y": np.full(users, 9.99)} for users in (3077, 3100)],
        "tiny": [{"y": normal(500, 10) * 1e-160}] * 2,
        "all_loaded": [{"y": normal(2000, mean), "did": 1} for mean in (10, 11)],
        "slower": [{"y": flat, "ms": slow * factor} for factor in (1, 1.5)],
        "one_buyer": [{"y": some(500, 1) * price, "did": some(500, 1)} for price in (10.1, 30.7)],
        "no_guardrail": [{"y": normal(500, mean)} for mean in (10, 10.15)],
        "own_guardrail": [{"y": normal(500, mean)} for mean in (10, 10.15)],
        "rare": [{"did": some(1000, count)} for count in (1, 7)],
    }
    rows = pd.concat(
        pd.DataFrame(columns).assign(experiment=name, variant=variant)
        for name, arms in tests.items()
        for variant, columns in zip(["control", "new"], arms, strict=True)
    )
    rows["timestamp"] = ENTRY + rows.index % 10 * DAY
    rows["user_id"] = rows["variant"] + rows.index.astype("str")
    return run_project(tmp_path_factory.mktemp("edges"), CONFIG, assignments=rows)


@pytest.mark.parametrize("name", ["one_price", "one_buyer", "tiny"])
def test_rounding_is_no_evidence(tables, name):
    assert tables.row("decisions", experiment=name).verdict == "keep_running"


def test_a_guardrail_that_every_user_meets_holds(tables):
    assert tables.row("decisions", experiment="all_loaded").verdict == "ship"
    assert tables.row("guardrail_results", experiment="all_loaded").status == "held"


def test_a_broken_percentile_outranks_an_earlier_no_difference(tables):
    days = tables.daily_results.query("experiment == 'slower'")
    assert (days.lift_ci_low.gt(-0.01) & days.lift_ci_high.lt(0.01))[:-1].any()
    assert tables.row("decisions", experiment="slower").verdict == "do_not_ship"
    assert tables.row("guardrail_results", experiment="slower").status == "broken"


def test_few_conversions_that_look_better_are_not_written_off(tables):
    assert stats.hypergeom.cdf([0, 1], 2000, 8, 1000).sum() < 0.05
    reason = tables.row("decisions", experiment="rare").reason
    assert "looks better" in reason
    assert "under 5%" not in reason


def test_a_primary_metric_that_is_also_a_guardrail_needs_no_larger_gain(tables):
    plain, guarded = (
        tables.row("decisions", experiment=name) for name in ("no_guardrail", "own_guardrail")
    )
    assert guarded.ci_low == pytest.approx(plain.ci_low)


def test_a_project_runs_before_any_window_has_closed(tmp_path):
    users = pd.DataFrame({"user_id": range(200), "variant": ["control", "new"] * 100})
    users = users.assign(experiment="test", timestamp=ENTRY)
    events = users[["user_id"]].assign(event="buy", timestamp=ENTRY + users.index % 16 * DAY)
    config = "metrics: {bought: {type: conversion, event: buy, within: 30d}}"
    tables = run_project(tmp_path, config, assignments=users, events=events)
    assert tables.decisions.verdict.item() == "keep_running"
    assert tables.daily_results.empty and tables.exposure_results.empty


def test_a_few_users_who_happen_to_be_alike_are_no_finding(tmp_path):
    # Three users who all spend nothing come up 22% of the time, at a rate of 40%.
    arms = {"control": 9.99 * np.array(converting(100, 40)), "new": [0, 0, 0]}
    tables = run_values(tmp_path, arms, settings="split: {control: 97, new: 3}")
    assert tables.decisions.verdict.item() == "inconclusive"
    student = stats.ttest_ind(*arms.values()).pvalue
    assert delta(tables).p_value == pytest.approx(student, rel=1e-3)
    assert (tables.results.p_value > 0.1).all()


def test_a_ratio_with_one_order_in_an_arm_has_students_test_of_the_orders(tmp_path):
    orders = {"control": normal(25, 50, 20), "new": [30]}
    users = one_row_per_user({arm: [*own, *[0] * (300 - len(own))] for arm, own in orders.items()})
    config = "metrics: {y: {type: ratio, numerator: {column: y}, denominator: {column: did}}}"
    tables = run_project(tmp_path, config, assignments=users.assign(did=1.0 * (users.y != 0)))
    assert tables.decisions.verdict.item() == "inconclusive"
    student = stats.ttest_ind(*orders.values()).pvalue
    assert delta(tables).p_value == pytest.approx(student, rel=0.05)


def test_a_bot_in_a_large_arm_leaves_a_ratio_the_textbooks_standard_error(tmp_path):
    rng = np.random.default_rng(0)
    users = one_row_per_user({arm: rng.poisson(2, 2000) for arm in ("control", "new")})
    users["views"] = users.y + rng.poisson(8, 4000)
    users.loc[0, ["y", "views"]] = 200_000, 1_000_000
    config = "metrics: {y: {type: ratio, numerator: {column: y}, denominator: {column: views}}}"
    tables = run_project(tmp_path, config, assignments=users)
    variance = sum(
        (arm.y - arm.y.sum() / arm.views.sum() * arm.views).var() / arm.views.mean() ** 2 / 2000
        for _, arm in users.groupby("variant")
    )
    assert delta(tables).std_error == pytest.approx(variance**0.5, rel=1e-6)


def test_totals_of_a_small_arm_that_missed_the_buyers_are_no_finding(tmp_path):
    totals = """
        experiment,variant,users,mean,variance
        nothing,control,2000,4,900
        nothing,new,20,0,0
        little,control,2000,4,900
        little,new,20,0.5,5
    """
    tables = run_project(tmp_path, {}, summaries=totals)
    assert set(tables.decisions.verdict) == {"inconclusive"}
    nothing, little = (
        tables.row("results", experiment=name, method="delta") for name in ("nothing", "little")
    )
    assert nothing.p_value == pytest.approx(
        stats.ttest_ind_from_stats(4, 30, 2000, 0, 0, 20).pvalue, rel=1e-3
    )
    assert "varies far less" in little.note
