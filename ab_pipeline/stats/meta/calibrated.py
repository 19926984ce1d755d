"""The model behind verdicts and learnt priors: random effects, averaged over uncertain tau².

With tests of one size and clear spread it is Student's t test. It differs where Knapp-Hartung
fails: when tests agree by chance, and when a few large tests carry most of the weight.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from ab_pipeline.stats.arrays import Bools, Floats
from ab_pipeline.stats.meta.classic import UNKNOWN, Pooled, cochran_q, i_squared
from ab_pipeline.stats.meta.effects import Contrasts
from ab_pipeline.stats.meta.inference import Inference
from ab_pipeline.stats.meta.likelihood import reml_tau2, satterthwaite
from ab_pipeline.stats.meta.mixture import MASS, GridReader, Mixture, confidence_score, tau2_grid
from ab_pipeline.stats.meta.shared_control import reduce_tests
from ab_pipeline.stats.meta.shrinkage import Shrinkage
from ab_pipeline.stats.meta.subsets import Total, all_tests, leave_one_out


@dataclass(frozen=True)
class Averaged:
    """The mean effect of each subset, at each score of its tau²."""

    mean: Mixture
    tau2: Floats
    grid: Floats
    grid_scores: Floats

    def tau2_at(self, quantiles: list[float]) -> Floats:
        reader = GridReader(self.grid_scores, ndtri(quantiles))
        return reader.read_variance(self.grid[:, None], self.grid[1])


def average_over_tau2(effect: Floats, variance: Floats, total: Total = all_tests) -> Averaged:
    """Fits every subset that `total` sums over. A subset of one test is given no spread."""
    centre = np.average(effect, weights=1 / variance)
    tests = total(np.ones_like(effect))
    grid = tau2_grid(effect, variance)
    means, variances, scores = np.stack(
        [_fit_at(effect - centre, variance + tau2, total, tests) for tau2 in grid], axis=1
    )
    reader = GridReader(scores)
    mean = Mixture(centre + reader.read(means), reader.read_variance(variances))
    return Averaged(mean, reader.read_variance(grid[:, None], grid[1]), grid, scores)


def _fit_at(effect: Floats, variance: Floats, total: Total, tests: Floats) -> Floats:
    """`likelihood.weighted_fits` for a mean alone, from sums, so that subsets come at once."""
    weight = 1 / variance
    square = weight * weight
    weights, squares = total(weight), total(square)
    mean = total(weight * effect) / weights
    scatter = total(square * effect**2) - 2 * mean * total(square * effect) + mean**2 * squares
    trace = np.maximum(weights - squares / weights, 1e-16 * weights)
    trace_of_square = squares - 2 * total(square * weight) / weights + (squares / weights) ** 2
    score = confidence_score(scatter, trace, satterthwaite(trace, trace_of_square, tests - 1))
    return np.array([mean, 1 / weights, np.where(tests > 1.5, score, 1e3)])


class Calibrated:
    """The calibrated model of a set of tests, and what it says of each of them."""

    def __init__(self, contrasts: Contrasts, alpha: float = 0.05) -> None:
        self.tests, self.alpha = reduce_tests(contrasts), alpha
        # The spread that variants add to every test alike is left for tau² to find. Taken as
        # known, it would be a floor under tau², and cost power when only variants differ.
        self._common = self.tests.variant_tau2 * contrasts.sum_by_test(self.tests.share**2).min()
        self.variance = self.tests.variance - self._common
        self.averaged = average_over_tau2(self.tests.effect, self.variance)

    @cached_property
    def shrinkage(self) -> Shrinkage:
        return Shrinkage(
            self.tests, self.averaged.mean, self._among_tests(self.averaged.tau2), self.alpha
        )

    def pooled(self) -> Pooled:
        """Tau² is for one treatment's effect: the spread among tests plus that among variants."""
        tests, noise = self.tests, self.tests.sampling_variance
        tau2 = reml_tau2(tests.effect, tests.variance) + tests.variant_tau2
        interval = self.averaged.tau2_at([self.alpha / 2, 1 - self.alpha / 2])[:, 0]
        interval = self._among_tests(interval) + tests.variant_tau2
        spread = self._among_tests(self.averaged.tau2) + tests.variant_tau2
        prediction = self.averaged.mean.widened(spread).interval(self.alpha)
        weight = 1 / (self.variance + self.averaged.tau2)
        has_spread = tests.effect.size > 1
        return Pooled(
            mean=self.averaged.mean.inference(self.alpha)[0],
            tau2=tau2,
            tau2_interval=interval if has_spread else UNKNOWN,
            i2=float(i_squared(np.asarray(tau2), noise)) if has_spread else 0.0,
            i2_interval=i_squared(interval, noise) if has_spread else UNKNOWN,
            q=cochran_q(tests.effect, noise),
            prediction=np.concatenate(prediction) if has_spread else UNKNOWN,
            weight=MASS @ (weight / weight.sum(axis=1, keepdims=True)),
            shrunk=self.shrinkage.tests(),
        )

    def subsets(self, total: Total) -> tuple[Inference, Floats]:
        """Each subset's mean and median tau². The spread among variants is not estimated anew."""
        averaged = average_over_tau2(self.tests.effect, self.variance, total)
        tau2 = self._among_tests(averaged.tau2_at([0.5])[0]) + self.tests.variant_tau2
        return averaged.mean.inference(self.alpha), tau2

    def _among_tests(self, tau2: Floats) -> Floats:
        return np.maximum(tau2 - self._common, 0)


def learn_prior(contrasts: Contrasts, teaches: Bools, total: Total = all_tests) -> Mixture:
    """The effect of a new treatment, from the tests marked in `teaches` that `total` sums over.

    Every treatment is a draw from the prior. Those of one test are correlated, so together they
    count as one. No estimate is shared among subsets, so a test left out has no say at all.
    """
    count = teaches / contrasts.sum_by_test(np.ones_like(contrasts.effect))

    def total_of_treatments(values: Floats) -> Floats:
        return total(count * contrasts.sum_by_test(values))

    averaged = average_over_tau2(contrasts.effect, contrasts.variance, total_of_treatments)
    return averaged.mean.widened(averaged.tau2)


def learnt_posterior(contrasts: Contrasts, teaches: Bools) -> tuple[Floats, Floats]:
    """Each treatment's posterior mean and variance under the prior from the other tests.

    A surprising result shifts the mass towards larger tau², and so is shrunk less.
    """
    priors = learn_prior(contrasts, teaches, leave_one_out)
    # The posterior is smooth in tau², so every other score is enough.
    prior_means, prior_variances = (
        x[::2, contrasts.test] for x in (priors.means, priors.variances)
    )
    surprise, spread = contrasts.effect - prior_means, prior_variances + contrasts.variance
    log_mass = np.log(MASS[::2, None]) - (np.log(spread) + surprise**2 / spread) / 2
    mass = np.exp(log_mass - log_mass.max(axis=0))
    kept = prior_variances / spread
    means = prior_means + kept * surprise
    mean = np.average(means, weights=mass, axis=0)
    variances = kept * contrasts.variance + (means - mean) ** 2
    return mean, np.average(variances, weights=mass, axis=0)
