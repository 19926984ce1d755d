"""One comparison's per-user effects, and what they add up to."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ab_pipeline.analysis.bayesian.covariates import Covariate
from ab_pipeline.analysis.bayesian.drivers import divisions, driver_table, group_table
from ab_pipeline.analysis.bayesian.effect_summary import variation
from ab_pipeline.analysis.bayesian.screening import screened
from ab_pipeline.config.experiments import Experiment
from ab_pipeline.metrics.types import RATES
from ab_pipeline.stats.arrays import Bools, Floats
from ab_pipeline.stats.bayes.forest import EffectForest, balanced_sample, recentred

MIN_ARM = 100


@dataclass(frozen=True)
class Findings:
    """One comparison's part of each table."""

    summary: dict[str, Any]
    users: pd.DataFrame = field(default_factory=pd.DataFrame)
    drivers: pd.DataFrame = field(default_factory=pd.DataFrame)
    groups: pd.DataFrame = field(default_factory=pd.DataFrame)


def analyse(users: pd.DataFrame, comparison: Any, settings: Experiment) -> Findings:
    """`users` are those of the comparison's two arms, in random order."""
    treated = (users["variant"] == comparison.variant).to_numpy(bool)
    outcome = users["outcome"].to_numpy(float)
    if min(treated.sum(), (~treated).sum()) < MIN_ARM:
        return _nothing(users, f"Per-user effects need the logs of {MIN_ARM} users in each arm.")
    if not np.ptp(outcome[balanced_sample(treated, settings.bart_users)]):
        return _nothing(
            users, "The metric is the same for all users that a forest would learn from."
        )
    named = [Covariate.read(name, users[name]) for name in dict.fromkeys(settings.covariates)]
    covariates, trial, notes = screened(named, treated, outcome)
    notes += filter(None, (covariate.note for covariate in covariates))
    if not any(covariate.features.size for covariate in covariates):
        return _nothing(users, " ".join(["No covariate tells the users apart.", *notes]))

    everyone = trial.by_group(np.zeros(len(users), int), 1)
    average, margin = everyone.effect[0], -ndtri(settings.alpha / 2) * everyone.variance[0] ** 0.5
    effects = _predict(covariates, treated, outcome, comparison.metric_type, settings)
    if len(users) > settings.bart_users:
        effects = recentred(effects, average, margin)
    predicted, low, high = effects

    found = divisions(trial, covariates)
    drivers, groups = driver_table(found, predicted), group_table(found, predicted, settings.alpha)
    summary = variation(drivers, groups, comparison.better) | {
        "users": len(users),
        "fitted_users": min(len(users), settings.bart_users),
        "average_effect": average,
        "average_effect_low": average - margin,
        "average_effect_high": average + margin,
        "effect_sd": predicted.std(),
        "note": " ".join(notes) or None,
    }
    per_user = users[["user_id"]].assign(effect=predicted, effect_low=low, effect_high=high)
    return Findings(summary, per_user, drivers, groups)


def _nothing(users: pd.DataFrame, note: str) -> Findings:
    return Findings({"users": len(users), "note": note})


def _predict(
    covariates: list[Covariate], treated: Bools, outcome: Floats, kind: str, settings: Experiment
) -> Floats:
    blocks = [covariate.features for covariate in covariates]
    features, sample = np.hstack(blocks), balanced_sample(treated, settings.bart_users)
    # Each covariate has the same chance of a split, however many categories it has.
    weights = np.concatenate([np.ones(block.shape[1]) / block.shape[1] for block in blocks])
    binary = kind in RATES
    forest = EffectForest.fit(features[sample], weights, treated[sample], outcome[sample], binary)
    return forest.predict(features, settings.alpha)
