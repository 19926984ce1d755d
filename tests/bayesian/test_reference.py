"""Conversion metrics against answers that were computed in other ways."""

import json
from fractions import Fraction
from math import comb
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

from benchmarks.bayesian import answers, conversion_arms

CASES = json.loads((Path(__file__).parent / "reference.json").read_text())["cases"]


def answer(users, conversions, **priors):
    return answers(conversion_arms("e", users, conversions), priors={"m": priors}).iloc[0]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_answers_match_the_models_of_abtest_and_bayesab(case):
    row = answer(case["users"], case["conversions"], **case["priors"])
    for column, exact in case["exact"].items():
        tolerance = {"abs": 1e-7} if column.startswith(("log", "prob")) else {"rel": 1e-5}
        assert row[column] == pytest.approx(exact, **tolerance), column


def test_bayes_factor_too_large_for_a_double_is_null_and_keeps_its_log():
    row = answer([10**6, 10**6], [50_000, 65_000])
    assert pd.isna(row.bf10)
    assert row.log_bf10 == pytest.approx(1035.57848)
    assert row.bf_minus0 == pytest.approx(np.exp(-9.1489308))
    assert "see its log" in row.note


@pytest.mark.parametrize(
    ("n0", "k0", "n1", "k1"), [(900, 200, 900, 40), (5, 5, 4000, 0), (3000, 2990, 60, 31)]
)
def test_tiny_chances_keep_their_digits(n0, k0, n1, k1):
    # Under flat priors the chance is a hypergeometric tail (Altham, 1969).
    ways = sum(comb(n0 + 1, k) * comb(n1 + 1, k0 + k1 + 1 - k) for k in range(k0 + 1, k0 + k1 + 2))
    exact = float(Fraction(ways, comb(n0 + n1 + 2, k0 + k1 + 1)))
    assert exact < 1e-15
    assert answer([n0, n1], [k0, k1]).prob_better == pytest.approx(exact, rel=1e-5, abs=0)


@pytest.mark.parametrize(
    ("users", "conversions", "prior"),
    [
        ([3, 10**6], [1, 300_000], 1),
        ([10**6, 4], [20, 0], 0.5),
        ([40, 50], [40, 49], 0.5),
        ([1, 5_000], [0, 80], 0.1),
    ],
)
def test_lopsided_arms_match_draws_from_the_posteriors(users, conversions, prior):
    row = answer(users, conversions, rate={"alpha": prior, "beta": prior})
    rng = np.random.default_rng(0)
    control, variant = (
        rng.beta(prior + k, prior + n - k, 400_000) for n, k in zip(users, conversions, strict=True)
    )
    lift, difference = variant / control - 1, variant - control
    assert np.mean(difference > 0) == pytest.approx(row.prob_better, abs=0.003)
    loss = np.maximum(-difference, 0)
    assert loss.mean() == pytest.approx(row.expected_loss, abs=4 * stats.sem(loss))
    for draws, end, share in [
        (lift, row.lift_low, 0.025),
        (lift, row.lift, 0.5),
        (lift, row.lift_high, 0.975),
        (difference, row.difference_low, 0.025),
        (difference, row.difference_high, 0.975),
    ]:
        assert np.mean(draws < end) == pytest.approx(share, abs=0.003)


@pytest.mark.parametrize(
    ("users", "conversions", "sd"),
    [([500, 500], [0, 0], 10), ([2, 300], [2, 1], 5), ([50, 9], [0, 9], 3)],
)
def test_bayes_factors_under_wide_priors_match_a_dense_grid(users, conversions, sd):
    beta, psi = np.linspace(-70, 70, 1401)[:, None], np.linspace(0, 70, 2801)

    def likelihood(psi):
        rates = special.expit(beta - psi / 2), special.expit(beta + psi / 2)
        arms = [
            p**k * (1 - p) ** (n - k) for n, k, p in zip(users, conversions, rates, strict=True)
        ]
        return (arms[0] * arms[1] * stats.norm.pdf(beta, 0, sd)).sum(axis=0)

    row = answer(users, conversions, log_odds={"sd": sd}, log_odds_ratio={"sd": sd})
    for side, found in ((1, row.log_bf_plus0), (-1, row.log_bf_minus0)):
        marginal = integrate.simpson(likelihood(side * psi) * 2 * stats.norm.pdf(psi, 0, sd), x=psi)
        assert found == pytest.approx(np.log(marginal / likelihood(0.0)[0]), abs=1e-5)


def test_chance_of_being_best_matches_draws_from_the_posteriors():
    users, conversions = np.array([10**6, 12, 3_000, 400]), np.array([100_000, 1, 310, 0])
    table = answers(conversion_arms("e", users, conversions))
    draws = np.random.default_rng(0).beta(1 + conversions, 1 + users - conversions, (400_000, 4))
    shares = np.bincount(draws.argmax(axis=1), minlength=4) / len(draws)
    assert [table.control_prob_best[0], *table.prob_best] == pytest.approx(shares, abs=0.003)


def test_variants_given_ninety_percent_win_nine_times_in_ten():
    rng, tests = np.random.default_rng(0), 10_000
    rates = rng.beta(50, 950, 2 * tests)
    arms = conversion_arms(np.repeat(np.arange(tests), 2), 2_000, rng.binomial(2_000, rates))
    table = answers(arms, priors={"m": {"rate": {"alpha": 50, "beta": 950}}})
    lift, near = rates[1::2] / rates[::2] - 1, table.prob_better.between(0.85, 0.95)
    assert (lift > 0)[near].mean() == pytest.approx(0.9, abs=3 * np.sqrt(0.09 / near.sum()))
    assert ((table.lift_low < lift) & (lift < table.lift_high)).mean() == pytest.approx(
        0.95, abs=0.007
    )


def test_every_upworthy_comparison_gets_both_analyses(shared_data):
    tests = pd.read_parquet(shared_data / "upworthy/packages.parquet").reset_index()
    table = answers(conversion_arms(tests.clickability_test_id, tests.impressions, tests.clicks))
    columns = ["prob_better", "prob_best", "expected_loss", "lift_low", "lift_high", "log_bf10"]
    assert table[columns].count().tolist() == [17_793] * 6
