"""Properties of the statistics of one experiment, and agreement with SciPy and statsmodels."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import confint_proportions_2indep

from ab_pipeline.stats import splits
from ab_pipeline.stats.bootstrap import ratio_variances
from ab_pipeline.stats.cuped import ArmWithPrePeriod, cuped
from ab_pipeline.stats.estimates import Estimate
from ab_pipeline.stats.moments import Moments
from ab_pipeline.stats.multiple_testing import holm
from ab_pipeline.stats.sequential import always_valid_p, confidence_sequence
from ab_pipeline.stats.sparse_counts import Counts

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
values, variances = st.floats(-100, 100), st.floats(1e-4, 100)
users = st.integers(2, 10**6)


def arrays(*numbers):
    return [np.array([number], float) for number in numbers]


@st.composite
def estimates(draw):
    pairs = [arrays(draw(kind), draw(kind)) for kind in (users, values, variances)]
    return Estimate.of_independent_arms(*pairs)


@st.composite
def sparse_counts(draw):
    n0, n1 = draw(users), draw(users)
    return draw(st.integers(0, min(n0, 29))), n0, draw(st.integers(0, min(n1, 300))), n1


@given(estimates(), st.floats(1, 5))
def test_lift_interval_holds_the_lift_and_agrees_with_the_test(estimate, critical):
    (low, lift_low), (high, lift_high) = estimate.ends(critical), estimate.ends(-critical)
    if np.isfinite(lift_low):
        assert lift_low <= estimate.lift <= lift_high
        assert (lift_low * lift_high > 1e-9) <= (low * high > 0) <= (lift_low * lift_high > -1e-9)
    else:
        assert estimate.control_value**2 <= critical**2 * estimate.control_variance


@given(estimates(), st.floats(-2, 2), st.floats(0.5, 2), st.floats(1.5, 2.3))
def test_a_skewed_interval_leaves_out_zero_just_when_its_test_rejects(estimate, skew, ratio, z):
    skewed = replace(estimate, skewness=skew, pooled_variance=ratio * estimate.variance)
    low, high = skewed.ends(z)[0], skewed.ends(-z)[0]
    assert low < estimate.difference < high
    assert (
        (abs(skewed.statistic) > z + 1e-6) <= (low * high > 0) <= (abs(skewed.statistic) > z - 1e-6)
    )


@given(estimates())
def test_the_cautious_error_is_the_larger_of_welchs_and_students(estimate):
    n0, n1 = estimate.control_users, estimate.variant_users
    arms = (1, np.sqrt(estimate.control_part * n0), n0, 0, np.sqrt(estimate.variant_part * n1), n1)
    errors = [
        1 / stats.ttest_ind_from_stats(*arms, equal_var=same).statistic for same in (True, False)
    ]
    assert np.sqrt(estimate.cautious().variance) == pytest.approx(max(errors))


@given(users, users, st.floats(0.001, 0.2))
def test_always_valid_p_is_alpha_on_the_confidence_sequence(n, tuning, alpha):
    assert always_valid_p(confidence_sequence(n, tuning, alpha), n, tuning, alpha) == pytest.approx(
        alpha
    )


@given(sparse_counts())
def test_mid_p_equals_the_hypergeometric_tail(table):
    x0, n0, x1, n1 = table
    chance = stats.hypergeom(n0 + n1, x0 + x1, n0)
    expected = 2 * min(chance.cdf(x0 - 1), chance.sf(x0)) + chance.pmf(x0)
    # Near the middle the tail is chosen by the mean and not the median, where p is near 1 anyway.
    tolerance = {"rel": 1e-6, "abs": 1e-300} if expected < 0.5 else {"abs": 0.25}
    assert Counts(*arrays(*table)).mid_p() == pytest.approx(expected, **tolerance)


@given(sparse_counts())
def test_sparse_interval_is_newcombes_and_never_claims_more_than_the_exact_test(table):
    x0, n0, x1, n1 = table
    counts = Counts(*arrays(*table))
    (low, high), (lift_low, lift_high) = counts.intervals(np.array([stats.norm.ppf(0.975)]))
    expected = confint_proportions_2indep(x1, n1, x0, n0, method="newcomb")
    if counts.mid_p() >= 0.05:
        expected = (min(expected[0], 0), max(expected[1], 0))
    assert (low.item(), high.item()) == pytest.approx(expected, abs=1e-9)
    assert (lift_low > 0, lift_high < 0) == (low > 0, high < 0)


@given(st.lists(st.tuples(st.floats(0, 1) | st.just(np.nan), st.integers(0, 2)), min_size=1))
def test_holm_equals_statsmodels_in_each_family(rows):
    p, family = np.array([row[0] for row in rows]), np.array([row[1] for row in rows])
    adjusted = holm(p, family)
    assert (np.isnan(adjusted) == np.isnan(p)).all()
    for number in set(family[~np.isnan(p)]):
        own = (family == number) & ~np.isnan(p)
        # statsmodels runs a full garbage collection on each call, which is nearly all of its time.
        with patch("gc.collect"):
            expected = multipletests(p[own], method="holm")[1]
        assert adjusted[own] == pytest.approx(expected, rel=1e-12, abs=0)


@given(st.lists(st.lists(st.integers(50, 500), min_size=3, max_size=3), min_size=2, max_size=9))
def test_constant_split_equals_the_contingency_test_on_full_days(days):
    expected = stats.chi2_contingency(days, correction=False).pvalue
    assert splits.constant_split_p(np.array(days, float)) == pytest.approx(expected)


def test_thin_days_raise_no_false_alarms():
    random = np.random.default_rng(0)
    p = [splits.constant_split_p(random.poisson([9, 0.3], (60, 2)) * 1.0) for _ in range(2000)]
    assert np.mean(np.array(p) < 0.001) < 0.004


def test_bootstrap_of_a_ratio_agrees_with_scipy():
    random = np.random.default_rng(0)
    views = random.poisson(random.gamma(1, 8, 1500)) * 1.0
    clicks = random.binomial(views.astype(int), random.beta(1, 4, 1500)) * 1.0
    expected = stats.bootstrap(
        (clicks, views),
        lambda x, y, axis: x.sum(axis) / y.sum(axis),
        paired=True,
        method="percentile",
        n_resamples=3000,
        rng=0,
    )
    found = ratio_variances(np.zeros(1500, int), np.c_[clicks, views], np.array([[0, 1]]))
    assert np.sqrt(found.item()) == pytest.approx(expected.standard_error, rel=0.05)


def test_cuped_lift_interval_covers_the_truth_on_a_low_noise_outcome():
    random, tests, n = np.random.default_rng(0), 4000, 300

    def arm(lift):
        before = random.normal(10, 3, (tests, n))
        after = before + 10 * lift + random.normal(0, 0.1, (tests, n))
        size, one, zero = np.full(tests, float(n)), np.ones(tests), np.zeros(tests)
        moments = [
            Moments(size, v.mean(1), one, v.var(1, ddof=1), zero, zero) for v in (after, before)
        ]
        shared = ((after - after.mean(1, keepdims=True)) * before).sum(1) / (n - 1)
        return ArmWithPrePeriod(size, *moments, shared, zero, zero, zero)

    estimate = cuped(arm(0), arm(0.2))
    low, high = estimate.ends(1.96)[1], estimate.ends(-1.96)[1]
    assert np.mean((low < 0.2) & (high > 0.2)) == pytest.approx(0.95, abs=0.012)
