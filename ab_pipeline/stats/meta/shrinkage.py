"""The cure for the winner's curse: each effect, drawn towards the mean as far as it is noise.

Real effects have heavier tails than the normal distribution, which shrinks big wins too much.
So each test's tau² is the common one times a log-normal factor, weighed by the test's own data.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from ab_pipeline.stats.arrays import Floats
from ab_pipeline.stats.meta.inference import Inference, wald
from ab_pipeline.stats.meta.mixture import MASS, Mixture
from ab_pipeline.stats.meta.shared_control import Reduced, reduce_at

# The factor's log has this SD. It gave the least held-out error on Upworthy among 0 to 1.5.
FACTOR_SD = 0.5
_NODES, _NODE_MASS = hermegauss(5)
FACTORS = np.exp(FACTOR_SD * _NODES - FACTOR_SD**2 / 2)

# Shrinkage is smooth in tau² and ignores its far tail, so a few of its scores are enough.
_SCORES = slice(1, 34, 3)


@dataclass(frozen=True)
class _Estimates:
    """Were the mean effect and tau² known. The last two axes are tau²'s score, and the effect."""

    mean: Floats
    variance: Floats
    pull: Floats  # how far `mean` moves with the mean effect


class Shrinkage:
    """Posterior effects of tests and of treatments, given the calibrated model's mean and tau²."""

    def __init__(self, tests: Reduced, mean: Mixture, tau2: Floats, alpha: float) -> None:
        self._tests, self._alpha = tests, alpha
        self._centre = float(mean.mean[0])
        self._centre_error = (mean.variances + (mean.means - self._centre) ** 2)[_SCORES]
        self._mass = MASS[_SCORES] / MASS[_SCORES].sum()
        self._scaled = [
            (reduce_at(tests.contrasts, factor * tests.variant_tau2), factor * tau2[_SCORES])
            for factor in FACTORS
        ]
        log_likelihood = np.array([self._log_likelihood(*scaled) for scaled in self._scaled])
        chance = _NODE_MASS[:, None, None] * np.exp(log_likelihood - log_likelihood.max(axis=0))
        self._chance = chance / chance.sum(axis=0)

    def tests(self) -> Inference:
        """Each test's true effect: the average over its treatments."""
        noise, parts = self._tests.sampling_variance, []
        for factor, (_, tau2) in zip(FACTORS, self._scaled, strict=True):
            pull = noise / (noise + tau2 + factor * np.maximum(self._tests.variance - noise, 0))
            mean = pull * self._centre + (1 - pull) * self._tests.effect
            parts.append(_Estimates(mean, (1 - pull) * noise, pull))
        return self._summarise(_blend(parts, self._chance))

    def treatments(self) -> Inference:
        """Each treatment's true effect. It draws on its rivals, so picking the best is no bias."""
        return self._summarise(self._treatments)

    def total(self, factor: Floats) -> Inference:
        """The sum of factor times true effect, for at most one treatment of each test."""
        each = self._treatments
        # All the estimates lean on one mean, whose error adds up where their own averages out.
        column = factor[:, None]
        total = _Estimates(each.mean @ column, each.variance @ column**2, each.pull @ column)
        return self._summarise(total)[0]

    @cached_property
    def _treatments(self) -> _Estimates:
        parts = [self._predict_treatments(*scaled) for scaled in self._scaled]
        return _blend(parts, self._chance[:, :, self._tests.contrasts.test])

    def _predict_treatments(self, tests: Reduced, tau2: Floats) -> _Estimates:
        """Best linear unbiased predictions in the nested model."""
        arms = tests.contrasts
        test_effect = tests.effect[arms.test]
        covariance = tau2 + tests.variant_tau2 * tests.share
        kept = covariance / (tests.variance[arms.test] + tau2)
        kept_within = tests.variant_tau2 / (tests.variant_tau2 + arms.own_variance)
        mean = self._centre + kept * (test_effect - self._centre)
        mean += kept_within * (arms.effect - test_effect)
        unexplained_within = tests.variant_tau2 * (1 - kept_within * (1 - tests.share))
        variance = np.maximum(tau2 - kept * covariance + unexplained_within, 0)
        return _Estimates(mean, variance, 1 - kept)

    def _log_likelihood(self, tests: Reduced, tau2: Floats) -> Floats:
        arms = tests.contrasts
        own, spread = arms.own_variance + tests.variant_tau2, tests.variance + tau2
        within = arms.sum_by_test(np.log(own) + (arms.effect - tests.effect[arms.test]) ** 2 / own)
        between = np.log(spread) + (tests.effect - self._centre) ** 2 / spread
        return -(within + np.log(arms.sum_by_test(1 / own)) + between) / 2

    def _summarise(self, estimates: _Estimates) -> Inference:
        mean = self._mass @ estimates.mean
        variance = estimates.variance + estimates.pull**2 * self._centre_error
        variance += (estimates.mean - mean) ** 2
        return wald(mean, np.sqrt(self._mass @ variance), self._alpha)


def _blend(parts: list[_Estimates], chance: Floats) -> _Estimates:
    means = np.array([part.mean for part in parts])
    mean = (chance * means).sum(axis=0)
    variances = np.array([part.variance for part in parts]) + (means - mean) ** 2
    pulls = np.array([part.pull for part in parts])
    return _Estimates(mean, (chance * variances).sum(axis=0), (chance * pulls).sum(axis=0))
