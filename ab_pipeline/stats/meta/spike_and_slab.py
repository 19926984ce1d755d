"""Shrinkage for tests that may stop early: many changes do nothing, and the rest are normal.

A test that stops at its verdict measures the largest effects least precisely. One bell curve for
all effects then takes them for noise. Stopping does not change the likelihood, so a prior whose
shape is learnt from the tests is all that it takes.
"""

import numpy as np
from scipy.special import expit, softmax

from ab_pipeline.stats.arrays import Floats
from ab_pipeline.stats.meta.inference import Inference, wald

_SHARES = {0.1: 1, 0.2: 1, 0.35: 1, 0.55: 1, 0.8: 1, 1.0: 3}
"""The shares of changes that may have any effect, and their prior odds."""
_MEANS, _SPREADS = 41, 16
_NEGLIGIBLE = np.log(1e-3)


class SpikeAndSlab:
    """Posterior effects, averaged over a grid of priors. It answers as `Shrinkage` does."""

    def __init__(self, effect: Floats, variance: Floats, alpha: float) -> None:
        self._alpha = alpha
        means, spreads, log_prior = _slabs(effect, variance)
        # The log of each slab's density over the spike's.
        total = spreads**2 + variance
        log_ratio = (effect**2 / variance - (effect - means) ** 2 / total) / 2
        log_ratio -= np.log(total / variance) / 2
        shares, odds = np.array(list(_SHARES.items())).T
        with np.errstate(divide="ignore"):
            log_nothing = np.log1p(-shares)
        log_mass = np.log(odds)[:, None] + log_prior
        for at, share in enumerate(shares):
            log_mass[at] += np.logaddexp(log_nothing[at], np.log(share) + log_ratio).sum(axis=1)
        of_share, slab = np.nonzero(log_mass > log_mass.max() + _NEGLIGIBLE)
        self._mass = softmax(log_mass[of_share, slab])
        is_real = expit((np.log(shares) - log_nothing)[of_share, None] + log_ratio[slab])
        trust = spreads[slab] ** 2 / total[slab]
        if_real = means[slab] + trust * (effect - means[slab])
        self._mean = is_real * if_real
        self._variance = is_real * (trust * variance + (1 - is_real) * if_real**2)

    def treatments(self) -> Inference:
        return self._summarise(self._mean, self._variance)

    def total(self, factor: Floats) -> Inference:
        column = factor[:, None]
        return self._summarise(self._mean @ column, self._variance @ column**2)[0]

    def _summarise(self, means: Floats, variances: Floats) -> Inference:
        mean = self._mass @ means
        return wald(mean, np.sqrt(self._mass @ (variances + (means - mean) ** 2)), self._alpha)


def _slabs(effect: Floats, variance: Floats) -> tuple[Floats, Floats, Floats]:
    """Columns of means and standard deviations that span the effects, and each pair's log prior.

    Both are Cauchy at the scale of the noise: teams size their tests for the effects they expect.
    """
    noise = np.sqrt(np.median(variance))
    means = np.quantile(effect, np.linspace(0, 1, _MEANS)) + np.linspace(-noise, noise, _MEANS)
    spreads = np.geomspace(noise / 8, np.abs(effect).max() + noise, _SPREADS)
    of_mean = np.log(np.gradient(means)) - np.log1p((means / noise) ** 2)
    of_spread = np.log(spreads) - np.log1p((spreads / noise) ** 2)
    mean, spread = np.meshgrid(means, spreads)
    return mean.reshape(-1, 1), spread.reshape(-1, 1), np.add.outer(of_spread, of_mean).ravel()
