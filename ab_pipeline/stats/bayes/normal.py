"""Normal posteriors for means, ratios and percentiles, with the same questions as `Beta`."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from ab_pipeline.stats.arrays import Bools, Floats, Ints

REACH = 6.7  # standard deviations, which leave 1e-11 in each tail


def _density(z: Floats) -> Floats:
    return np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)


@dataclass(frozen=True)
class Normal:
    mean: Floats
    variance: Floats

    def __getitem__(self, rows: Ints) -> Self:
        return type(self)(self.mean[rows], self.variance[rows])

    def with_prior(self, mean: Floats, sd: Floats) -> Self:
        """The conjugate update. An infinite `sd` is the flat prior, which changes nothing."""
        pull = self.variance / (self.variance + sd**2)
        return type(self)(self.mean + pull * (mean - self.mean), self.variance * (1 - pull))

    def mirrored(self, where: Bools) -> Self:
        """Minus the value in the chosen rows, which makes a lower value the higher one."""
        return type(self)(np.where(where, -self.mean, self.mean), self.variance)

    @property
    def width(self) -> Floats:
        return np.sqrt(self.variance)

    @property
    def low(self) -> Floats:
        return self.mean - REACH * self.width

    @property
    def high(self) -> Floats:
        return self.mean + REACH * self.width

    def pdf(self, x: Floats) -> Floats:
        return _density((x - self.mean) / self.width) / self.width

    def cdf(self, x: Floats) -> Floats:
        return ndtr((x - self.mean) / self.width)

    def _minus(self, control: Self) -> "Normal":
        return Normal(self.mean - control.mean, self.variance + control.variance)

    def chance_above(self, control: Self) -> tuple[Floats, Floats]:
        gap = self._minus(control)
        return ndtr(gap.mean / gap.width), ndtr(-gap.mean / gap.width)

    def expected_shortfalls(self, control: Self, above: Floats, below: Floats) -> Floats:
        gap = self._minus(control)
        spread = gap.width * _density(gap.mean / gap.width)
        return np.maximum([spread - gap.mean * below, spread + gap.mean * above], 0)

    def difference_cdf(self, control: Self, difference: Floats) -> Floats:
        return self._minus(control).cdf(difference)

    def difference_quantile(self, control: Self, share: Floats) -> Floats:
        gap = self._minus(control)
        return gap.mean + ndtri(share) * gap.width

    def lift_quantile(self, control: Self, share: Floats) -> Floats:
        """A quantile of (self - control) / |control|; NaN where the control could be zero.

        Solves P(self - control <= lift · |control|) = share with the control's sign taken as known.
        """
        z, size = ndtri(share), np.abs(control.mean)
        clear = size**2 - z**2 * control.variance
        clear = np.where(clear > 0, clear, np.nan)
        spread = np.sqrt(self.mean**2 * control.variance + self.variance * clear)
        centre = (self.mean - control.mean) * size + np.sign(control.mean) * z**2 * control.variance
        return (centre + z * spread) / clear
