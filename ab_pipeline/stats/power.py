"""Sample size, power and detectable effect for comparing a treatment with a control."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from ab_pipeline.stats.meta.roots import find_root


@dataclass(frozen=True)
class Design:
    """A two-sided Welch test. `users` is always the number in all arms together."""

    baseline: float
    variance: float  # per user, in the control
    is_rate: bool  # a rate's variance moves with it; any other metric's is taken to stay
    alpha: float  # for this one comparison
    control_share: float
    treatment_share: float
    critical_value: float  # that of one look at alpha, or what daily looks come to
    users_per_unit: float = 1.0  # the variance is estimated from the units

    def users_needed(self, difference: float, power: float) -> int:
        spread, hurdle, spent = self._terms(difference)
        return math.ceil(((hurdle + ndtri(power) * spread) / difference) ** 2 + spent)

    def power(self, difference: float, users: float) -> float:
        """The chance of a significant result on the side of the true difference."""
        return float(ndtr(self._power_score(difference, users)))

    def detectable_difference(self, users: float, power: float, direction: int) -> float:
        """NaN if even the largest possible change, to a rate of 0 or 1, falls short."""
        room = 1 - self.baseline if direction > 0 else self.baseline
        largest = room if self.is_rate else 1e3 * math.sqrt(self.variance)
        if self.power(direction * largest, users) < power:
            return math.nan

        def excess(share: np.ndarray) -> np.ndarray:
            return self._power_score(direction * largest * float(share), users) - ndtri(power)

        return direction * largest * float(find_root(excess, np.zeros(()), np.ones(())))

    def std_error(self, users: float) -> float:
        """Of the difference, when it is near 0."""
        return self._terms(0.0)[0] / math.sqrt(users)

    def _power_score(self, difference: float, users: float) -> float:
        spread, hurdle, spent = self._terms(difference)
        return (abs(difference) * math.sqrt(max(users - spent, 0)) - hurdle) / spread

    def _terms(self, difference: float) -> tuple[float, float, float]:
        """The standard error and the significant difference, both times √users; and the users
        that estimating the variance costs (Guenther, 1981, with Welch's degrees of freedom).
        """
        shares = np.array([self.control_share, self.treatment_share])
        variances = np.array([self.variance, self._treatment_variance(difference)])
        parts = variances / shares
        hurdle = self.critical_value * math.sqrt(parts.sum())
        df_per_user = parts.sum() ** 2 / (parts**2 / shares).sum() / self.users_per_unit
        return math.sqrt(parts.sum()), hurdle, self.critical_value**2 / (2 * df_per_user)

    def _treatment_variance(self, difference: float) -> float:
        if not self.is_rate:
            return self.variance
        rate = self.baseline + difference
        return self.variance * rate * (1 - rate) / (self.baseline * (1 - self.baseline))
