"""Values and tests from the sums of buckets of users. Groups are given by number, on each row."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from ab_pipeline.stats.arrays import Bools, Floats, Ints
from ab_pipeline.stats.designs import phase_weights

_FEWEST_BUCKETS = 5
"""A cohort with fewer in an arm says too little of its own variance."""


@dataclass(frozen=True)
class BucketArms:
    """Arms that are compared, with a row for each bucket. A bucket holds whole units."""

    users: Floats
    stratum: Ints
    """An arm in one phase."""
    arm: Ints
    weight: Floats
    """What each of the row's users weighs in their arm."""

    @classmethod
    def weighted(cls, users: Floats, stratum: Ints, phase: Ints, arm: Ints, test: Ints) -> Self:
        """All arms of a test weigh its phases alike."""
        size, has_variance = _sums(stratum, users), np.bincount(stratum) > 1
        weight = phase_weights(size, has_variance, *(_of(stratum, g) for g in (phase, arm, test)))
        return cls(users, stratum, arm, np.nan_to_num(weight / size)[stratum])

    def total(self, values: Floats) -> Floats:
        return _sums(self.arm, values * (self.weight > 0))

    def ratio(self, x: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
        """Each arm's Σx / Σy, its variance by the jackknife, and that one's degrees of freedom."""
        stratum, under = self.stratum, self.total(self.weight * y)
        value = self.total(self.weight * x) / under
        residual = x - value[self.arm] * y
        phase_mean = np.bincount(stratum, residual) / np.bincount(stratum, self.users)
        shift = (residual - self.users * phase_mean[stratum]) * self.weight / under[self.arm]
        variance = self.total(_left_out(shift, y, stratum) ** 2)
        freedom = self.total(self.weight * np.abs(y)) ** 2 / self.total((self.weight * y) ** 2) - 1
        return value, np.where(freedom > 1e-9, variance, np.nan), np.fmax(freedom, 1)


@dataclass(frozen=True)
class Cohorts:
    """Treatments beside their controls, with a row for each bucket, cohort and week."""

    x: Floats
    y: Floats
    users: Floats
    week: Floats
    is_treated: Bools
    cell: Ints
    """A week of a cohort, in both arms."""
    cohort: Ints
    bucket: Ints
    """The same in all of its cohorts and weeks, and another in each arm."""
    comparison: Ints

    def trend(self, is_rate: bool) -> tuple[Floats, Floats]:
        """Each comparison's t for a lift that rises with the weeks, and its p-value.

        A rate cannot pass 100%, so a steady effect lifts it more as it falls. Its trend must
        therefore show in the odds as well.
        """
        t = self._statistic(in_odds=False)
        if is_rate:
            of_odds = self._statistic(in_odds=True)
            t = np.where(t * of_odds < 0, 0, np.sign(t) * np.minimum(np.abs(t), np.abs(of_odds)))
        sizes = np.bincount(self.bucket, np.abs(self.y))
        arm = _of(self.bucket, 2 * self.comparison + self.is_treated)
        buckets = np.bincount(arm, sizes, 2 * len(t)) ** 2 / np.bincount(arm, sizes**2, 2 * len(t))
        return t, 2 * special.stdtr(buckets.reshape(-1, 2).min(axis=1) - 1, -np.abs(t))

    def _statistic(self, in_odds: bool) -> Floats:
        """A score test in the manner of Mantel (1963), with a variance over buckets.

        In each cohort, a steady lift makes the weeks' differences proportional to their levels.
        The weights grow with the logarithm of the week, and cancel any such differences.
        """
        side, cohort = 2 * self.cell + self.is_treated, _of(self.cell, self.cohort)

        def by_arm(values: Floats | Bools) -> Floats:
            return _sums(side, values, 2 * len(cohort)).reshape(-1, 2)

        def over_cohort(values: Floats) -> Floats:
            return _sums(cohort, size * values)[cohort]

        under, users = by_arm(self.y), by_arm(self.users)
        is_usable = np.asarray(((by_arm(self.y != 0) >= _FEWEST_BUCKETS) & (under > 0)).all(axis=1))
        under = np.where(is_usable[:, None], under, np.inf)
        size = np.where(is_usable, 1 / (1 / under).sum(axis=1), 0)
        values, share = by_arm(self.x) / under, users / users.sum(axis=1, keepdims=True)
        pooled, difference = (share * values).sum(axis=1), values[:, 1] - values[:, 0]
        level = pooled * (1 - pooled) if in_odds else np.abs(pooled)
        slope = 1 - 2 * pooled if in_odds else np.sign(pooled)

        time, whole = np.log(_of(self.cell, self.week)), over_cohort(level)
        weight = np.where(whole > 0, size * (time - over_cohort(time * level) / whole), 0)
        lift = np.where(whole > 0, over_cohort(difference) / whole, 0)
        # The levels are estimates too, and move with both arms' values.
        gradient = weight[:, None] * ([-1, 1] - (lift * slope)[:, None] * share) / under
        shift = gradient.ravel()[side] * (self.x - values.ravel()[side] * self.y)
        by_bucket = np.bincount(self.bucket, _left_out(shift, self.y, side))
        variance = np.bincount(_of(self.bucket, self.comparison), by_bucket**2)
        comparison = _of(self.cell, self.comparison)
        # With one usable week in each cohort, the weights are only rounding.
        is_tested = np.bincount(comparison, np.abs(weight) > 1e-9 * size) * variance > 0
        score = np.bincount(comparison, weight * difference)
        return np.where(is_tested, score / np.sqrt(variance), np.nan)


def _sums(group: Ints, values: Floats | Bools, groups: int = 0) -> Floats:
    return np.bincount(group, values, groups).astype(float, copy=False)


def _of(group: Ints, values: np.ndarray) -> np.ndarray:
    """Each group's value, from rows that agree on it."""
    found = np.zeros(group.max() + 1, values.dtype)
    found[group] = values
    return found


def _left_out(shift: Floats, y: Floats, group: Ints) -> Floats:
    """As in the jackknife, since a large bucket pulls its group's value towards itself."""
    share = np.nan_to_num(np.abs(y) / np.bincount(group, np.abs(y))[group])
    return shift * np.sqrt(1 - 1 / np.bincount(group)[group]) / np.where(share < 1, 1 - share, 1)
