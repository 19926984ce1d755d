"""A difference between two arms, and its intervals. Every method ends in one of these."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from ab_pipeline.stats.arrays import Floats
from ab_pipeline.stats.moments import is_rounding

Interval = tuple[Floats, Floats]
BothArms = tuple[Floats, Floats]
"""The control's, then the variant's."""
_SKEW_THAT_MISLEADS, _SKEW_OF_HALF_TRUST = 0.1, 0.35


@dataclass(frozen=True)
class Estimate:
    control_users: Floats
    variant_users: Floats
    control_value: Floats
    variant_value: Floats
    control_part: Floats
    """The control's part of the difference's variance."""
    variant_part: Floats
    control_variance: Floats
    """Of the control's value, which is the lift's denominator."""
    covariance: Floats
    """Of the difference and the control's value."""
    control_units: Floats
    """How many independent units its value rests on: its users, in a plain design."""
    variant_units: Floats
    control_freedom: Floats
    """The degrees of freedom of its part of the variance."""
    variant_freedom: Floats
    skewness: Floats | float = np.nan
    """Of the difference, were both arms' users alike. NaN leaves the textbook's intervals."""
    pooled_variance: Floats | float = np.nan
    """Its variance, were they alike."""

    @classmethod
    def of_independent_arms(cls, users: BothArms, values: BothArms, variances: BothArms) -> Self:
        """The variances are those of the values, not of single users."""
        return cls(
            *users,
            *values,
            *variances,
            variances[0],
            -variances[0],
            *users,
            users[0] - 1,
            users[1] - 1,
        )

    @property
    def difference(self) -> Floats:
        return self.variant_value - self.control_value

    @property
    def variance(self) -> Floats:
        return self.control_part + self.variant_part

    @property
    def lift(self) -> Floats:
        return self.difference / np.abs(self.control_value)

    @property
    def degrees_of_freedom(self) -> Floats:
        """Welch and Satterthwaite's."""
        control, variant = self.control_part / self.variance, self.variant_part / self.variance
        return 1 / (control**2 / self.control_freedom + variant**2 / self.variant_freedom)

    @property
    def statistic(self) -> Floats:
        """The difference in standard errors, made normal by Wilson and Hilferty's cube root."""
        skew, error = self._skew, self._error(self.difference)
        score = self.difference / error
        root = 1 / np.cbrt(np.maximum(1 - skew * score / 2, 1e-3))
        return np.where(skew == 0, score, 6 / skew * (root - 1) + skew / 6)

    def p_value(self) -> Floats:
        return 2 * special.stdtr(self.degrees_of_freedom, -np.abs(self.statistic))

    def critical_value(self, alpha: Floats) -> Floats:
        return -special.stdtrit(self.degrees_of_freedom, alpha / 2)

    def ends(self, score: Floats) -> tuple[Floats, Floats]:
        """The difference and the lift at which the statistic would be `score`: the intervals' lower
        ends for a positive one, and their upper ends for a negative one."""
        skew, is_control_small = self._skew, self.control_units < self.variant_units
        pull = 1 - 1 / np.maximum(1 + skew * (score - skew / 6) / 6, 0.1) ** 3
        # The test takes all of the difference for chance. At an end only the reach is, and the
        # rest is a real effect, which moves the spread less: as the root of the mean.
        large_arm = np.where(is_control_small, -self.variant_value, self.control_value)
        real = np.clip(np.nan_to_num(np.sqrt(self.pooled_variance) / (large_arm * skew)), 0, 1)
        at_end = self._error(real * self.difference) / (1 - self._distrust * (1 - real) * pull)
        error = np.maximum(at_end, self._error(self.difference))
        reach = error * np.where(skew == 0, score, 2 * pull / skew)
        # Skew is the small arm's, so only that arm's variance grows with it.
        factor = (reach / score) ** 2 / self.variance
        of_control = np.where(is_control_small, factor, np.minimum(factor, 1))
        return self.difference - reach, self._fieller(reach / np.abs(score), score, of_control)

    def _fieller(self, error: Floats, score: Floats, of_control: Floats) -> Floats:
        """Fieller's (1954) end, which agrees with the test. NaN where the control could be 0."""
        base, difference, square = np.abs(self.control_value), self.difference, score**2
        control = self.control_variance * of_control
        covariance = np.sign(self.control_value) * self.covariance * of_control
        leading = base**2 - square * control
        # Multiplied out, since b² − ac loses every digit when the noise is small.
        spread = (
            (base * error) ** 2
            - 2 * difference * base * covariance
            + difference**2 * control
            - square * (error**2 * control - covariance**2)
        )
        centre = difference * base - square * covariance
        end = (centre - np.abs(score) * np.sign(error) * np.sqrt(np.maximum(spread, 0))) / leading
        # A skewed control may be far higher than it looks, with no risk of being 0.
        is_bounded = (leading > 0) | ((of_control > 1 + 1e-9) & (spread > 0))
        return np.where(is_bounded & ((self.lift - end) * error > 0), end, np.nan)

    def with_skew(self, skews: BothArms) -> Self:
        """From the skewness of each arm's value. Equal arms leave none in the difference.

        The textbook's test is kept unless the skew is both real and large.
        """
        n0, n1 = self.control_units, self.variant_units
        squares = self.control_part * n0**2, self.variant_part * n1**2
        cubes = (
            np.where(square > 0, skew * square**1.5, 0)
            for skew, square in zip(skews, squares, strict=True)
        )
        pooled = sum(squares) / (n0 * n1)
        cube = sum(cubes) / (n0 + n1)
        skewness = cube * (1 / n1**2 - 1 / n0**2) / pooled**1.5
        is_chance = cube**2 / (sum(squares) / (n0 + n1)) ** 3 < 3**2 * 6 / (n0 + n1)
        skewness = np.where(is_chance | (np.abs(skewness) < _SKEW_THAT_MISLEADS), 0, skewness)
        return replace(self, skewness=skewness, pooled_variance=pooled)

    @property
    def _skew(self) -> Floats:
        skew = np.clip(np.nan_to_num(self.skewness), -3, 3)
        return np.where(np.abs(skew) < 1e-4, 0, skew)

    @property
    def _distrust(self) -> Floats:
        return 1 - 1 / (1 + np.square(np.square(self._skew / _SKEW_OF_HALF_TRUST)))

    def _error(self, chance: Floats) -> Floats:
        """The standard error, if chance has moved the difference by so much.

        A small arm of heavy-tailed values often misses the tail, so that its mean and its
        variance are low together. The difference is then taken as a shifted gamma variable, whose
        spread grows with its mean (Hall, 1992). The more skew, the less the small arm's own
        variance is trusted, against what both arms' users would give at its mean.
        """
        own = np.sqrt(np.where(self.variance > 0, self.variance, np.nan))
        pooled = np.sqrt(self.pooled_variance)
        expected = np.maximum(pooled + self._skew * chance / 2, pooled / 10)
        return np.where(self._skew == 0, own, own + self._distrust * (expected - own))

    def adjusted(self, shifts: BothArms, variances: BothArms, common_variance: Floats) -> Self:
        """Independent arms after a regression that leaves them those variances."""
        control_part = variances[0]
        return replace(
            self,
            control_value=self.control_value + shifts[0],
            variant_value=self.variant_value + shifts[1],
            control_part=control_part,
            variant_part=variances[1],
            control_variance=control_part + common_variance,
            covariance=-control_part,
        )

    def cautious(self, units: BothArms | None = None) -> Self:
        """With the larger of Welch's variance and Student's pooled one, for where a small arm's
        own cannot be trusted. `units` are those that the values rest on, if they are fewer."""
        n0, n1 = units or (self.control_units, self.variant_units)
        squares = self.control_part * n0 * (n0 - 1) + self.variant_part * n1 * (n1 - 1)
        scale = np.maximum(1, squares / (n0 + n1 - 2) * (1 / n0 + 1 / n1) / self.variance)
        # Where neither arm varies, what is left is the variance over permutations of the users.
        between = np.where(is_rounding(self.difference, self.control_value), 0, self.difference**2)
        flat = between / (self.control_freedom + self.variant_freedom) / (n0 + n1)
        return replace(
            self,
            control_part=np.where(self.variance == 0, flat * n1, self.control_part * scale),
            variant_part=np.where(self.variance == 0, flat * n0, self.variant_part * scale),
        )
