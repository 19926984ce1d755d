"""Quadrature rules and a quantile solver that work on many distributions at once."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.polynomial.legendre import leggauss
from scipy.special import ndtri

from ab_pipeline.stats.arrays import Floats, Ints

legendre = cache(leggauss)


def softplus(x: Floats) -> Floats:
    """ln(1 + eˣ), several times faster than `np.logaddexp`."""
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def even_rule(low: Floats, high: Floats, size: int) -> tuple[Floats, Floats]:
    """Gauss-Legendre nodes and weights on each interval, shaped (size, intervals)."""
    nodes, weights = legendre(size)
    half = (high - low) / 2
    return low + half * (1 + nodes[:, None]), half * weights[:, None]


def peaked_rule(
    low: Floats, high: Floats, peak: Floats, width: Floats, size: int
) -> tuple[Floats, Floats]:
    """Like `even_rule`, with the nodes crowded near `peak` so that a long tail costs few."""
    steps, weights = even_rule(
        np.arcsinh((low - peak) / width), np.arcsinh((high - peak) / width), size
    )
    return peak + width * np.sinh(steps), width * np.cosh(steps) * weights


def solve_quantile(
    cdf: Callable[[Floats, Ints], Floats], share: Floats, mean: Floats, sd: Floats
) -> Floats:
    """Where each row's `cdf(x, rows)` reaches `share`, given its mean and standard deviation.

    Secant steps on the probit scale, where a bell-shaped cdf is nearly straight. A step that
    leaves the bracket bisects it; the first bracket is Chebyshev's, so it always holds the root.
    """
    reach = sd / np.sqrt(np.minimum(share, 1 - share))
    low, high = mean - reach, mean + reach
    x, slope = mean + ndtri(share) * sd, 1 / sd
    last_x, last_miss = np.full_like(x, np.nan), np.full_like(x, np.nan)
    rows = np.arange(x.size)
    for _ in range(100):
        if not rows.size:
            break
        here = x[rows]
        miss = ndtri(np.clip(cdf(here, rows), 1e-12, 1 - 1e-12)) - ndtri(share[rows])
        low[rows] = np.where(miss < 0, here, low[rows])
        high[rows] = np.where(miss > 0, here, high[rows])
        with np.errstate(divide="ignore", invalid="ignore"):
            secant = (miss - last_miss[rows]) / (here - last_x[rows])
        slope[rows] = np.where(secant > 0, secant, slope[rows])
        step = here - miss / slope[rows]
        inside = (low[rows] <= step) & (step <= high[rows])
        x[rows] = np.where(inside, step, (low[rows] + high[rows]) / 2)
        last_x[rows], last_miss[rows] = here, miss
        rows = rows[np.abs(miss) > 3e-4]  # the step just taken removes nearly all of the rest
    return x
