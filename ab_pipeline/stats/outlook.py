"""Where a running test's estimate may go in the days ahead."""

from dataclasses import dataclass

import numpy as np

from ab_pipeline.stats.arrays import Floats
from ab_pipeline.stats.meta.mixture import MASS, Mixture

PATHS = 200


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

    def draws(self, lift: float, error: float, random: np.random.Generator) -> Floats:
        """From the posterior after an estimate with that standard error."""
        spread = self.variances + error**2
        log_mass = np.log(self.mass) - (np.log(spread) + (lift - self.means) ** 2 / spread) / 2
        mass = np.exp(log_mass - log_mass.max())
        part = random.choice(len(mass), PATHS, p=mass / mass.sum())
        means, kept = self.means[part], (self.variances / spread)[part]
        return random.normal(means + kept * (lift - means), np.sqrt(kept) * error)


VAGUE_PRIOR = Prior(np.array([0.5, 0.4, 0.1]), np.zeros(3), np.array([0.02, 0.1, 0.5]) ** 2)
"""For a team with few finished tests: most lifts are small, and a few are large."""


def future_lifts(
    lift: float, error: float, truths: Floats, information: Floats, random: np.random.Generator
) -> Floats:
    """By path and day. `information` is each day's as a multiple of today's."""
    steps = np.sqrt(np.diff(information, prepend=1))
    noise = (random.standard_normal((PATHS, len(steps))) * steps).cumsum(axis=1) * error
    return (lift + truths[:, None] * (information - 1) + noise) / information
