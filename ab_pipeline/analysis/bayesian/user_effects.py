"""Per-user effects of the primary metric, for experiments that name `covariates`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ab_pipeline.analysis.bayesian.covariates import Covariate
from ab_pipeline.analysis.bayesian.drivers import divisions, driver_table, group_table
from ab_pipeline.analysis.bayesian.effect_summary import summary_clause, variation
from ab_pipeline.analysis.bayesian.settings import KEYS
from ab_pipeline.analysis.bayesian.wording import opened, warnings_of
from ab_pipeline.analysis.comparisons import with_controls
from ab_pipeline.analysis.step import step
from ab_pipeline.config.experiments import Experiment
from ab_pipeline.config.project import Config
from ab_pipeline.errors import UserError
from ab_pipeline.stats.bayes.forest import EffectForest, balanced_sample, recentred
from ab_pipeline.stats.bayes.variation import Trial, unexplained
from ab_pipeline.tables.bayesian import (
    USER_EFFECT_DRIVERS,
    USER_EFFECT_GROUPS,
    USER_EFFECT_SUMMARY,
    USER_EFFECTS,
)

MIN_ARM = 100
ReadUsers = Callable[[str, str], pd.DataFrame]


@dataclass(frozen=True)
class Findings:
    """One comparison's part of each table."""

    summary: dict[str, Any]
    users: pd.DataFrame = field(default_factory=pd.DataFrame)
    drivers: pd.DataFrame = field(default_factory=pd.DataFrame)
    groups: pd.DataFrame = field(default_factory=pd.DataFrame)


@step(USER_EFFECTS, USER_EFFECT_SUMMARY, USER_EFFECT_DRIVERS, USER_EFFECT_GROUPS, group="bayesian")
def user_effects(
    arm_statistics: pd.DataFrame,
    experiments: pd.DataFrame,
    health: pd.DataFrame,
    config: Config,
    read_users: ReadUsers,
) -> tuple[pd.DataFrame, ...]:
    warnings = warnings_of(health)
    blank = dict.fromkeys(column.name for column in USER_EFFECT_SUMMARY.columns)
    parts = []
    for key, found in _findings(
        _requested(arm_statistics, experiments, config), config, read_users
    ):
        row, name = key | found.summary, key["experiment"]
        sentence = opened(warnings.get(name), summary_clause(row, config.experiment(name).alpha))
        summary = pd.DataFrame([blank | row | {"sentence": sentence}])
        parts.append([t.assign(**key) for t in (found.users, summary, found.drivers, found.groups)])
    return tuple(map(pd.concat, zip(*parts, strict=True))) or (pd.DataFrame(),) * 4


def _requested(arms: pd.DataFrame, experiments: pd.DataFrame, config: Config) -> pd.DataFrame:
    """The comparisons of the primary metric in experiments with logs and covariates."""
    logged = experiments[experiments["source"] == "logs"]
    named = logged.loc[[bool(config.experiment(n).covariates) for n in logged["experiment"]]]
    if len(named) and not find_spec("stochtree"):
        raise UserError(
            f"ab.yaml: '{named['experiment'].iloc[0]}' names `covariates`, which need the"
            " bart extra. Run `pip install 'ab-pipeline[bart]'`, or remove `covariates`."
        )
    primaries = named[["experiment", "primary_metric"]].set_axis(KEYS, axis=1)
    controls, variants = with_controls(arms.merge(primaries, on=KEYS))
    return variants.assign(control=controls["variant"])


def _findings(
    comparisons: pd.DataFrame, config: Config, read_users: ReadUsers
) -> Iterator[tuple[dict[str, str], Findings]]:
    for (experiment, metric, kind), variants in comparisons.groupby([*KEYS, "metric_type"]):
        users = read_users(experiment, metric) if kind in ("conversion", "mean", "sum") else None
        for row in variants.itertuples():
            key = {"experiment": experiment, "metric": metric, "variant": row.variant}
            if users is None:
                note = f"A {kind} has no value per user. Make a conversion, mean or sum primary."
                yield key, Findings({"note": note})
            else:
                pair = users[users["variant"].isin([row.control, row.variant])]
                yield (
                    key,
                    _analyse(pair.dropna(subset="outcome"), row, config.experiment(experiment)),
                )


def _analyse(users: pd.DataFrame, comparison: Any, settings: Experiment) -> Findings:
    treated = (users["variant"] == comparison.variant).to_numpy(bool)
    outcome = users["outcome"].to_numpy(float)
    if min(treated.sum(), (~treated).sum()) < MIN_ARM:
        note = f"Per-user effects need the logs of at least {MIN_ARM} users in each arm."
        return Findings({"users": len(users), "note": note})
    covariates = [Covariate.read(name, users[name]) for name in dict.fromkeys(settings.covariates)]
    blocks = [covariate.features() for covariate in covariates]
    features, sample = np.hstack(blocks), balanced_sample(treated, settings.bart_users)
    if not np.ptp(outcome[sample]) or not features.size:
        subject = "The metric is" if features.size else "The covariates are"
        return Findings({"users": len(users), "note": f"{subject} the same for every user."})

    trial = Trial(treated, unexplained(features, outcome))
    everyone = trial.by_group(np.zeros(len(users), int), 1)
    average, margin = everyone.effect[0], -ndtri(settings.alpha / 2) * everyone.variance[0] ** 0.5
    weights = np.concatenate([np.ones(block.shape[1]) / block.shape[1] for block in blocks])
    binary = comparison.metric_type == "conversion"
    forest = EffectForest.fit(features[sample], weights, treated[sample], outcome[sample], binary)
    effects = forest.predict(features, settings.alpha)
    predicted, low, high = (
        recentred(effects, average, margin) if sample.size < len(users) else effects
    )

    found = divisions(trial, covariates)
    drivers, groups = driver_table(found, predicted), group_table(found, predicted, settings.alpha)
    summary = variation(drivers, groups, comparison.better) | {
        "users": len(users),
        "fitted_users": sample.size,
        "average_effect": average,
        "average_effect_low": average - margin,
        "average_effect_high": average + margin,
        "effect_sd": predicted.std(),
        "note": " ".join(filter(None, (covariate.note for covariate in covariates))) or None,
    }
    per_user = users[["user_id"]].assign(effect=predicted, effect_low=low, effect_high=high)
    return Findings(summary, per_user, drivers, groups)
