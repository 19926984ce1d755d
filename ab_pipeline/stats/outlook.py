"""Where a running test's estimate may go in the days ahead."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from ab_pipeline.stats.arrays import Floats
from ab_pipeline.stats.meta.mixture import MASS, Mixture

HORIZON = 180
_PATHS, _SEED = 200, 20_260_301


@dataclass(frozen=True)
class Prior:
    """A mixture of normal distributions of the true lift."""

    mass: Floats
    means: Floats
    variances: Floats

    @classmethod
    def of(cls, learnt: Mixture, slope: float) -> "Prior":
        """`slope` is the learnt effect that a lift of 1 comes to, at small lifts."""
        return cls(MASS, learnt.means[:, 0] / slope, learnt.variances[:, 0] / slope**2)

    def future_lifts(self, lift: float, error: float, information: Floats, metric: int) -> Floats:
        """By path and day, with each path's true lift drawn from the posterior after this estimate.

        `information` is each day's as a multiple of today's. `metric` numbers a test's metrics.
        """
        uniform, normal, daily = _draws(metric + 1)[metric]
        spread = self.variances + error**2
        log_mass = np.log(self.mass) - (np.log(spread) + (lift - self.means) ** 2 / spread) / 2
        mass = np.exp(log_mass - log_mass.max())
        part = np.searchsorted(mass.cumsum() / mass.sum(), uniform)
        means, kept = self.means[part], (self.variances / spread)[part]
        truths = means + kept * (lift - means) + np.sqrt(kept) * error * normal
        noise = (daily * np.sqrt(np.diff(information, prepend=1))).cumsum(axis=1) * error
        return (lift + truths[:, None] * (information - 1) + noise) / information


VAGUE_PRIOR = Prior(np.array([0.5, 0.4, 0.1]), np.zeros(3), np.array([0.02, 0.1, 0.5]) ** 2)
"""For a team with few finished tests: most lifts are small, and a few are large."""


@cache
def _draws(metrics: int) -> list[tuple[Floats, Floats, Floats]]:
    """Every test meets the same ones, so that its answer does not depend on the other tests."""
    random = np.random.default_rng(_SEED)
    return [
        (random.random(_PATHS), random.normal(size=_PATHS), random.normal(size=(_PATHS, HORIZON)))
        for _ in range(metrics)
    ]
