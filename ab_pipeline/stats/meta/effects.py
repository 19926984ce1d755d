"""Effect sizes that mean the same in tests with different baselines."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, gammaln, logit, softmax

from ab_pipeline.stats.arrays import Floats, Ints

# A log odds ratio times this is the standardized mean uplift: the logistic's SD is π/√3.
SMU_PER_LOG_ODDS = float(np.sqrt(3) / np.pi)

SPARSE_COUNT = 12  # expected conversions in an arm
NOISY_VARIANCE = 0.2  # of the log of an arm's mean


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
    """Each arm's log odds less its test's, and a variance that ignores which arm did better.

    Woolf's variance falls as an arm converts more, so lucky arms weigh more and bias the pool.
    This one comes from the test's overall rate. Adding ½ removes the log's bias, except in
    sparse arms, which are corrected by the exact distribution of their count.
    """
    all_users, all_conversions = (
        np.bincount(test, count).astype(float)[test] for count in (users, conversions)
    )
    # Counting the rarer outcome keeps the exact sums short.
    is_common = all_conversions > all_users / 2
    count = np.where(is_common, users - conversions, conversions)
    total = np.where(is_common, all_users - all_conversions, all_conversions)
    rate = total / all_users
    variance = 1 / (users * rate * (1 - rate))
    centre, slope = logit(rate) + (0.5 - rate) * variance * users / all_users, np.ones_like(rate)
    sparse = (users * rate < SPARSE_COUNT) & (total > 0)
    centre[sparse], slope[sparse], inflation = _exact_moments(
        users[sparse], total[sparse], all_users[sparse]
    )
    variance[sparse] *= inflation
    return np.where(is_common, -1, 1) * (_corrected_logit(count, users) - centre) / slope, variance


def _exact_moments(
    users: Floats, total: Floats, all_users: Floats
) -> tuple[Floats, Floats, Floats]:
    """The corrected logit when no arm differs, so that an arm's count is hypergeometric.

    Its mean, its slope on the true log odds, and how much noisier it is than the count itself.
    """
    count = np.arange(3 * SPARSE_COUNT + 1.0)[:, None]
    cells = np.array(
        np.broadcast_arrays(count, users - count, total - count, all_users - users - total + count)
    )
    chance = softmax(-gammaln(np.maximum(cells + 1, 0)).sum(axis=0), axis=0)
    level = _corrected_logit(np.minimum(count, users), users)
    mean, expected = (chance * level).sum(axis=0), users * total / all_users
    count_variance, covariance, level_variance = (
        (chance * product).sum(axis=0)
        for product in (
            (count - expected) ** 2,
            (count - expected) * (level - mean),
            (level - mean) ** 2,
        )
    )
    slope = covariance / count_variance * expected * (1 - total / all_users)
    return mean, slope, level_variance * count_variance / covariance**2


def _corrected_logit(count: Floats, users: Floats) -> Floats:
    return np.log((count + 0.5) / (users - count + 0.5))


def steady_log_value(
    test: Ints, value: Floats, variance_per_user: Floats, users: Floats
) -> tuple[Floats, Floats]:
    """As `steady_log_odds`, for the log of a mean or a ratio.

    Where an arm is so noisy that its log would be biased, the test uses the log's tangent.
    """
    overall, pooled = (
        (np.bincount(test, x * users) / np.bincount(test, users))[test]
        for x in (value, variance_per_user)
    )
    variance = pooled / (users * overall**2)
    corrected = np.log(np.where(value > 0, value / overall, 1.0)) + variance / 2
    is_noisy = np.bincount(test, (variance > NOISY_VARIANCE) | (value <= 0))[test] > 0
    return np.where(is_noisy, value / overall - 1, corrected), variance


def lift_from_log_odds(effect: Floats, baseline: Floats) -> Floats:
    """The relative change in a rate of `baseline` when its log odds move by `effect`."""
    return np.asarray(expit(logit(baseline) + effect) / baseline - 1)
