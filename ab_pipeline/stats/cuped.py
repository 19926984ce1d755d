"""CUPED (Deng, Xu, Kohavi and Walker, 2013) on linearised metrics, so that it serves ratios too."""

from dataclasses import dataclass

import numpy as np

from ab_pipeline.stats.arrays import Floats
from ab_pipeline.stats.estimates import Estimate
from ab_pipeline.stats.moments import Moments, without_rounding


@dataclass(frozen=True)
class ArmWithPrePeriod:
    users: Floats
    after: Moments
    before: Moments
    cov_x_px: Floats
    cov_x_py: Floats
    cov_y_px: Floats
    cov_y_py: Floats
    slope_xy: Floats | float = np.nan
    """Where users share units: sums for a regression of the units' means, weighted by size.

    The slope that minimises the variance would fit the few largest units, and hide their noise.
    """
    slope_xx: Floats | float = np.nan

    def spreads(self) -> tuple[Floats, Floats, Floats]:
        """The variance of the arm's value, its covariance with the pre-period, and that one's."""
        ratio, earlier = self.after.ratio, self.before.ratio
        covariance = (
            self.cov_x_px
            - earlier * self.cov_x_py
            - ratio * (self.cov_y_px - earlier * self.cov_y_py)
        ) / (self.after.mean_y * self.before.mean_y)
        units = self.after.n
        return (
            self.after.unit_variance / units,
            covariance / units,
            self.before.unit_variance / units,
        )

    def adjusted_variance(self, slope: Floats) -> Floats:
        own, shared, before = self.spreads()
        return without_rounding(own - 2 * slope * shared + slope**2 * before, own)

    def least_variance(self) -> Floats:
        """The variance of the value under the arm's own best slope. NaN with no pre-period."""
        _, shared, before = self.spreads()
        slope = np.where(np.isnan(self.slope_xx), shared / before, self.slope_xy / self.slope_xx)
        return self.adjusted_variance(slope)


def cuped(control: ArmWithPrePeriod, variant: ArmWithPrePeriod) -> Estimate:
    """Both arms' values at their common pre-period value. NaN where that does not vary.

    The common value is itself estimated, which leaves the control's value with some of its
    variance. Leaving that out would make the lift's interval too narrow.
    """
    own_0, shared_0, before_0 = control.spreads()
    _, shared_1, before_1 = variant.spreads()
    before = before_0 + before_1
    theta = np.where(before > 0, (shared_0 + shared_1) / before, np.nan)
    between_units = control.slope_xx + variant.slope_xx
    has_units, units = np.isfinite(between_units), control.after.n + variant.after.n
    unit_slope = (control.slope_xy + variant.slope_xy) / between_units
    theta = np.where(has_units & (before > 0), unit_slope, theta)
    # With few units, the slope's own error counts too.
    allowance = np.where(has_units, (units - 1) / np.maximum(units - 3, 1), 1)
    imbalance = theta * (variant.before.ratio - control.before.ratio)
    share = variant.users / (control.users + variant.users)
    slope = theta * share
    return Estimate(
        control_users=control.users,
        variant_users=variant.users,
        control_value=control.after.ratio + share * imbalance,
        variant_value=variant.after.ratio - (1 - share) * imbalance,
        control_part=control.adjusted_variance(theta) * allowance,
        variant_part=variant.adjusted_variance(theta) * allowance,
        control_variance=control.adjusted_variance(slope) + slope**2 * before_1,
        covariance=slope * (shared_1 - theta * before_1)
        - (own_0 - (theta + slope) * shared_0 + theta * slope * before_0),
        control_units=control.users,
        variant_units=variant.users,
        control_freedom=control.users - 1,
        variant_freedom=variant.users - 1,
    )
