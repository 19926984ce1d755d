"""Averaging over what tau² might be, instead of trusting one estimate of it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from ab_pipeline.stats.arrays import Floats
from ab_pipeline.stats.meta.inference import Inference
from ab_pipeline.stats.meta.roots import find_root, variance_grid

# Tau² is taken at these normal scores of its distribution; small p-values need the upper tail.
SCORES = np.linspace(-4, 8, 49)
MASS = np.exp(-(SCORES**2) / 2) / np.exp(-(SCORES**2) / 2).sum()


def tau2_grid(effect: Floats, variance: Floats) -> Floats:
    """Reaches far, since two or three tests leave very large values of tau² open."""
    return variance_grid(effect, variance, step=0.25, reach=1e6)


def confidence_score(scatter: Floats, expected_scatter: Floats, df: Floats) -> Floats:
    """The normal score of the confidence that tau² is at most the value that was assumed.

    At the true tau², scatter / expected is close to chi-square / df. Its signed root deviance,
    with the correction for its mean, is normal far into both tails.
    """
    ratio = np.maximum(scatter / expected_scatter, 1e-100)
    root = np.sign(1 - ratio) * np.sqrt(df * np.maximum(ratio - 1 - np.log(ratio), 0))
    return np.asarray(root - np.sqrt(2 / df) / 3)


class GridReader:
    """Reads quantities known on the grid of tau² at the given scores of its distribution."""

    def __init__(self, grid_scores: Floats, scores: Floats = SCORES) -> None:
        """`grid_scores` is grid by subset. Where it is not monotone, the larger tau² is taken."""
        rising = np.minimum.accumulate(grid_scores[::-1], axis=0)[::-1]
        passed = np.array([(rising < score).sum(axis=0) for score in scores])
        self._upper = np.clip(passed, 1, len(rising) - 1)
        below, above = self._neighbours(rising)
        fraction = (scores[:, None] - below) / np.maximum(above - below, 1e-12)
        self._fraction = np.clip(fraction, 0, 1)

    def read(self, values: Floats) -> Floats:
        """From grid by subset to score by subset; a single column serves every subset."""
        below, above = self._neighbours(values)
        return np.asarray(below + self._fraction * (above - below))

    def read_variance(self, values: Floats, unit: float = 0.0) -> Floats:
        """As `read`, in logs, in which the grid is even. `unit` makes room for a zero."""
        return np.maximum(np.exp(self.read(np.log(values + unit))) - unit, 0)

    def _neighbours(self, values: Floats) -> tuple[Floats, Floats]:
        return (
            np.take_along_axis(values, self._upper - 1, axis=0),
            np.take_along_axis(values, self._upper, axis=0),
        )


@dataclass(frozen=True)
class Mixture:
    """Normal distributions, one per score of tau² (first axis), for many quantities at once."""

    means: Floats
    variances: Floats

    @property
    def mean(self) -> Floats:
        return MASS @ self.means

    def below(self, value: Floats | float) -> Floats:
        return np.asarray(MASS @ ndtr((value - self.means) / np.sqrt(self.variances)))

    def mirrored(self) -> "Mixture":
        return Mixture(-self.means, self.variances)

    def widened(self, variance: Floats | float) -> "Mixture":
        return Mixture(self.means, self.variances + variance)

    def interval(self, alpha: float) -> tuple[Floats, Floats]:
        """With equal tails."""
        return self._lower_bound(alpha / 2), -self.mirrored()._lower_bound(alpha / 2)

    def inference(self, alpha: float) -> Inference:
        """The variance may be infinite, so the standard error is the one the interval implies."""
        p_value = 2 * np.minimum(self.below(0.0), self.mirrored().below(0.0))
        low, high = self.interval(alpha)
        return Inference(self.mean, (low - high) / (2 * ndtri(alpha / 2)), p_value, low, high)

    def _lower_bound(self, tail: float) -> Floats:
        deviations = np.sqrt(self.variances)
        centre, unit = self.mean, deviations[np.searchsorted(SCORES, 0)]
        bounds = np.arcsinh((self.means + ndtri(tail) * deviations - centre) / unit)

        def excess(position: Floats) -> Floats:
            below = self.below(centre + unit * np.sinh(position))
            return np.asarray(ndtri(np.clip(below, 1e-300, 1 - 1e-16)) - ndtri(tail))

        position = find_root(excess, bounds.min(axis=0), bounds.max(axis=0), tolerance=1e-8)
        return np.asarray(centre + unit * np.sinh(position))
