"""Small inputs whose results are known, and which other tools have got wrong."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ab_pipeline.errors import UserError
from tests.experiments.small import converting, delta, normal, one_row_per_user, run_values
from tests.projects import run_project


def test_empty_revenue_counts_as_zero_where_the_metric_says_so(tmp_path):
    arms = {"control": [np.nan, 4], "new": [np.nan, np.nan, 9]}
    row = delta(run_values(tmp_path, arms, "type: mean, missing: zero"))
    assert (row.variant_users, row.control_value, row.variant_value) == (3, 2, 3)


def test_the_control_is_not_guessed_from_sort_order(tmp_path):
    arms = {"a": converting(1000, 120), "b": converting(1000, 100)}
    row = delta(run_values(tmp_path, arms, "type: conversion", "control: b"))
    assert (row.variant, row.lift) == ("a", pytest.approx(0.2))


def test_no_control_is_a_message_that_lists_the_variants(tmp_path):
    with pytest.raises(UserError, match=r"'new' and 'old'\. Which is the control"):
        _ = run_values(tmp_path, {"old": [1, 2], "new": [3, 4]}).decisions


def test_negative_values_give_a_positive_lift_with_ordered_bounds(tmp_path):
    tables = run_values(tmp_path, {"control": [-11, -10, -9], "new": [-6, -5, -4]})
    row = delta(tables)
    assert (row.difference, row.lift) == (5, 0.5)
    assert 0 < row.lift_ci_low < 0.5 < row.lift_ci_high
    assert tables.bayesian_results.prob_better.item() > 0.99


def test_lift_interval_is_fiellers(tmp_path):
    users = 40_000
    arms = {"control": normal(users, 10, users**0.5), "new": normal(users, 12, users**0.5)}
    row = delta(run_values(tmp_path, arms))
    assert (row.lift_ci_low, row.lift_ci_high) == pytest.approx((-0.0679, 0.5638), abs=1e-4)


def test_unbounded_lift_interval_is_null_and_the_difference_keeps_its_own(tmp_path):
    row = delta(run_values(tmp_path, {"control": normal(100, 1, 6), "new": normal(100, 2, 6)}))
    assert np.isnan([row.lift_ci_low, row.lift_ci_high]).all()
    assert "unbounded" in row.note
    assert row.ci_high == pytest.approx(1 + stats.t.ppf(0.975, 198) * 0.72**0.5)


def test_ratio_with_no_denominator_is_null_with_a_note(tmp_path):
    users = one_row_per_user({"control": [0] * 5, "new": [0] * 5})
    config = "metrics: {ctr: {type: ratio, numerator: {event: click}, denominator: {event: view}}}"
    tables = run_project(
        tmp_path, config, assignments=users, events="user_id,event,timestamp\n1,click,2026-03-01"
    )
    row = delta(tables, "ctr")
    assert np.isnan([row.control_value, row.difference, row.p_value]).all()
    assert "no events to divide by" in row.note


def test_segment_with_one_treated_user_is_null_and_the_others_are_computed(tmp_path):
    country = ["DE", "DE", "FR", "FR", "DE", "DE", "DE", "FR"]
    arms = {"control": [1, 2, 3, 4], "new": [2, 3, 7, 9]}
    tables = run_values(tmp_path, arms, settings="segments: [country]", country=country)
    lone, other = (tables.row("segment_results", method="delta", segment=s) for s in ("FR", "DE"))
    assert np.isnan([lone.difference, lone.std_error, lone.p_value]).all()
    assert "only one user" in lone.note
    assert other.p_value == pytest.approx(
        stats.ttest_ind([1, 2], [2, 3, 7], equal_var=False).pvalue
    )


def test_segments_add_up_when_most_users_have_no_value(tmp_path):
    country = (["DE"] * 2 + [None] * 48) * 2
    arms = {"control": range(50), "new": range(50)}
    rows = run_values(
        tmp_path, arms, settings="segments: [country]", country=country
    ).segment_results
    assert rows.query("method == 'delta'")[["control_users", "variant_users"]].sum().sum() == 100


def test_a_segment_with_too_many_values_is_refused(tmp_path):
    arms = {"control": range(600), "new": range(600)}
    with pytest.raises(UserError, match="'visit' has 1,200 values"):
        delta(run_values(tmp_path, arms, settings="segments: [visit]", visit=range(1200)))


def test_values_near_a_billion_keep_their_variance(tmp_path):
    tables = run_values(tmp_path, {"control": normal(2000, 1e9), "new": normal(2000, 1e9, seed=1)})
    assert tables.arm_statistics.variance.to_numpy() == pytest.approx(1, rel=1e-5)
    bootstrap = tables.row("results", method="bootstrap")
    assert bootstrap.std_error == pytest.approx((2 / 2000) ** 0.5, rel=0.1)
    assert pd.isna(bootstrap.note)


def test_sums_of_32_bit_integers_do_not_overflow(tmp_path):
    events = pd.DataFrame({"user_id": 1, "event": "buy", "amount": np.array([2e9, 2e9], "int32")})
    tables = run_project(
        tmp_path,
        "metrics: {y: {type: sum, event: buy, value: amount}}",
        assignments=one_row_per_user({"control": [0], "new": [0]}),
        events=events.assign(timestamp=pd.Timestamp("2026-03-01")),
    )
    assert delta(tables).variant_value == 4e9


def test_a_cap_on_rare_purchases_is_never_zero(tmp_path):
    arms = {"control": [0] * 498 + [10, 20], "new": [0] * 497 + [30, 40, 50]}
    assert set(run_values(tmp_path, arms, "type: mean, cap: p99").arm_statistics.cap) == {50}


@pytest.mark.parametrize(("cap", "means"), [("3", [2, 3]), ("p50", [2, 3]), ("100%", [2, 50])])
def test_one_cap_serves_all_arms(tmp_path, cap, means):
    tables = run_values(
        tmp_path, {"control": [1, 2, 3], "new": [10, 40, 100]}, f"type: mean, cap: {cap}"
    )
    assert list(tables.arm_statistics.value) == means


def test_capping_a_ratio_does_not_bias_it(tmp_path):
    orders = np.array(([1] * 19 + [50]) * 2 + [1] * 200)
    users = one_row_per_user({"control": orders[:20], "new": orders[20:]}, spent=orders * 20)
    parts = "numerator: {column: spent}, denominator: {column: y}"
    config = f"metrics: {{y: {{type: ratio, {parts}, cap: p99}}}}"
    row = delta(run_project(tmp_path, config, assignments=users))
    assert (row.control_value, row.variant_value) == pytest.approx((20, 20))


@pytest.mark.parametrize("kind", ["mean", "conversion"])
def test_history_equal_to_the_outcome_leaves_a_variance_of_zero(tmp_path, kind):
    arms = {"control": [0, 0, 1, 1], "new": [0, 0, 1, 1]}
    tables = run_values(tmp_path, arms, f"type: {kind}, history: before", before=[0, 0, 1, 1] * 2)
    row = tables.row("results", method="cuped")
    assert (row.difference, row.std_error) == (0, 0)
    assert np.isnan(row.p_value)
    assert tables.decisions.verdict.item() == "inconclusive"


def test_cuped_can_be_turned_off(tmp_path):
    arms = {"control": [0, 1, 2], "new": [0, 2, 1]}
    tables = run_values(tmp_path, arms, "type: mean, history: before", "cuped: no", before=range(6))
    assert "cuped" not in set(tables.results.method)


def test_a_conversion_column_that_holds_two_is_a_message(tmp_path):
    with pytest.raises(UserError, match=r"(?s)(?=.*\by\b)(?=.*\b2\b)"):
        delta(run_values(tmp_path, {"control": [0, 2], "new": [0, 1]}, "type: conversion"))


def test_few_conversions_get_an_exact_test(tmp_path):
    arms = {"control": converting(9000, 2), "new": converting(1000, 2)}
    row = delta(run_values(tmp_path, arms, "type: conversion"))
    table = stats.hypergeom(10_000, 4, 1000)
    assert row.p_value == pytest.approx(2 * table.sf(2) + table.pmf(2))
    assert row.ci_low <= 0 < row.ci_high


def test_no_conversions_at_all_give_an_interval_and_no_lift(tmp_path):
    row = delta(run_values(tmp_path, {"control": [0] * 100, "new": [0] * 100}, "type: conversion"))
    assert row.ci_high == pytest.approx(stats.binomtest(0, 100).proportion_ci(method="wilson").high)
    assert (row.p_value, np.isnan(row.lift)) == (pytest.approx(1), True)


@pytest.mark.parametrize("percentile", [7, 50, 95, 99.9])
def test_percentile_of_a_column_is_the_smallest_value_that_reaches_it(tmp_path, percentile):
    values = np.append(np.arange(-500, 500), np.nan)
    tables = run_values(
        tmp_path,
        {"control": values, "new": values / 1e9},
        f"type: percentile, percentile: {percentile}",
    )
    row = tables.row("results", method="proportion_z")
    expected = round(percentile * 10) - 501
    assert (row.control_value, row.variant_value) == (expected, expected / 1e9)


def test_a_percentile_that_steps_over_a_tie_is_no_finding(tmp_path):
    arms = {"control": [100] * 4751 + [30_000] * 249, "new": [100] * 4749 + [30_000] * 251}
    rows = run_values(tmp_path, arms, "type: percentile, percentile: 95").results
    assert set(rows.difference) == {29_900}
    assert (rows.ci_low < 0).all()
    assert (rows.p_value > 0.05).all()


def test_a_percentile_inside_a_tie_has_an_interval_with_width(tmp_path):
    values = [100] * 800 + [30_000] * 200
    rows = run_values(
        tmp_path, {"control": values, "new": values}, "type: percentile, percentile: 95"
    ).results
    assert (rows.ci_low < rows.ci_high).all()


def test_a_percentile_with_too_few_events_beyond_it_declines(tmp_path):
    rows = run_values(
        tmp_path, {"control": range(100), "new": range(100)}, "type: percentile, percentile: 99"
    ).results
    assert set(rows.control_value) == {98}
    assert rows.p_value.isna().all()
    assert rows.note.str.contains("beyond the percentile").all()


@pytest.mark.parametrize(("users", "boundary"), [(500, 3.8551), (5000, 3.0352), (50_000, 3.2417)])
def test_sequential_interval_has_the_published_width(tmp_path, users, boundary):
    arms = {"control": normal(users // 2, 5), "new": normal(users // 2, 5)}
    row = run_values(tmp_path, arms).row("results", method="sequential")
    assert row.ci_high / row.std_error == pytest.approx(boundary, abs=1e-4)


def test_a_small_arm_that_misses_the_tail_is_no_finding(tmp_path):
    # By chance alone, 100 of 1,000 users have none of the 10 large values 35% of the time.
    control, new = [0] * 890 + [1000] * 10, [0] * 99 + [10]
    tables = run_values(tmp_path, {"control": control, "new": new})
    welch, row = stats.ttest_ind(new, control, equal_var=False), delta(tables)
    assert row.difference / row.std_error == pytest.approx(welch.statistic)
    assert welch.pvalue < 0.002
    assert (tables.results.p_value > 0.2).all()
    assert (tables.results.ci_high > 0).all()
    assert "skewed" in row.note


def test_names_with_quotes_and_braces_stay_text(tmp_path):
    name = "a\"b'; drop table x; -- {{ 1 }} $value_0"
    users = one_row_per_user({"control": [1, 2], name: [3, 5]}, **{name: "x"}).assign(
        experiment=name
    )
    config = {"metrics": {name: {"type": "mean", "column": "y"}}, "defaults": {"segments": [name]}}
    tables = run_project(tmp_path, config, assignments=users)
    assert delta(tables, name, experiment=name, variant=name).difference == 2.5
    assert tables.user_metrics[name].sum() == 11
    assert set(tables.segment_results.dimension) == {name}


def test_a_generated_config_may_hold_a_very_long_name(tmp_path):
    name = "long name " * 20 + "!"
    users = one_row_per_user({"control": [1, 2], "new": [3, 5]})
    config = {"metrics": {name: {"type": "mean", "column": "y"}}}
    assert delta(run_project(tmp_path, config, assignments=users), name).difference == 2.5


def test_values_too_large_for_a_variance_get_a_note(tmp_path):
    row = delta(run_values(tmp_path, {"control": [1e200, 3e200], "new": [1, 2]}))
    assert np.isnan(row.p_value)
    assert "too large" in row.note


def test_an_end_before_the_start_on_the_same_day_is_refused(tmp_path):
    dates = "start: '2026-03-01 12:00', end: '2026-03-01 09:00'"
    with pytest.raises(UserError, match="`end` is before `start`"):
        run_values(tmp_path, {"control": [1], "new": [1]}, settings=dates)
