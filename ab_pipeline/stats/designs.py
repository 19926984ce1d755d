"""Arms whose users are not an independent sample: ramps, and users who share an account."""

import numpy as np
from scipy import special

from ab_pipeline.stats.arrays import Bools, Floats, Ints
from ab_pipeline.stats.sparse_counts import FEWEST_FOR_NORMAL


def phase_weights(units: Floats, is_sound: Bools, phase: Ints, arm: Ints, test: Ints) -> Floats:
    """For rows of one arm in one phase: n₀n₁/(n₀ + n₁), or its like for more arms, adding up to 1.

    All arms of a test get the same weights, or a baseline that drifts would pass for an effect.
    So a phase that lacks an arm gets none. Neither does one where an arm's variance is unknown,
    unless no other phase is left.
    """
    arms = np.bincount(test, 1 / np.bincount(arm)[arm]).round()[test]
    is_whole = np.bincount(phase)[phase] == arms
    is_usable = is_whole & (np.bincount(phase, ~is_sound)[phase] == 0)
    is_used = np.where(np.bincount(test, is_usable)[test] > 0, is_usable, is_whole)
    weight = is_used / np.bincount(phase, 1 / units)[phase]
    return weight / np.bincount(arm, weight)[arm]


def rate_design_effect(
    rate: Floats, variance: Floats, users: Floats, units: Floats, test: Ints
) -> Floats:
    """The variance of each arm's rate, over that of as many independent users (Kish, 1965).

    With few conversions an arm's own is mostly noise, so the arms of a test share one.
    """
    spread = rate * (1 - rate)
    is_sparse = np.minimum(rate, 1 - rate) * users < FEWEST_FOR_NORMAL
    binomial = np.bincount(test, spread * users)[test]
    shared = np.bincount(test, variance * users**2)[test] / binomial
    # Where no arm varies, nothing shows that a unit's users are more than one.
    shared = np.where(binomial > 0, np.maximum(shared, 1), users / units)
    return np.where(np.bincount(test, is_sparse)[test] > 0, shared, variance * users / spread)


def few_units_allowance(variance: Floats, freedom: Floats, test: Ints) -> Floats:
    """The factor that widens a normal 95% interval to Student's (Korn and Graubard, 1998)."""
    of_all = np.bincount(test, variance) ** 2 / np.bincount(test, variance**2 / freedom)
    of_two = (of_all * 2 / np.bincount(test))[test]
    of_two = np.where(np.isfinite(of_two), of_two, 2 * freedom)
    return (special.stdtrit(of_two, 0.025) / special.ndtri(0.025)) ** 2
