"""Tests over families of rows. A family is given by its number, 0, 1, ..., on each row."""

import numpy as np
from scipy import special

from ab_pipeline.stats.arrays import Floats, Ints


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


def homogeneity_p(effect: Floats, variance: Floats, family: Ints) -> Floats:
    """Cochran's Q test that a family's effects are equal, on each row. NaN rows take no part."""
    usable = np.isfinite(effect) & (variance > 0)
    weight, effect = np.where(usable, 1 / variance, 0), np.where(usable, effect, 0)
    mean = np.bincount(family, weight * effect) / np.bincount(family, weight)
    q = np.bincount(family, weight * (effect - mean[family]) ** 2)
    count = np.bincount(family, usable)
    return np.where(count > 1, special.chdtrc(count - 1, q), np.nan)[family]
