"""A difference between two arms, and its intervals. Every method ends in one of these."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from ab_pipeline.stats.arrays import Floats

Interval = tuple[Floats, Floats]
BothArms = tuple[Floats, Floats]
"""The control's, then the variant's."""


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
        return np.where(self.variance > 0, self.difference / np.sqrt(self.variance), np.nan)

    def p_value(self) -> Floats:
        return 2 * special.stdtr(self.degrees_of_freedom, -np.abs(self.statistic))

    def critical_value(self, alpha: Floats) -> Floats:
        return -special.stdtrit(self.degrees_of_freedom, alpha / 2)

    def interval(self, critical: Floats) -> Interval:
        reach = critical * np.sqrt(np.where(self.variance > 0, self.variance, np.nan))
        return self.difference - reach, self.difference + reach

    def lift_interval(self, critical: Floats) -> Interval:
        """Fieller's (1954), which agrees with the test. NaN where the control could be 0."""
        base, difference, square = np.abs(self.control_value), self.difference, critical**2
        covariance = np.sign(self.control_value) * self.covariance
        leading = base**2 - square * self.control_variance
        leading = np.where((leading > 0) & (self.variance > 0), leading, np.nan)
        # Multiplied out, since b² − ac loses every digit when the noise is small.
        spread = (
            base**2 * self.variance
            - 2 * difference * base * covariance
            + difference**2 * self.control_variance
            - square * (self.variance * self.control_variance - covariance**2)
        )
        centre = difference * base - square * covariance
        reach = critical * np.sqrt(np.maximum(spread, 0))
        return (centre - reach) / leading, (centre + reach) / leading

    def cautious(self) -> Self:
        """With the larger of Welch's variance and the pooled one.

        A small arm of skewed values often misses the tail, so that its mean and its variance are
        low together, and Welch's test alone finds harm that is not there.
        """
        n0, n1 = self.control_units, self.variant_units
        squares = self.control_part * n0 * (n0 - 1) + self.variant_part * n1 * (n1 - 1)
        # Where neither arm varies, what is left is the variance over permutations of the users.
        squares = np.where(squares == 0, self.difference**2 * n0 * n1 / (n0 + n1), squares)
        pooled = squares / (n0 + n1 - 2)
        scale = np.maximum(1, pooled * (1 / n0 + 1 / n1) / self.variance)
        is_flat = self.variance == 0
        return replace(
            self,
            control_part=np.where(is_flat, pooled / n0, self.control_part * scale),
            variant_part=np.where(is_flat, pooled / n1, self.variant_part * scale),
        )


def skewness_of_difference(
    skewness: Floats, control_users: Floats, variant_users: Floats
) -> Floats:
    """What is left of the users' skewness in the difference of two means. Equal arms leave none."""
    spread = (1 / control_users + 1 / variant_users) ** 1.5
    return skewness * (1 / variant_users**2 - 1 / control_users**2) / spread
