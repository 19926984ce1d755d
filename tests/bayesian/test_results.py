"""`bayesian_results`: other kinds of metric, money, words, and what cannot be computed."""

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from scipy import stats

from ab_pipeline.analysis.bayesian import ANALYSES, bayesian_results
from ab_pipeline.analysis.bayesian.user_effects import user_effects
from ab_pipeline.config.experiments import Experiment
from ab_pipeline.errors import UserError
from ab_pipeline.tables.experiments import ARM_STATISTICS, DAILY_ARMS
from benchmarks.bayesian import answers, conversion_arms, upstream

TYPICAL = conversion_arms("e", [25_000, 25_100], [1_250, 1_400])


def means(values, errors, users=1_000, **columns):
    arms = conversion_arms("e", [users] * len(values), np.nan)
    variance = np.square(errors) * users
    return arms.assign(metric_type="mean", value=values, variance=variance, **columns)


def test_normal_difference_gives_the_textbook_chance_and_losses():
    row = answers(means([1, 1.02], [0.012, 0.016])).iloc[0]
    assert row.prob_better == pytest.approx(0.841345, abs=1e-6)
    assert (row.expected_loss, row.expected_loss_control) == pytest.approx(
        (0.0016663, 0.0216663), rel=1e-4
    )
    assert pd.isna(row.bf10)


@pytest.mark.parametrize(
    ("values", "expected"),
    [([10, 12], (-0.0679, 0.2, 0.5638)), ([-10, -12], (-0.5638, -0.2, 0.0679))],
)
def test_lift_is_relative_to_the_size_of_the_control(values, expected):
    row = answers(means(values, [1, 1])).iloc[0]
    assert (row.lift_low, row.lift, row.lift_high) == pytest.approx(expected, abs=1e-4)


def test_unbounded_lift_is_null_and_the_sentence_gives_the_difference():
    row = answers(means([1, 2], [0.6, 0.6])).iloc[0]
    assert row[["lift_low", "lift_high"]].isna().all()
    assert "unbounded" in row.note
    assert "about +1 (95% likely between -0.663 and +2.66)" in row.sentence


def test_falling_latency_is_a_win_and_a_profit():
    economics = {"m": {"value": 0.01, "users": 1_000, "cost": 450}}
    row = answers(means([200, 150], [3, 4], better="lower"), economics=economics).iloc[0]
    assert (row.prob_better, row.prob_best, row.lift) == pytest.approx((1, 1, -0.25))
    profit = stats.norm(50, 50)
    assert (row.profit_low, row.expected_profit, row.profit_high) == pytest.approx(
        profit.ppf([0.025, 0.5, 0.975])
    )
    assert row.prob_loss == pytest.approx(profit.cdf(0))


@pytest.mark.parametrize(("better", "sign"), [("higher", 1), ("lower", -1)])
def test_profit_of_a_conversion_matches_draws_from_the_posteriors(better, sign):
    economics = {"m": {"value": 40, "users": 500_000, "cost": sign * 80_000}}
    row = answers(TYPICAL.assign(better=better), economics=economics).iloc[0]
    control, variant = (
        np.random.default_rng(0).beta([1_251, 1_401], [23_751, 23_701], (500_000, 2)).T
    )
    profit = sign * ((variant - control) * 40 * 500_000 - 80_000)
    expected = profit.mean(), *np.quantile(profit, [0.025, 0.975])
    assert (row.expected_profit, row.profit_low, row.profit_high) == pytest.approx(
        expected, abs=500
    )
    assert row.prob_loss == pytest.approx(np.mean(profit < 0), abs=0.002)


def test_three_like_arms_are_each_best_a_third_of_the_time():
    table = answers(means([1e9] * 3, [0.01] * 3))
    assert [*table.prob_best, *table.control_prob_best] == pytest.approx([1 / 3] * 4, abs=1e-5)


def test_prior_as_strong_as_the_data_halves_the_difference():
    row = answers(means([10, 12], [1, 1]), priors={"m": {"value": {"mean": 10, "sd": 1}}}).iloc[0]
    assert (row.difference, row.prob_better) == pytest.approx((1, stats.norm.cdf(1)))


def test_prior_chance_of_no_effect_moves_its_posterior():
    row = answers(TYPICAL, priors={"m": {"no_effect": "90%"}}).iloc[0]
    assert row.prob_no_effect == pytest.approx(0.9 / (0.9 + 0.1 * np.exp(0.94237466)))


def test_alpha_sets_the_width_of_the_intervals():
    row = answers(TYPICAL, alpha=0.1).iloc[0]
    assert (row.lift_low, row.lift_high) == pytest.approx((0.0481592, 0.1872076), abs=1e-6)
    assert "90% likely" in row.sentence


def test_sentence_gives_the_chance_the_change_and_the_money():
    economics = {"m": {"value": 40, "users": 500_000, "cost": 80_000}}
    assert answers(TYPICAL, economics=economics).sentence[0] == (
        "The chance that '1' is better than '0' on m is 99.8%, with a change of about +11.5%"
        " (95% likely between +3.6% and +20.1%); shipping it should earn about 35,500 after costs,"
        " and the chance of a loss is 19%."
    )


def test_sentence_never_claims_certainty():
    assert "is above 99.9%" in answers(means([1, 2], [0.01, 0.01])).sentence[0]


def test_sentence_about_an_invalid_experiment_warns_first():
    health = pd.DataFrame(
        {
            "experiment": "e",
            "check_name": ["sample_ratio", "mild"],
            "passed": False,
            "invalidates": [True, False],
        }
    )
    table = bayesian_results.run(upstream(TYPICAL) | {"health": health})["bayesian_results"]
    assert table.sentence[0].startswith(
        "Do not act on this, because the experiment failed 'sample_ratio':"
    )


def test_learnt_prior_stands_beside_the_flat_one():
    inputs = upstream(conversion_arms("e", [100] * 3, [10, 20, 30]))
    learnt = pd.DataFrame({"experiment": ["e"], "metric": "m", "variant": "2", "learnt_lift": 0.4})
    inputs["learnt_priors"] = learnt.reindex(columns=inputs["learnt_priors"].columns)
    table = bayesian_results.run(inputs)["bayesian_results"]
    assert table.learnt_lift.tolist() == pytest.approx([np.nan, 0.4], nan_ok=True)


def test_arm_without_users_is_null_and_leaves_the_others_alone():
    table = answers(conversion_arms("e", [25_000, 0, 25_100], [1_250, 0, 1_400]))
    assert table.loc[0, ["prob_better", "prob_best", "lift", "bf10"]].isna().all()
    assert table.note[0] == "An arm has no users."
    assert table.prob_best[1] == pytest.approx(0.99806566)


@pytest.mark.parametrize(
    ("arms", "reason"),
    [
        (means([0, 0], [0, 0]), "does not vary"),
        (means([0.1, 0.3], [1e-19, 1e-19]), "does not vary"),
        (means([1, 2], [np.nan, np.nan], users=1), "too little data"),
        (means([np.nan, 2], [np.nan, 1]), "too little data"),
    ],
)
def test_what_cannot_be_computed_is_null_with_its_reason(arms, reason):
    row = answers(arms).iloc[0]
    assert row[["prob_better", "expected_loss", "lift"]].isna().all()
    assert reason in row.note
    assert row.sentence.startswith("The data cannot say")


def test_arm_with_no_revenue_is_not_taken_as_certain():
    row = answers(means([0, 1], [0, 1])).iloc[0]
    assert row.prob_better == pytest.approx(stats.norm.cdf(1 / np.sqrt(2)))
    assert "spread is taken from the other arms" in row.note


def test_answer_that_rests_on_the_prior_says_so():
    assert "leans on the prior" in answers(conversion_arms("e", [100, 10_000], [0, 0])).note[0]
    assert pd.isna(answers(TYPICAL).note[0])


def test_project_without_comparisons_gives_empty_tables():
    inputs = upstream(TYPICAL) | {"daily_arms": DAILY_ARMS.empty(), "read_users": None}
    for arms in (ARM_STATISTICS.empty(), inputs["arm_statistics"].assign(is_control=False)):
        for step in (*ANALYSES, user_effects):
            assert all(
                table.empty for table in step.run(inputs | {"arm_statistics": arms}).values()
            )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"priors": {"mm": {}}}, "defaults.priors: no metric is named 'mm'. Did you mean 'm'?"),
        (
            {"economics": {"sales": {"value": 1, "users": 1}}},
            "economics: no metric is named 'sales'",
        ),
        (
            {"priors": {"m": {"value": {"mean": 0, "sd": 1}}}},
            "a conversion metric takes no `value`",
        ),
    ],
)
def test_settings_that_would_go_unused_are_refused(settings, message):
    with pytest.raises(UserError, match=message):
        answers(TYPICAL, **settings)


@pytest.mark.parametrize(
    "priors", [{"rate": {"alpha": 0, "beta": 0}}, {"log_odds_ratio": {"sd": 0}}, {"no_effect": 50}]
)
def test_impossible_priors_are_refused(priors):
    with pytest.raises(ValidationError):
        Experiment.model_validate({"priors": {"m": priors}})
