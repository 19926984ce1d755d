"""Per-user effects by Bayesian causal forests (Hahn, Murray and Carvalho, 2020), on stochtree.

One BART forest learns the outcome and a second, more reluctant one learns the effect.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from ab_pipeline.stats.arrays import Bools, Floats, Ints

Features = NDArray[np.uint8]  # users by features: ranks from 0 to 255, or indicators

CHAINS = 8  # a chain keeps its early splits, so many short ones cover better than a few long
DRAWS_PER_CHAIN = 25
BATCH = 10_000  # users predicted at a time; memory is this times the draws
OUTCOME_FOREST = {"num_trees": 50}
EFFECT_FOREST = {"num_trees": 30, "alpha": 0.25, "beta": 2.0, "min_samples_leaf": 20}


@dataclass(frozen=True)
class EffectForest:
    model: Any
    binary: bool

    @classmethod
    def fit(
        cls, features: Features, weights: Floats, treated: Bools, outcome: Floats, binary: bool
    ) -> "EffectForest":
        """`weights` are the features' prior chances of being split on."""
        from stochtree import BCFModel, OutcomeModel

        general: dict[str, Any] = {
            "random_seed": 0,
            "num_chains": CHAINS,
            "keep_every": 3,
            "variable_weights": weights,
            "propensity_covariate": "none",  # assignment is random
        }
        if binary:
            general["outcome_model"] = OutcomeModel(outcome="binary", link="probit")
            general["sample_sigma2_global"] = False
        model = BCFModel()
        model.sample(
            features.astype(float),
            treated - 0.5,
            outcome,
            num_gfr=CHAINS + 2,
            num_burnin=50,
            num_mcmc=DRAWS_PER_CHAIN,
            general_params=general,
            prognostic_forest_params=OUTCOME_FOREST,
            treatment_effect_forest_params=EFFECT_FOREST,
        )
        return cls(model, binary)

    def predict(self, features: Features, alpha: float) -> Floats:
        """Three rows: each user's posterior mean effect and the ends of its interval."""
        rows = np.ascontiguousarray(features).view(f"V{features.shape[1]}").ravel()
        _, firsts, profile = np.unique(rows, return_index=True, return_inverse=True)
        summaries = []
        for batch in np.array_split(firsts, -(-firsts.size // BATCH)):
            draws = self._draws(features[batch].astype(float))
            ends = np.quantile(draws, [alpha / 2, 1 - alpha / 2], axis=1)
            summaries.append(np.vstack([draws.mean(axis=1), ends]))
        return np.hstack(summaries)[:, profile]

    def _draws(self, features: Floats) -> Floats:
        coding = np.zeros(len(features))
        effect: Floats = self.model.predict(features, coding, terms="cate")
        if not self.binary:
            return effect
        middle = self.model.predict(features, coding, terms="mu")
        return ndtr(middle + effect / 2) - ndtr(middle - effect / 2)


def balanced_sample(treated: Bools, size: int) -> Ints:
    """The first users of each arm, in equal numbers as far as the smaller arm reaches."""
    place_in_arm = np.where(treated, np.cumsum(treated), np.cumsum(~treated))
    return np.sort(np.argsort(place_in_arm, kind="stable")[:size])


def recentred(effects: Floats, average: float, margin: float) -> Floats:
    """Effects from a sample, moved to the average measured on everyone, which has this margin."""
    mean, low, high = effects
    moved = mean - mean.mean() + average
    return np.stack(
        [moved, moved - np.hypot(mean - low, margin), moved + np.hypot(high - mean, margin)]
    )
