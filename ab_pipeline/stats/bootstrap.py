"""The whole-user bootstrap at any size: Poisson weights on buckets, as a matrix product."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np
from scipy import special

from ab_pipeline.stats.arrays import Floats, Ints

RESAMPLES = 2000
_SEED = 20_260_301
_NUMBERS_AT_ONCE = 1_000_000

Statistic = Callable[[Floats, Ints], Floats]
"""From sums (arm, column, resample) and the arms' numbers, to values (arm, ..., resample)."""


@cache
def _weights(buckets: int, dtype: np.dtype[Any]) -> Floats:
    """Poisson(1), by a lookup on 16 random bits: ten times faster than NumPy's own draw.

    Fewer buckets give the first rows of the same matrix.
    """
    chances = special.pdtr(np.arange(10), 1)
    table = np.searchsorted(chances, (np.arange(2**16) + 0.5) / 2**16).astype(dtype)
    bits = np.random.default_rng(_SEED).integers(2**16, size=(buckets, RESAMPLES), dtype="u2")
    return table[bits]


def bootstrap_variance(arm: Ints, sums: Floats, statistic: Statistic) -> Floats:
    """Of each arm's statistic. `sums` has a row per bucket, sorted by `arm` (0, 1, ...).

    An arm always meets the same weights, so its answer does not depend on the other arms.
    """
    order, variances = [], []
    for arms, padded in _batches(arm, sums):
        width = padded.shape[-1]
        weights = _weights(1 << (width - 1).bit_length(), sums.dtype)[:width]
        resampled = padded.reshape(-1, width) @ weights
        values = statistic(resampled.reshape(len(arms), -1, RESAMPLES), arms)
        order.append(arms)
        variances.append(_variance_of_defined(values))
    return np.concatenate(variances)[np.argsort(np.concatenate(order))]


def ratio_variances(arm: Ints, sums: Floats, ratios: Ints) -> Floats:
    """Of Σx / Σy for each arm and each row of `ratios`, which holds the columns of x and y."""
    x, y = ratios.T
    return bootstrap_variance(arm, sums, lambda resampled, _: resampled[:, x] / resampled[:, y])


def _batches(arm: Ints, sums: Floats) -> Iterator[tuple[Ints, Floats]]:
    """Arms of like size as one (arm, column, bucket) array, so that small arms cost little."""
    sizes = np.bincount(arm)
    starts = np.cumsum(sizes) - sizes
    widths = 64 * -(-sizes // 64)
    at_once = max(1, _NUMBERS_AT_ONCE // (sums.shape[1] * RESAMPLES))
    with_blank = np.vstack([sums, np.zeros(sums.shape[1], sums.dtype)])
    for width in np.unique(widths):
        alike = np.flatnonzero(widths == width)
        for arms in np.split(alike, range(at_once, len(alike), at_once)):
            place = np.arange(width)
            rows = np.where(place < sizes[arms, None], starts[arms, None] + place, len(sums))
            yield arms, with_blank[rows].transpose(0, 2, 1)


def _variance_of_defined(values: Floats) -> Floats:
    """A resample of a tiny arm can be empty, and then has no value."""
    is_defined = np.isfinite(values)
    count = is_defined.sum(axis=-1)
    first = np.take_along_axis(values, is_defined.argmax(axis=-1)[..., None], axis=-1)
    shifted = np.where(is_defined, values - first, 0)
    variance = ((shifted**2).sum(axis=-1) - shifted.sum(axis=-1) ** 2 / count) / (count - 1)
    # Equal values come out of a division with different last digits.
    return np.where(variance < (1e-14 * first[..., 0]) ** 2, 0, variance)
