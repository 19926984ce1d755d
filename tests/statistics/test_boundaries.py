"""The daily boundaries, against plain simulation, and the regression over buckets, against OLS."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from ab_pipeline.stats.buckets import Block, Buckets
from ab_pipeline.stats.estimates import Estimate
from ab_pipeline.stats.sequential import boundaries, spent_share

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
DAYS = np.arange(1, 57)
LAG = np.abs(DAYS[:, None] - DAYS)
CORRELATIONS = {
    "users seen once": np.sqrt(np.minimum.outer(DAYS, DAYS) / np.maximum.outer(DAYS, DAYS)),
    "a short memory": 0.8**LAG,
    "hardly any news": 0.95 + 0.05 * 0.9**LAG,
}


def critical(correlation, is_look=DAYS > 0, is_planned=False):
    days = DAYS[: len(correlation)]
    spent = spent_share(days / 28, days / 28, is_planned)
    return boundaries(correlation[None], spent[None], is_look[None, : len(days)], np.array([0.05]))[
        0
    ]


@pytest.mark.parametrize("name", CORRELATIONS)
@pytest.mark.parametrize("is_planned", [False, True])
def test_the_boundary_spends_nearly_all_of_alpha_and_no_more(name, is_planned):
    correlation = CORRELATIONS[name]
    paths = np.random.default_rng(0).multivariate_normal(0 * DAYS, correlation, 60_000)
    crossed = np.abs(paths) > critical(correlation, is_planned=is_planned)
    assert 0.04 < crossed.any(axis=1).mean() < 0.05
    assert (crossed[:, :14].any(axis=1).mean() < 0.005) == is_planned


@given(st.sampled_from(list(CORRELATIONS)), st.integers(1, 55), st.integers(0, 20))
def test_a_days_boundary_does_not_depend_on_later_days(name, days, first_look):
    correlation, is_look = CORRELATIONS[name], first_look < DAYS
    so_far = critical(correlation[:days, :days], is_look)
    assert so_far == pytest.approx(critical(correlation, is_look)[:days])
    assert (np.isinf(so_far) == ~is_look[:days]).all()


def fitted(outcome, covariates, **block):
    """Each user is a bucket."""
    buckets = Buckets(np.ones((2, 1, outcome.shape[1])))
    columns = [buckets.linearised(each[:, None]) for each in covariates]
    return buckets.fit(buckets.linearised(outcome[:, None]), [Block(columns, np.True_, **block)])


def test_the_adjusted_difference_is_that_of_least_squares():
    random, treated = np.random.default_rng(1), np.array([[0], [1]]) * np.ones(500)
    one, other = random.normal(size=(2, 2, 500))
    outcome = 3 * one - other + 0.5 * treated + random.normal(size=(2, 500))
    fit = fitted(outcome, [one, other, one + other, np.full((2, 500), 0.3)])
    columns = np.column_stack([each.ravel() for each in (treated, one, other)])
    expected = sm.OLS(outcome.ravel(), sm.add_constant(columns)).fit()
    assert fit.value[1] - fit.value[0] == pytest.approx(expected.params[1])
    assert fit.residuals.ravel() == pytest.approx(expected.resid)


def test_a_covariate_that_the_treatment_moved_or_that_explains_nothing_stays_out():
    random = np.random.default_rng(2)
    moved = random.normal(size=(2, 500)) + np.array([[0], [0.5]])
    outcome = moved + random.normal(size=(2, 500))
    assert fitted(outcome, [moved]).has_more
    for covariates in ([moved], list(random.normal(size=(6, 2, 500)))):
        fit = fitted(outcome, covariates, may_be_treated=True)
        assert fit.value == pytest.approx(outcome.mean(axis=1))


@pytest.mark.parametrize("factor", [0.5, 1.3, 2])
@pytest.mark.parametrize("users", [(500, 4500), (4500, 500)])
def test_skewed_intervals_cover_a_real_effect(users, factor):
    random, runs = np.random.default_rng(1), 500
    arms = [random.lognormal(0, 1.5, (runs, users[0])), random.lognormal(0, 1.5, (runs, users[1]))]
    arms[1] *= factor
    estimate = Estimate.of_independent_arms(
        [np.full(runs, n) for n in users],
        [arm.mean(axis=1) for arm in arms],
        [stats.sem(arm, axis=1) ** 2 for arm in arms],
    ).with_skew([stats.skew(arm, axis=1) / arm.shape[1] ** 0.5 for arm in arms])
    lows, highs = estimate.ends(np.array(1.96)), estimate.ends(np.array(-1.96))
    truths = (factor - 1) * np.exp(1.5**2 / 2), factor - 1
    for low, high, truth in zip(lows, highs, truths, strict=True):
        assert np.mean((low > truth) | (high < truth)) < 0.075
    assert ((lows[0] > 0) == (estimate.statistic > 1.96)).all()
    assert ((highs[0] < 0) == (estimate.statistic < -1.96)).all()
