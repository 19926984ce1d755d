"""Plans against simulation, statsmodels, and projects whose traffic and variance are known."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.power import TTestIndPower

from ab_pipeline import api
from ab_pipeline.analysis.planning.answers import plan_from_results
from ab_pipeline.analysis.planning.question import Question
from ab_pipeline.errors import UserError
from ab_pipeline.tables.experiments import DAILY_ENTRIES
from benchmarks.planning import PLANS, simulated_power
from tests.synthesis.helpers import conversion_arms, inputs, mean_arms, random_tests


def planned(tables, **question):
    tables = {"daily_entries": DAILY_ENTRIES.empty(), **tables}
    return plan_from_results(tables, tables["config"], Question(**question)).iloc[0]


def dated_project(users_by_day, **config):
    """One finished experiment with a mean of 5 and a variance of 4."""
    days = pd.date_range("2026-03-01", periods=len(users_by_day))
    total = users_by_day[-1]
    arms = mean_arms([(5, 4, total // 2)] * 2)
    tables = inputs(arms, experiments={"last_day": days[-1]}, **config)
    daily = pd.DataFrame(
        {"experiment": "t0", "day": days, "users": np.diff(users_by_day, prepend=0)}
    )
    return tables | {"daily_entries": daily}


@pytest.mark.parametrize("question", PLANS, ids=str)
def test_planned_sizes_give_their_power(question):
    _, power = simulated_power(np.random.default_rng(0), question)
    assert power == pytest.approx(question.get("power", 0.8), abs=0.02)


@pytest.mark.parametrize("difference", [0.1, 0.5, 1.5])
def test_a_mean_needs_as_many_users_as_statsmodels_says(difference):
    found = api.plan(baseline=5, variance=4, difference=difference).users_per_treatment[0]
    assert found == pytest.approx(
        TTestIndPower().solve_power(difference / 2, None, 0.05, 0.8), abs=1
    )


def test_the_verdict_needs_a_tenth_more_users_than_one_look_and_names_the_duration():
    found = api.plan(baseline=5, variance=4, difference=0.1, daily_users=1000).set_index("test")
    one_look = TTestIndPower().solve_power(0.05, None, 0.05, 0.8)
    assert 1.05 < found.users_per_treatment["verdict"] / one_look < 1.12
    assert found.duration["verdict"] == "14d"


@given(st.floats(0.001, 0.6), st.floats(0.005, 0.1), st.floats(0.5, 0.99), st.floats(0.1, 0.9))
def test_size_effect_and_power_agree_with_each_other(baseline, lift, power, share):
    design = {"baseline": baseline, "control_share": share}
    users = api.plan(**design, lift=lift, power=power).users[1]
    assert api.plan(**design, users=users, power=power).lift[1] == pytest.approx(lift, rel=2e-3)
    assert api.plan(**design, users=users, lift=lift).power[1] == pytest.approx(power, abs=2e-3)


def test_variance_and_days_come_from_the_project():
    found = planned(dated_project(1000 * np.arange(1, 11)), lift="2%")
    assert (found.users_per_treatment, found.days) == (6281, 13)


def test_traffic_that_slows_down_takes_longer():
    tables = dated_project((2000 * np.sqrt(np.arange(1, 17))).astype(int))
    found = planned(tables, lift="2%")
    assert found.days == np.ceil((found.users / 2000) ** 2)
    assert "rough guess" in found.note
    assert planned(tables, days=25).users == pytest.approx(10_000, rel=1e-3)


def test_an_audience_that_runs_out_gives_no_days():
    tables = dated_project(np.array([3000, 6000, 7000, 7010, 7020, 7030]))
    assert planned(tables, lift="3%").days == 2
    assert pd.isna(planned(tables, lift="2%").days)
    assert "days bring only about 7," in planned(tables, lift="2%").note


def test_a_window_adds_its_days():
    metrics = {"m": {"type": "mean", "within": "7d"}}
    assert planned(dated_project(1000 * np.arange(1, 11), metrics=metrics), lift="2%").days == 20


def test_cuped_saves_its_share_of_the_users():
    found = planned(inputs(mean_arms([(5, 4, 500)] * 2).assign(cuped_variance=3)), lift="2%")
    assert found.cuped_gain == 0.25
    assert found.users_per_treatment == pytest.approx(6280 * 0.75, abs=2)


def test_a_variance_alone_replaces_the_projects_and_keeps_its_baseline():
    found = planned(inputs(mean_arms([(5, 4, 500)] * 2)), lift="2%", variance=8)
    assert found.baseline == 5
    assert found.users_per_treatment == pytest.approx(6280 * 2, abs=2)


def test_invalid_experiments_are_no_reference_unless_named():
    tables = inputs(mean_arms([(5, 4, 500)] * 2, [(50, 90, 500)] * 2), verdicts={"t1": "invalid"})
    assert planned(tables).baseline == 5
    assert planned(tables, like="t1").baseline == 50


def test_a_metric_that_should_fall_is_planned_for_a_fall():
    assert planned(inputs(mean_arms([(5, 4, 500)] * 2).assign(better="lower")), users=9000).lift < 0


def test_chance_of_a_conclusive_result_matches_new_tests_from_the_same_programme():
    rng = np.random.default_rng(0)
    past, _ = random_tests(rng, 10_000, mean=0.02, spread=0.05)
    found = planned(inputs(conversion_arms(*past)), users=60_000)
    future = np.array(random_tests(rng, 20_000, mean=0.02, spread=0.05, users=30_000)[0])
    rates = future[..., 0] / 30_000
    z = np.diff(rates)[:, 0] / np.sqrt((rates * (1 - rates)).sum(axis=1) / 30_000)
    assert found.chance_better == pytest.approx(np.mean(z > 1.96), abs=0.015)
    assert found.chance_worse == pytest.approx(np.mean(z < -1.96), abs=0.015)


@pytest.mark.parametrize(
    ("question", "words"),
    [
        ({"baseline": 0.9, "lift": "20%"}, "outside 0% to 100%"),
        ({"baseline": 0.99, "users": 20}, "can detect no effect"),
        ({"baseline": 0, "variance": 1, "lift": "5%"}, "Give a difference"),
        ({"baseline": 0.1, "lift": 1e-9}, "more than"),
    ],
)
def test_what_cannot_be_planned_is_null_with_a_note(question, words):
    found = api.plan(**question).iloc[0]
    assert pd.isna(found.users)
    assert words in found.note


@pytest.mark.parametrize(
    ("question", "words"),
    [
        ({"lift": "5"}, "that is 500%"),
        ({"lift": "five"}, "write a number"),
        ({"lift": 0}, "effect of 0"),
        ({"power": 80}, "less than 1"),
        ({"baseline": 12}, "give the variance too"),
        ({"days": 14}, "Give the daily users"),
        ({"lift": 0.1, "difference": 1}, "not both"),
        ({"days": 14, "daily_users": 1e24}, "daily_users.*less than"),
        ({"lift": [0.1, 0.2]}, "valid number"),
        ({"lifts": 0.1}, "Did you mean 'lift'"),
    ],
)
def test_a_mistaken_question_gets_a_message(question, words):
    with pytest.raises(UserError, match=words):
        api.plan(**{"baseline": 0.1} | question)


def test_an_unknown_metric_or_experiment_gets_the_nearest_name():
    tables = inputs(mean_arms([(5, 4, 500)] * 2).assign(metric="revenue", experiment="banner"))
    with pytest.raises(UserError, match="Did you mean 'revenue'"):
        planned(tables, metric="revenu")
    with pytest.raises(UserError, match="Did you mean 'banner'"):
        planned(tables, like="baner")


@pytest.mark.filterwarnings("error")
def test_a_test_with_nothing_measured_leaves_the_plan_alone_and_prints_no_warning():
    arms = mean_arms([(5, 4, 1000)] * 2)
    flat = mean_arms([(0, 0, 1000)] * 2).assign(experiment="flat")
    assert planned(inputs(pd.concat([arms, flat], ignore_index=True)), lift=0.02).baseline == 5


def test_a_handful_of_users_is_no_history_to_plan_from():
    with pytest.raises(UserError, match="No control has 50 users"):
        planned(dated_project([6]), lift=0.05)
