"""Effect sizes that mean the same in tests with different baselines."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from ab_pipeline.stats.arrays import Bools, Floats, Ints

# A log odds ratio times this is the standardized mean uplift: the logistic's SD is π/√3.
SMU_PER_LOG_ODDS = float(np.sqrt(3) / np.pi)

# An arm whose log has more variance than this (about five expected conversions) is sparse.
SPARSE_VARIANCE = 0.2


@dataclass(frozen=True)
class Contrasts:
    """Treatments against their test's control, one element per treatment.

    Treatments of one test share the control's noise, so it is kept apart from their own.
    """

    test: Ints  # 0 to k - 1, each at least once
    effect: Floats
    own_variance: Floats
    control_variance: Floats

    @property
    def variance(self) -> Floats:
        return self.own_variance + self.control_variance

    def sum_by_test(self, values: Floats) -> Floats:
        return np.bincount(self.test, values).astype(float)


def log_odds_ratio(
    control_conversions: Floats, control_users: Floats, conversions: Floats, users: Floats
) -> tuple[Floats, Floats]:
    """Woolf's estimate and its variance, with ½ added to the cells of a table that has a zero."""
    cells = np.array(
        [conversions, users - conversions, control_conversions, control_users - control_conversions]
    )
    cells = cells + 0.5 * (cells == 0).any(axis=0)
    return np.log(cells[0] / cells[1] * cells[3] / cells[2]), (1 / cells).sum(axis=0)


def log_ratio(
    control_value: Floats, control_variance: Floats, value: Floats, variance: Floats
) -> tuple[Floats, Floats]:
    """The log of a ratio of positive values, and its delta variance from the values' own."""
    return np.log(value / control_value), variance / value**2 + control_variance / control_value**2


def steady_log_odds(test: Ints, conversions: Floats, users: Floats) -> tuple[Floats, Floats]:
    """Each arm's log odds and a variance that does not depend on which arm did better.

    Woolf's variance falls as an arm converts more, so lucky arms weigh more and bias the pool.
    This one comes from the test's overall rate. Adding ½ removes the log's bias, except in
    sparse tests, which use the tangent at the overall rate (Peto's method) instead.
    """
    rate = _test_average(test, conversions / users, users)
    variance = 1 / (users * rate * (1 - rate))
    tangent = logit(rate) + (conversions / users - rate) / (rate * (1 - rate))
    corrected = np.log((conversions + 0.5) / (users - conversions + 0.5))
    return np.where(_is_sparse(test, variance), tangent, corrected), variance


def steady_log_value(
    test: Ints, value: Floats, variance_per_user: Floats, users: Floats
) -> tuple[Floats, Floats]:
    """As `steady_log_odds`, for the log of a mean or a ratio."""
    overall = _test_average(test, value, users)
    variance = _test_average(test, variance_per_user, users) / (users * overall**2)
    tangent = np.log(overall) + value / overall - 1
    corrected = np.log(np.where(value > 0, value, 1.0)) + variance / 2
    is_sparse = _is_sparse(test, np.where(value > 0, variance, np.inf))
    return np.where(is_sparse, tangent, corrected), variance


def lift_from_log_odds(effect: Floats, baseline: Floats) -> Floats:
    """The relative change in a rate of `baseline` when its log odds move by `effect`."""
    return np.asarray(expit(logit(baseline) + effect) / baseline - 1)


def _test_average(test: Ints, values: Floats, users: Floats) -> Floats:
    return np.asarray(np.bincount(test, values * users) / np.bincount(test, users))[test]


def _is_sparse(test: Ints, variance: Floats) -> Bools:
    return np.asarray(np.bincount(test, variance > SPARSE_VARIANCE) > 0)[test]
