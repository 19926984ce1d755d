"""The random-effects linear model at given values of tau², and the REML choice among them."""

from dataclasses import dataclass

import numpy as np

from ab_pipeline.stats.arrays import Floats
from ab_pipeline.stats.meta.roots import find_variance, variance_grid


@dataclass(frozen=True)
class WeightedFits:
    """Weighted least squares with weights 1 / (variance + tau²); the first axis is tau²."""

    coefficients: Floats
    covariance: Floats
    q: Floats  # the weighted sum of squared residuals
    log_likelihood: Floats  # restricted, up to a constant
    scatter: Floats  # Σ (weight · residual)², which REML sets equal to its expectation
    expected_scatter: Floats
    scatter_df: Floats  # Satterthwaite's degrees of freedom of the scatter


def weighted_fits(effect: Floats, variance: Floats, design: Floats, tau2: Floats) -> WeightedFits:
    """Viechtbauer's (2005) traces of the k-by-k projection P, from p-by-p products alone."""
    weight = 1 / (variance + tau2[:, None])
    first, second, third = (_cross_products(design, w) for w in (weight, weight**2, weight**3))
    covariance = np.linalg.inv(first).astype(float)
    coefficients = np.einsum("gij,gj->gi", covariance, (weight * effect) @ design)
    residual = effect - coefficients @ design.T
    q = (weight * residual**2).sum(axis=1)
    absorbed = covariance @ second
    trace = weight.sum(axis=1) - np.einsum("gii->g", absorbed)
    trace_of_square = (
        (weight**2).sum(axis=1)
        - 2 * np.einsum("gij,gji->g", covariance, third)
        + np.einsum("gij,gji->g", absorbed, absorbed)
    )
    return WeightedFits(
        coefficients=coefficients,
        covariance=covariance,
        q=q,
        log_likelihood=(np.log(weight).sum(axis=1) - np.linalg.slogdet(first)[1] - q) / 2,
        scatter=((weight * residual) ** 2).sum(axis=1),
        expected_scatter=trace,
        scatter_df=satterthwaite(trace, trace_of_square, effect.size - design.shape[1]),
    )


def satterthwaite(trace: Floats, trace_of_square: Floats, residual_df: Floats | int) -> Floats:
    """Kept within its true range, which rounding can leave when one test dwarfs the rest."""
    df = trace**2 / np.where(trace_of_square > 0, trace_of_square, np.inf)
    return np.clip(df, 1, np.maximum(residual_df, 1))


def reml_tau2(effect: Floats, variance: Floats, design: Floats | None = None) -> float:
    """Tau² by restricted maximum likelihood.

    The likelihood can have several peaks when tests differ in size, so a grid finds the highest.
    """
    columns = np.ones((effect.size, 1)) if design is None else design
    if effect.size <= columns.shape[1]:
        return 0.0

    def slope(tau2: float) -> float:
        fit = weighted_fits(effect, variance, columns, np.array([tau2]))
        return float(fit.scatter[0] / fit.expected_scatter[0] - 1)

    grid = variance_grid(effect, variance, step=0.5, reach=effect.size)
    fits = weighted_fits(effect, variance, columns, grid)
    rising = fits.scatter > fits.expected_scatter
    peaks = [] if rising[0] else [0.0]
    for below in np.flatnonzero(rising[:-1] & ~rising[1:]):
        peaks.append(find_variance(slope, grid[below], grid[below + 1], variance.min()))
    if len(peaks) == 1:
        return peaks[0]
    return peaks[weighted_fits(effect, variance, columns, np.array(peaks)).log_likelihood.argmax()]


def _cross_products(design: Floats, weights: Floats) -> Floats:
    if design.shape[1] == 1:
        return (weights @ design**2)[:, :, None]
    return np.array([(design.T * weight) @ design for weight in weights])
