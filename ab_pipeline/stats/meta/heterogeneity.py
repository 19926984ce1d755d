"""How much the tests' true effects differ."""

import numpy as np
from scipy.special import chdtri

from ab_pipeline.stats.arrays import Floats
from ab_pipeline.stats.meta.roots import find_variance


def cochran_q(effect: Floats, variance: Floats) -> float:
    """Chi-square with k - 1 degrees of freedom when all tests share one true effect."""
    weight = 1 / variance
    residual = effect - np.average(effect, weights=weight)
    return float(np.sum(weight * residual**2)) if effect.size > 1 else 0.0


def i_squared(tau2: Floats, variance: Floats) -> Floats:
    """The share of a typical test's variance that is real spread (Higgins and Thompson, 2002)."""
    weight = 1 / variance
    typical = (weight.size - 1) / (weight.sum() - (weight**2).sum() / weight.sum())
    return np.asarray(tau2 / (tau2 + typical))


def q_profile_interval(effect: Floats, variance: Floats, alpha: float) -> Floats:
    """The values of tau² at which Q is not surprising (Viechtbauer, 2007); [0, 0] if none."""

    def tau2_where_q_is(target: float) -> float:
        if cochran_q(effect, variance) <= target:
            return 0.0
        return find_variance(
            lambda tau2: float(np.log(cochran_q(effect, variance + tau2) / target)),
            low=0.0,
            high=2 * effect.size * effect.var() / target,
            unit=variance.min(),
        )

    targets = chdtri(effect.size - 1, [alpha / 2, 1 - alpha / 2])
    return np.array([tau2_where_q_is(target) for target in targets])
