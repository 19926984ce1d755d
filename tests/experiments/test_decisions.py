"""Each rule of the verdict. Arms of 2,000 users with a deviation of 1 give an error of 0.0316."""

import numpy as np
import pandas as pd
import pytest

from tests.experiments.small import converting, normal, one_row_per_user, run_values
from tests.projects import run_project

USERS = 2000
ERROR = (2 / USERS) ** 0.5
MARCH = pd.Timestamp("2026-03-01")
WITH_LATENCY = """
metrics: {y: {type: mean, column: y}, latency: {type: mean, column: latency, better: lower}}
"""


def shifted(errors, mean=10):
    return {"control": normal(USERS, mean), "new": normal(USERS, mean + errors * ERROR)}


def verdict(tables):
    return tables.row("decisions", variant="new").verdict


@pytest.mark.parametrize(
    ("errors", "better", "margin", "expected"),
    [
        (2.1, "higher", "0.1%", "ship"),
        (-2.1, "higher", "0.1%", "do_not_ship"),
        (-2.1, "lower", "0.1%", "ship"),
        (2.1, "lower", "0.1%", "do_not_ship"),
        (1.9, "higher", "0.1%", "inconclusive"),
        (0.5, "higher", "1%", "no_difference"),
    ],
)
def test_files_with_no_dates_are_decided_by_the_fixed_sample_test(
    tmp_path, errors, better, margin, expected
):
    tables = run_values(
        tmp_path, shifted(errors), f"type: mean, better: {better}", f"margin: {margin}"
    )
    assert verdict(tables) == expected
    assert tables.decisions.test.item() == "fixed_sample"


@pytest.mark.parametrize(
    ("errors", "settings", "expected"),
    [
        # The first of 28 days spends under a hundredth of alpha, which is 3.5 standard errors.
        (3.2, "", "keep_running"),
        (4.0, "", "ship"),
        (2.5, "end: 2026-03-01", "inconclusive"),
        (2.3, "duration: 1d", "ship"),
        (2.3, "planned_users: 4000", "ship"),
        (2.3, "planned_users: 4012", "ship"),
        (2.3, "planned_users: 8000", "keep_running"),
    ],
)
def test_dated_logs_spend_alpha_as_their_plan_goes_on(tmp_path, errors, settings, expected):
    tables = run_values(tmp_path, shifted(errors), settings=settings, timestamp=MARCH)
    assert verdict(tables) == expected
    assert ("to allow for looking every day" in tables.decisions.reason.item()) == (
        expected != "ship"
    )


@pytest.mark.parametrize(("errors", "expected"), [(2.2, "inconclusive"), (2.3, "ship")])
def test_alpha_is_divided_among_the_treatments(tmp_path, errors, expected):
    assert verdict(run_values(tmp_path, shifted(errors) | {"other": normal(USERS, 10)})) == expected


def guarded(folder, errors, latency, margin=0):
    config = f"{WITH_LATENCY}defaults: {{guardrails: {{latency: 5%}}, margin: {margin}}}"
    users = one_row_per_user(shifted(errors), latency=np.concatenate(latency))
    return run_project(folder, config, assignments=users)


@pytest.mark.parametrize(
    ("errors", "new_latency", "expected"),
    [
        (4, 10.2, "ship"),
        (4, 5, "ship"),
        (4, 10.5, "inconclusive"),
        (4, 10.7, "do_not_ship"),
        (-2.1, 10, "inconclusive"),
        (-2.3, 10, "do_not_ship"),
    ],
)
def test_guardrails_block_shipping_and_share_the_harmful_sides_alpha(
    tmp_path, errors, new_latency, expected
):
    tables = guarded(tmp_path, errors, [normal(USERS, 10), normal(USERS, new_latency)])
    assert verdict(tables) == expected


@pytest.mark.parametrize(("errors", "expected"), [(0.8, "no_difference"), (1.1, "inconclusive")])
def test_no_difference_needs_the_published_interval_inside_the_margin(tmp_path, errors, expected):
    # The margin is 3.16 errors, and with one guardrail the interval reaches up by 2.24.
    tables = guarded(tmp_path, errors, [normal(USERS, 10)] * 2, margin=0.01)
    assert verdict(tables) == expected
    assert (tables.decisions.lift_ci_high.item() < 0.01) == (expected == "no_difference")


def test_a_null_guardrail_blocks_shipping(tmp_path):
    tables = guarded(tmp_path, 4, [np.zeros(USERS), np.zeros(USERS)])
    assert verdict(tables) == "inconclusive"
    assert "guardrail latency" in tables.decisions.reason.item()


def test_harm_from_a_control_of_zero_is_still_harm(tmp_path):
    assert verdict(guarded(tmp_path, 4, [np.zeros(USERS), converting(USERS, 300)])) == "do_not_ship"


def test_falling_latency_is_a_win_and_the_reason_gives_the_numbers(tmp_path):
    arms = {"control": normal(500, 200, 20), "new": normal(500, 150, 20)}
    tables = run_values(tmp_path, arms, "type: mean, better: lower")
    assert verdict(tables) == "ship"
    assert "150 against 200, a lift of -25.0%" in tables.decisions.reason.item()
    assert tables.bayesian_results.prob_better.item() > 0.999


def test_arms_that_differ_with_no_noise_get_a_verdict(tmp_path):
    assert (
        verdict(run_values(tmp_path, {"control": [200] * 50, "new": [150] * 50})) == "do_not_ship"
    )


def test_a_clear_win_of_few_users_ships_and_the_reason_names_the_shortage(tmp_path):
    # Fisher's exact test gives p = 0.001.
    arms = {"control": converting(50, 5), "new": converting(50, 20)}
    tables = run_values(tmp_path, arms, "type: conversion")
    assert verdict(tables) == "ship"
    assert "the smallest arm has 50 users" in tables.decisions.reason.item()


def test_the_verdict_uses_cuped(tmp_path):
    before = np.tile(normal(USERS, 0, 3, seed=9), 2)
    users = one_row_per_user(shifted(4), before=before).assign(y=lambda users: users.y + before)
    for history, expected in ((", history: before", "ship"), ("", "inconclusive")):
        config = f"metrics: {{y: {{type: mean, column: y{history}}}}}"
        tables = run_project(tmp_path / expected, config, assignments=users)
        assert verdict(tables) == expected
        assert ("after CUPED" in tables.decisions.reason.item()) == bool(history)


@pytest.mark.parametrize(("their_value", "expected"), [(10, "ship"), (14, "inconclusive")])
def test_a_win_must_hold_with_users_of_several_variants_kept_in(tmp_path, their_value, expected):
    users = one_row_per_user(shifted(6), timestamp=MARCH)
    first = one_row_per_user({"control": [their_value] * 100}, timestamp=MARCH)
    first["user_id"] += 10_000
    second = first.assign(variant="new", timestamp=MARCH + pd.Timedelta(hours=1))
    config = "metrics: {y: {type: mean, column: y}}\ndefaults: {end: 2026-03-01}"
    assert (
        verdict(run_project(tmp_path, config, assignments=pd.concat([users, first, second])))
        == expected
    )


def test_two_buyers_in_each_arm_do_not_decide_a_ratio(tmp_path):
    # Welch's test among the buyers gives p = 0.17.
    spent = {"control": [10, 12] + [0] * 500, "new": [13, 15] + [0] * 500}
    users = one_row_per_user(spent).assign(orders=lambda users: 1 * (users.y > 0))
    config = "metrics: {y: {type: ratio, numerator: {column: y}, denominator: {column: orders}}}"
    assert verdict(run_project(tmp_path, config, assignments=users)) == "inconclusive"
