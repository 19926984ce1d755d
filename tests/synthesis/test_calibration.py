"""The calibrated model's error rates. `python -m benchmarks.synthesis` runs the full set."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from ab_pipeline import api
from ab_pipeline.stats.meta.classic import dersimonian_laird_subsets
from ab_pipeline.stats.meta.effects import steady_log_odds
from ab_pipeline.stats.meta.likelihood import reml_tau2
from ab_pipeline.stats.meta.regression import calibrated_regression
from ab_pipeline.stats.meta.subsets import cumulative, leave_one_out
from benchmarks import synthesis as simulate
from benchmarks.learning import simulated_relations

tests = st.lists(
    st.tuples(st.floats(-2, 2), st.floats(-8, 0).map(lambda power: 10**power)),
    min_size=2,
    max_size=12,
).map(lambda pairs: np.array(pairs).T)


@pytest.mark.parametrize("k", [2, 5, 20])
@pytest.mark.parametrize("spread", [0, 0.1])
@pytest.mark.parametrize("sizes", simulate.SIZES)
def test_false_positives_stay_near_alpha(sizes, spread, k):
    drawn = simulate.draw_tests(np.random.default_rng(k), sizes, spread, k, runs=3000)
    rate = simulate.rejected_by_calibrated(steady_log_odds, *drawn)
    assert rate <= 0.075
    if spread and k >= 10 and not sizes.startswith("sparse"):
        assert rate >= 0.035


def test_skewed_revenue_in_unequal_arms_gives_no_excess_of_false_positives():
    assert simulate.rejected_on_revenue(np.random.default_rng(0), k=50, runs=600) <= 0.06


def test_a_shared_control_gives_no_excess_of_false_positives():
    assert simulate.rejected_with_rivals(np.random.default_rng(0), 10, 300, 0.1, 0.05) <= 0.08


def test_equal_tests_with_clear_spread_get_students_t_test():
    effect = np.random.default_rng(0).normal(0.5, 1, 6)
    found = api.pool(effect, np.full(6, 1e-6)).loc["calibrated"]
    expected = stats.ttest_1samp(effect, 0)
    assert_allclose([found.ci_low, found.ci_high], expected.confidence_interval(), rtol=0.02)
    assert found.p_value == pytest.approx(expected.pvalue, rel=0.05)


def test_equal_tests_with_clear_spread_get_the_analysis_of_variance():
    group = np.arange(15) % 3
    effect = np.random.default_rng(0).normal(group / 2, 1)
    found = calibrated_regression(effect, np.full(15, 1e-6), np.eye(3)[group, 1:])
    expected = stats.f_oneway(*(effect[group == g] for g in range(3)))
    assert found.p_value == pytest.approx(expected.pvalue, rel=0.05)


def test_tests_that_agree_have_no_spread_and_the_fixed_effect_answer():
    found = api.pool([0.10, 0.11, 0.12], [0.01, 0.02, 0.03])
    columns = ["tau2", "i2", "estimate", "std_error"]
    assert_allclose(found.loc["dersimonian_laird", columns], [0, 0, 0.10636, 0.07385], atol=1e-5)
    assert found.std_error["calibrated"] >= found.std_error["fixed"]


@settings(max_examples=30)
@given(tests, st.integers(-6, 6))
def test_units_and_signs_change_no_p_value(drawn, power):
    effect, variance = drawn
    found, rescaled = (
        api.pool(effect, variance),
        api.pool(-effect * 10.0**power, variance * 100.0**power),
    )
    models = ["dersimonian_laird", "calibrated"]
    assert_allclose(found.p_value[models], rescaled.p_value[models], rtol=1e-4, atol=1e-9)
    assert found.std_error["calibrated"] >= found.std_error["fixed"] * (1 - 1e-6)


@given(tests)
def test_reml_finds_the_highest_peak(drawn):
    effect, variance = drawn

    def log_likelihood(tau2):
        weight = 1 / (variance + tau2)
        residual = effect - np.average(effect, weights=weight)
        return np.log(weight).sum() - np.log(weight.sum()) - weight @ residual**2

    best = max(map(log_likelihood, [0, *np.geomspace(1e-9, 100, 100)]))
    assert log_likelihood(reml_tau2(effect, variance)) >= best - 1e-3


@given(tests)
def test_running_sums_equal_plain_refits(drawn):
    def refit(effect, variance):
        w = 1 / variance
        q = w @ (effect - np.average(effect, weights=w)) ** 2
        tau2 = max(0, (q - len(w) + 1) / (w.sum() - w @ w / w.sum())) if len(w) > 1 else 0
        return np.average(effect, weights=1 / (variance + tau2))

    places = range(drawn.shape[1])
    for total, subsets in (
        (cumulative, [drawn[:, : i + 1] for i in places]),
        (leave_one_out, [np.delete(drawn, i, axis=1) for i in places]),
    ):
        found = dersimonian_laird_subsets(*drawn, total)[0].estimate
        assert_allclose(found, [refit(*subset) for subset in subsets], atol=1e-6)


@pytest.mark.parametrize(("users", "total"), [((900, 100), 3), ((9000, 500), 60), ((8, 5), 11)])
def test_sparse_arms_have_no_effect_on_average_when_they_do_not_differ(users, total):
    treated = np.arange(max(0, total - users[0]), min(total, users[1]) + 1)
    conversions = np.c_[total - treated, treated].ravel().astype(float)
    test = np.arange(conversions.size) // 2
    level, _ = steady_log_odds(test, conversions, np.tile(users, treated.size).astype(float))
    chance = stats.hypergeom.pmf(treated, sum(users), total, users[1])
    assert chance @ (level[1::2] - level[::2]) == pytest.approx(0, abs=1e-4)


def test_a_large_effect_in_a_small_arm_keeps_its_size():
    level, _ = steady_log_odds(np.array([0, 0]), np.array([1000.0, 30]), np.array([1e6, 3000]))
    assert level[1] - level[0] == pytest.approx(np.log(10), rel=0.1)


def test_shared_noise_alone_makes_no_proxy_and_a_true_one_is_found():
    rng = np.random.default_rng(0)
    for team in ("No true effects", "Unrelated effects, five times the noise"):
        assert simulated_relations(rng, team, 20, 150)[0] > 0.92
    assert simulated_relations(rng, "Unrelated effects in a fifth of the tests", 20, 150)[0] > 0.88
    assert min(simulated_relations(rng, "A proxy of 0.9, twice the noise", 20, 150)) > 0.88
