"""Ways to add a per-test quantity over many subsets of the tests in one pass.

Models that need only such sums take one of these as `total`, and so fit every subset at once.
"""

from collections.abc import Callable

import numpy as np

from ab_pipeline.stats.arrays import Floats, Ints

Total = Callable[[Floats], Floats]


def all_tests(values: Floats) -> Floats:
    """One subset of everything; a second axis holds independent sets of tests."""
    return np.atleast_1d(values.sum(axis=0))


def cumulative(values: Floats) -> Floats:
    """The first test, the first two, and so on."""
    return np.cumsum(values)


def leave_one_out(values: Floats) -> Floats:
    """All tests but each one. Subtracting from the total would lose digits beside a huge test."""
    sums = np.zeros(values.size)
    sums[1:] = np.cumsum(values[:-1])
    sums[:-1] += np.cumsum(values[:0:-1])[::-1]
    return sums


def by_group(group: Ints) -> Total:
    """One subset for each group number."""
    return lambda values: np.bincount(group, values).astype(float)
