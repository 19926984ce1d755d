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


def alike_p_value(sums: dict[str, Floats], test: Ints) -> Floats:
    """Whether users who share a label, such as an account, are more alike than others.

    It is an analysis of variance within arms, from the sums in `sql/queries/column_groups.sql`.
    Its F distribution would take two rare purchases under one label for a finding, so the
    statistic is referred to the gamma distribution that has its first three moments.
    """
    units = sums["units"]
    variance, third = sums["squares"] / units, sums["cubes"] / units
    excess = sums["products"] + variance * (1 - sums["labels"] / units)
    # Each arm's own mean was taken out, which costs one label's worth.
    spread = 2 * variance**2 * np.maximum(sums["pairs"] - 1 + sums["labels"] / units, 0)
    skew = 4 * third**2 * sums["light_pairs"] + 8 * variance**3 * np.maximum(sums["triples"] - 1, 0)
    excess, spread, skew = (
        np.bincount(test, each).astype(float) for each in (excess, spread, skew)
    )
    scale = np.maximum(skew / (2 * spread), 1e-3 * np.sqrt(spread))
    shape = spread / scale**2
    return np.where(spread > 0, special.gammaincc(shape, np.maximum(shape + excess / scale, 0)), 1)
