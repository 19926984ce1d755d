"""What a team's other tests say about a treatment's effect, before and after its own data."""

import numpy as np

from ab_pipeline.stats.arrays import Bools, Floats
from ab_pipeline.stats.meta.calibrated import average_over_tau2
from ab_pipeline.stats.meta.effects import Contrasts
from ab_pipeline.stats.meta.mixture import MASS, Mixture
from ab_pipeline.stats.meta.subsets import Total, all_tests, leave_one_out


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
