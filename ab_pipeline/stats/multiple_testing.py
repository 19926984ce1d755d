"""Tests over families of rows. A family is given by its number, 0, 1, ..., on each row."""

import numpy as np
from scipy import special

from ab_pipeline.stats.arrays import Bools, Floats, Ints
from ab_pipeline.stats.estimates import Estimate


def holm(p: Floats, family: Ints) -> Floats:
    """Holm's (1979) adjusted p-values, which hold under any dependence. NaN is no test."""
    order = np.lexsort((p, family))
    sorted_family = family[order]
    size = np.bincount(family, weights=np.isfinite(p))[sorted_family]
    rank = np.arange(len(p)) - np.searchsorted(sorted_family, sorted_family)
    scaled = np.minimum(1, p[order] * (size - rank))
    # A running maximum within families, on ranks so that the smallest p-values keep their digits.
    levels, level = np.unique(np.nan_to_num(scaled), return_inverse=True)
    offset = sorted_family * len(levels)
    adjusted = np.empty_like(p)
    adjusted[order] = levels[np.maximum.accumulate(level + offset) - offset]
    return np.where(np.isnan(p), np.nan, adjusted)


def same_lift_p(estimate: Estimate, takes_part: Bools, inflation: Floats, family: Ints) -> Floats:
    """Cochran's Q test that a family's lifts are equal, on each row.

    Each lift's variance is taken at the common lift, as in Fieller's interval. At its own, a lift
    that is low by chance would look precise. `inflation` multiplies the variances.
    """
    base = np.abs(estimate.control_value)
    covariance = np.sign(estimate.control_value) * estimate.covariance
    usable = takes_part & np.isfinite(estimate.lift) & (estimate.variance > 0)
    lift, common = np.where(usable, estimate.lift, 0), np.zeros(len(family))
    for _ in range(3):
        spread = estimate.variance - 2 * common * covariance + common**2 * estimate.control_variance
        weight = np.where(usable, base**2 / (spread * inflation), 0)
        common = (np.bincount(family, weight * lift) / np.bincount(family, weight))[family]
    q, count = np.bincount(family, weight * (lift - common) ** 2), np.bincount(family, usable)
    return np.where(count > 1, special.chdtrc(count - 1, q), np.nan)[family]
