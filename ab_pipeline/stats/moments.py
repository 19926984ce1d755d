"""Centred moments of a numerator and a denominator, and the delta method on them."""

from dataclasses import dataclass

import numpy as np

from ab_pipeline.stats.arrays import Bools, Floats


@dataclass(frozen=True)
class Moments:
    """Sample moments over the n units of each arm. A mean is a ratio whose denominator y is 1."""

    n: Floats
    mean_x: Floats
    mean_y: Floats
    var_x: Floats
    var_y: Floats
    cov_xy: Floats

    @property
    def ratio(self) -> Floats:
        return np.where(self.mean_y != 0, self.mean_x / self.mean_y, np.nan)

    @property
    def unit_variance(self) -> Floats:
        """The variance of the linearised ratio (x − R·y) / ȳ. The ratio's own is this over n."""
        ratio = self.ratio
        terms = self.var_x + ratio**2 * self.var_y
        return without_rounding(terms - 2 * ratio * self.cov_xy, terms) / self.mean_y**2


def without_rounding(remainder: Floats, whole: Floats) -> Floats:
    """A variance left by a subtraction, with 0 where only rounding is left."""
    return np.where(remainder < 1e-12 * whole, 0.0, remainder)


def is_rounding(departure: Floats, value: Floats) -> Bools:
    """Whether adding up many equal values could have come so far from them."""
    return np.abs(departure) < 1e-10 * np.abs(value)
