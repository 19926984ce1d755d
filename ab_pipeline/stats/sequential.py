"""Intervals for daily looks: the confidence sequence of Waudby-Smith et al. (2021)."""

import numpy as np

from ab_pipeline.stats.arrays import Floats

DEFAULT_TUNING_USERS = 5000


def boundary(users: Floats, tuning_users: Floats, alpha: Floats) -> Floats:
    """The number of standard errors. Tuning it to the experiment's own size would void it."""
    information = _information(users, tuning_users, alpha)
    return np.sqrt((1 + 1 / information) * np.log((1 + information) / alpha**2))


def always_valid_p(statistic: Floats, users: Floats, tuning_users: Floats, alpha: Floats) -> Floats:
    """Below alpha exactly when the statistic is past the boundary."""
    information = _information(users, tuning_users, alpha)
    exponent = -(statistic**2) * information / (2 * (1 + information))
    return np.minimum(1, np.sqrt(1 + information) * np.exp(exponent))


def _information(users: Floats, tuning_users: Floats, alpha: Floats) -> Floats:
    return users * (np.log(1 - 2 * np.log(alpha)) - 2 * np.log(alpha)) / tuning_users
