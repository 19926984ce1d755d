"""Beta posteriors for rates, as in R's bayesAB, and normal ones for the rest. Neither samples."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import betainc, betaincinv, betaln, digamma, expit, logit, ndtr, ndtri, polygamma

from ab_pipeline.stats.arrays import Bools, Floats, Ints
from ab_pipeline.stats.bayes.numerics import even_rule, peaked_rule, softplus, solve_quantile

TAIL = 1e-11  # the mass left outside `low` and `high`, on each side
NODES = 36
REACH = 6.7  # standard deviations, which leave 1e-11 in each tail
PANEL_WIDTHS = 4.5
PANEL_NODES = 16


@dataclass(frozen=True)
class Beta:
    """Beta(a, b) rates, handled as log odds, where every such density is smooth and bounded."""

    a: Floats
    b: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, a: Floats, b: Floats) -> Self:
        return cls(a, b, logit(betaincinv(a, b, TAIL)), -logit(betaincinv(b, a, TAIL)))

    def __getitem__(self, rows: Ints) -> Self:
        return type(self)(self.a[rows], self.b[rows], self.low[rows], self.high[rows])

    def mirrored(self, where: Bools) -> Self:
        """One minus the rate in the chosen rows, which makes a lower rate the higher value."""
        kept = [self.a, self.b, self.low, self.high]
        return type(self)(*np.where(where, [self.b, self.a, -self.high, -self.low], kept))

    @property
    def mean(self) -> Floats:
        return self.a / (self.a + self.b)

    @property
    def variance(self) -> Floats:
        return self.a * self.b / (self.a + self.b) ** 2 / (self.a + self.b + 1)

    @property
    def width(self) -> Floats:
        """The distance in log odds over which the density changes its shape."""
        return np.minimum(np.sqrt(1 / self.a + 1 / self.b), 0.7)

    def pdf(self, x: Floats) -> Floats:
        softer = self.a * np.maximum(-x, 0) + self.b * np.maximum(x, 0)
        shared = (self.a + self.b) * softplus(-np.abs(x))
        return np.exp(-softer - shared - betaln(self.a, self.b))

    def cdf(self, x: Floats) -> Floats:
        near_one = x > 15  # there the rate itself rounds to 1, and its complement does not
        a, b = np.where(near_one, self.b, self.a), np.where(near_one, self.a, self.b)
        share = betainc(a, b, expit(np.where(near_one, -x, x)))
        return np.where(near_one, 1 - share, share)

    def chance_above(self, control: Self) -> tuple[Floats, Floats]:
        """P(self > control) and P(self < control); the smaller keeps its digits however small."""
        behind = self.mean < control.mean
        # The unlikely order happens where both rates are near the pooled one, so integrate there.
        leader, trailer = self.mirrored(behind), control.mirrored(behind)
        pooled = Beta.of(leader.a + trailer.a, leader.b + trailer.b)
        upset = _chance_below(leader, trailer, pooled.low, pooled.high, pooled)
        return np.where(behind, upset, 1 - upset), np.where(behind, 1 - upset, upset)

    def expected_shortfalls(self, control: Self, above: Floats, below: Floats) -> Floats:
        """E[max(control - self, 0)] and its mirror image, from `chance_above` (Cook, 2005)."""
        overlap = np.exp(
            betaln(self.a + control.a, self.b + control.b)
            - betaln(self.a, self.b)
            - betaln(control.a, control.b)
        )
        spread = overlap * (1 / (self.a + self.b) + 1 / (control.a + control.b))
        gap = self.mean - control.mean
        return np.maximum([spread - gap * below, spread + gap * above], 0)

    def difference_cdf(self, control: Self, difference: Floats) -> Floats:
        return _line_cdf(self, control, 1.0, difference)

    def difference_quantile(self, control: Self, share: Floats) -> Floats:
        return solve_quantile(
            lambda x, rows: self[rows].difference_cdf(control[rows], x),
            share,
            self.mean - control.mean,
            np.sqrt(self.variance + control.variance),
        )

    def lift_quantile(self, control: Self, share: Floats) -> Floats:
        (mean, variance), (control_mean, control_variance) = map(_log_moments, (self, control))
        log_ratio = solve_quantile(
            lambda x, rows: _line_cdf(self[rows], control[rows], np.exp(x), 0.0),
            share,
            mean - control_mean,
            np.sqrt(variance + control_variance),
        )
        return np.expm1(log_ratio)


def _log_moments(rate: Beta) -> tuple[Floats, Floats]:
    total = rate.a + rate.b
    return digamma(rate.a) - digamma(total), polygamma(1, rate.a) - polygamma(1, total)


def _along_line(x: Floats, slope: Floats | float, shift: Floats | float) -> Floats:
    """The log odds of slope · rate + shift, infinite where that is no rate."""
    rate = slope * expit(x) + shift
    complement = np.where(x < 0, 1 - rate, slope * expit(-x) + (1 - slope - shift))
    with np.errstate(divide="ignore"):
        return np.log(np.maximum(rate, 0)) - np.log(np.maximum(complement, 0))


def _line_cdf(variant: Beta, control: Beta, slope: Floats | float, shift: Floats | float) -> Floats:
    """P(variant <= slope · control + shift), integrated only where both have mass."""
    reach = _along_line(np.stack([variant.low, variant.high]), 1 / slope, -shift / slope)
    low, high = np.clip(reach, control.low, control.high)
    return _chance_below(variant, control, low, high, control, slope, shift)


def _chance_below(
    variant: Beta,
    control: Beta,
    low: Floats,
    high: Floats,
    shape: Beta,
    slope: Floats | float = 1.0,
    shift: Floats | float = 0.0,
) -> Floats:
    """The integral over the control's log odds from `low` to `high`, plus what lies above."""
    peak = np.clip(np.log(shape.a / shape.b), low, high)
    x, weights = peaked_rule(low, high, peak, 2 * shape.width, NODES)
    inside = (weights * control.pdf(x) * variant.cdf(_along_line(x, slope, shift))).sum(axis=0)
    beyond = control.mirrored(np.ones(high.shape, bool)).cdf(-high)
    return np.clip(inside + beyond * variant.cdf(_along_line(high, slope, shift)), 0, 1)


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


def chance_of_highest(arms: Beta | Normal, group: Ints) -> Floats:
    """P(an arm's value is above all others of its group): its density times their cdfs.

    Every group is swept upwards in panels. A panel is as fine as the narrowest arm that still has
    mass there, so an arm of ten users and one of a million are both resolved.
    """
    groups = int(group.max(initial=-1)) + 1
    start = np.full(groups, -np.inf)
    np.maximum.at(start, group, arms.low)
    chance = np.zeros(group.size)
    rows = np.flatnonzero(arms.high >= start[group])
    while rows.size:
        rows = rows[np.argsort(group[rows], kind="stable")]
        live, firsts, member = np.unique(group[rows], return_index=True, return_inverse=True)
        rivals = arms[rows]
        end = start[live] + PANEL_WIDTHS * np.minimum.reduceat(rivals.width, firsts)
        end = np.nextafter(end, np.inf)  # moves on even if a width is lost in rounding
        x, weights = even_rule(start[live][member], end[member], PANEL_NODES)
        log_cdf = np.log(np.maximum(rivals.cdf(x), 1e-300))
        others = np.add.reduceat(log_cdf, firsts, axis=1)[:, member] - log_cdf
        chance[rows] += (weights * rivals.pdf(x) * np.exp(others)).sum(axis=0)
        start[live] = end
        rows = rows[rivals.high > end[member]]
    return chance / np.bincount(group, chance)[group]
