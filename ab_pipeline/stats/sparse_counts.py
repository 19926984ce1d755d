"""Two rates with too few conversions for a normal approximation."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ab_pipeline.stats.arrays import Bools, Floats
from ab_pipeline.stats.estimates import Interval

FEWEST_FOR_NORMAL = 30
# A count under 30 has a standard deviation under 6, so the tail is spent long before this.
_TAIL_TERMS = 64


@dataclass(frozen=True)
class Counts:
    control_conversions: Floats
    control_users: Floats
    variant_conversions: Floats
    variant_users: Floats

    @property
    def cells(self) -> Floats:
        """The 2×2 tables, with the table's rows and columns flattened into the first axis."""
        x0, x1 = self.control_conversions, self.variant_conversions
        return np.stack([x0, self.control_users - x0, x1, self.variant_users - x1])

    @property
    def is_sparse(self) -> Bools:
        return self.cells.min(axis=0) < FEWEST_FOR_NORMAL

    def mid_p(self) -> Floats:
        """Fisher's exact test with half of the observed table's chance (Lancaster, 1961)."""
        a, b, c, d = self.cells
        # Mirror each table so that the tail to add up is the one where a and d fall.
        a, b, c, d = np.where(a * d > b * c, [b, a, d, c], [a, b, c, d])
        chance = np.exp(
            _log_choose(a + b, a) + _log_choose(c + d, c) - _log_choose(a + b + c + d, a + c)
        )
        tail = chance / 2
        for step in range(_TAIL_TERMS):
            falling = np.maximum(a - step, 0) * np.maximum(d - step, 0)
            chance = chance * falling / ((b + step + 1) * (c + step + 1))
            tail = tail + chance
        return np.minimum(1, 2 * tail)

    def intervals(self, critical: Floats) -> tuple[Interval, Interval]:
        """Of the difference (Newcombe, 1998) and of the lift (Donner and Zou, 2012).

        Both are built from Wilson's limits, and are widened to 0 unless the exact test agrees.
        """
        p0, low0, high0 = _wilson(self.control_conversions, self.control_users, critical)
        p1, low1, high1 = _wilson(self.variant_conversions, self.variant_users, critical)
        difference = (
            p1 - p0 - np.hypot(p1 - low1, high0 - p0),
            p1 - p0 + np.hypot(high1 - p1, p0 - low0),
        )
        lift = (
            _lowest_ratio(p1, low1, p0, high0) - 1,
            1 / _lowest_ratio(p0, low0, p1, high1) - 1,
        )
        is_open = self.mid_p() >= 2 * special.ndtr(-critical)
        return _reaching_zero(difference, is_open), _reaching_zero(lift, is_open)


def _log_choose(n: Floats, k: Floats) -> Floats:
    return -np.log1p(n) - special.betaln(n - k + 1, k + 1)


def _wilson(count: Floats, users: Floats, z: Floats) -> tuple[Floats, Floats, Floats]:
    centre = (count + z**2 / 2) / (users + z**2)
    reach = z * np.sqrt(count * (users - count) / users + z**2 / 4) / (users + z**2)
    return count / users, np.where(count > 0, centre - reach, 0), np.minimum(centre + reach, 1)


def _lowest_ratio(top: Floats, top_low: Floats, bottom: Floats, bottom_high: Floats) -> Floats:
    constant, leading = top_low * (2 * top - top_low), bottom_high * (2 * bottom - bottom_high)
    root = top * bottom + np.sqrt((top * bottom) ** 2 - constant * leading)
    return np.where(top > 0, constant / root, 0)


def _reaching_zero(interval: Interval, where: Bools) -> Interval:
    low, high = interval
    return np.where(where, np.minimum(low, 0), low), np.where(where, np.maximum(high, 0), high)
