import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tests.experiments.small import PURCHASES, check, normal, one_row_per_user, run_values
from tests.projects import run_project

MARCH = pd.Timestamp("2026-03-01")


def test_an_empty_planned_arm_fails_the_sample_ratio(tmp_path):
    arms = {"control": range(500), "b": range(500)}
    tables = run_values(tmp_path, arms, settings="split: {control: 1, b: 1, c: 1}")
    row = check(tables, "sample_ratio")
    assert (row.passed, row.value) == (False, pytest.approx(stats.chi2.sf(500, 2)))
    assert "chi-square 500" in row.detail
    assert list(tables.decisions.verdict) == ["invalid", "invalid"]
    assert tables.row("results", method="delta", variant="b").difference == 0


def test_a_planned_unequal_split_passes(tmp_path):
    tables = run_values(
        tmp_path, {"control": range(910), "b": range(90)}, settings="split: {control: 90%, b: 10%}"
    )
    row = check(tables, "sample_ratio")
    assert (row.passed, row.value) == (
        True,
        pytest.approx(stats.chisquare([910, 90], [900, 100]).pvalue),
    )


def test_a_split_with_a_mistyped_variant_fails_the_sample_ratio(tmp_path):
    arms = {"control": range(50), "b": range(50)}
    tables = run_values(tmp_path, arms, settings="split: {control: 1, bb: 1}")
    assert not check(tables, "sample_ratio").passed
    assert "'b', with 50 users" in tables.row("decisions").reason


def test_two_users_in_a_one_percent_arm_are_no_alarm(tmp_path):
    tables = run_values(
        tmp_path, {"control": range(18), "b": range(2)}, settings="split: {control: 99, b: 1}"
    )
    assert check(tables, "sample_ratio").value == pytest.approx(2 * stats.binom.sf(1, 20, 0.01))


def test_a_ramp_is_invalid_and_the_reason_gives_dates_that_work(tmp_path):
    random = np.random.default_rng(0)
    day = random.integers(14, size=8000)
    users = one_row_per_user(
        {"control": np.ones(8000)}, timestamp=MARCH + pd.to_timedelta(day, unit="D")
    )
    users["variant"] = np.where(random.random(8000) < np.where(day < 5, 0.1, 0.5), "new", "control")
    config = "metrics: {y: {type: mean, column: y}}\n"
    decision = run_project(tmp_path / "all", config, assignments=users).decisions.iloc[0]
    assert decision.verdict == "invalid"
    assert "steady from 2026-03-06 to 2026-03-14" in decision.reason
    mended = run_project(
        tmp_path / "later", config + "defaults: {start: 2026-03-06}", assignments=users
    )
    assert mended.decisions.verdict.item() != "invalid"


@pytest.mark.parametrize(("gap", "passed"), [(0.1, True), (0.2, False)])
def test_arms_that_differed_before_entry_are_invalid(tmp_path, gap, passed):
    before = [normal(1000, 5), normal(1000, 5 + gap)]
    arms = {"control": normal(1000, 5, seed=1), "new": normal(1000, 5, seed=2)}
    tables = run_values(
        tmp_path, arms, "type: mean, history: before", before=np.concatenate(before)
    )
    assert check(tables, "balance_before_entry").value == pytest.approx(
        stats.ttest_ind(*before).pvalue
    )
    assert (tables.decisions.verdict.item() != "invalid") == passed


@pytest.mark.parametrize(
    ("metric", "passed"), [("type: mean", False), ("type: mean, cap: p99", True)]
)
def test_one_user_who_dominates_a_metric_is_found(tmp_path, metric, passed):
    arms = {"control": normal(500, 10), "new": [*normal(499, 10), 5000]}
    assert check(run_values(tmp_path, arms, metric), "dominant_user").passed == passed


@pytest.mark.parametrize(
    ("users", "conversions", "passed"), [(99, 50, False), (500, 9, False), (100, 10, True)]
)
def test_too_few_users_or_conversions_are_reported(tmp_path, users, conversions, passed):
    values = [1] * conversions + [0] * (users - conversions)
    tables = run_values(tmp_path, {"control": values, "new": values}, "type: conversion")
    assert check(tables, "enough_data").passed == passed


def test_entries_that_stopped_long_ago_ask_for_an_end(tmp_path):
    users = one_row_per_user({"control": [0], "new": [0]}, timestamp=MARCH)
    events = "user_id,event,timestamp,amount\n1,purchase,2026-03-31,1"
    row = check(
        run_project(tmp_path, PURCHASES, assignments=users, events=events), "entries_stopped"
    )
    assert (row.passed, row.value) == (False, 30)


def test_an_event_that_never_occurs_is_reported_with_the_nearest(tmp_path):
    users = one_row_per_user({"control": [0, 0], "new": [0, 0]})
    events = "user_id,event,timestamp,amount\n1,purchased,2026-03-01,1"
    tables = run_project(tmp_path, PURCHASES, assignments=users, events=events)
    assert not check(tables, "events_found").passed
    assert "Did you mean 'purchased'?" in tables.decisions.reason.item()


def test_an_experiment_with_no_control_fails_a_check_and_the_others_are_analysed(tmp_path):
    known = one_row_per_user({"Control": [1, 2], "b": [2, 3]})
    unknown = one_row_per_user({"old": [1, 2], "new": [2, 3]}).assign(experiment="other")
    tables = run_project(
        tmp_path, "metrics: {y: {type: mean, column: y}}", assignments=pd.concat([known, unknown])
    )
    row = check(tables, "control_known", experiment="other")
    assert not row.passed
    assert "'new' and 'old'" in row.detail
    assert list(tables.decisions.experiment) == ["test"]


def test_an_experiment_with_one_variant_is_told_why_it_has_no_verdict(tmp_path):
    tables = run_values(tmp_path, {"control": [1, 2]})
    row = check(tables, "variants_compared")
    assert tables.decisions.empty and not row.passed
    assert "'control' is the only variant, so there is no verdict" in row.detail


def test_settings_for_a_misspelt_experiment_do_not_go_unnoticed(tmp_path):
    config = "metrics: {y: {type: mean, column: y}}\nexperiments: {tset: {alpha: 1%}}"
    tables = run_project(tmp_path, config, assignments=one_row_per_user({"control": [1], "b": [2]}))
    assert "Did you mean 'test'?" in check(tables, "experiment_found").detail
