"""Per-user effects of the primary metric, for experiments that name `covariates`."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ab_pipeline.analysis.bayesian.covariates import Covariate
from ab_pipeline.analysis.bayesian.drivers import divisions, driver_table, group_table, screened
from ab_pipeline.analysis.bayesian.wording import interval, opened, warnings_of
from ab_pipeline.analysis.frames import MEASUREMENT, of_primary_metric, with_controls
from ab_pipeline.analysis.outputs import produces
from ab_pipeline.config.experiments import Experiment
from ab_pipeline.config.project import Config
from ab_pipeline.errors import UserError
from ab_pipeline.metrics.types import PER_USER, RATES
from ab_pipeline.stats.arrays import Bools, Floats
from ab_pipeline.stats.bayes.forest import EffectForest, balanced_sample, recentred
from ab_pipeline.tables.bayesian import (
    USER_EFFECT_DRIVERS,
    USER_EFFECT_GROUPS,
    USER_EFFECT_SUMMARY,
    USER_EFFECTS,
)
from ab_pipeline.wording import listed, signed

MIN_ARM = 100
ReadUsers = Callable[[str, str], pd.DataFrame]
_NO_VALUE_PER_USER = (
    "A ratio has no value per user, and nor has a percentile or a metric that leaves some users"
    " out. Make a conversion, mean or sum primary."
)
_NOT_PLAIN = (
    "Per-user effects need users who were randomised one by one, at one split. With `unit` or"
    " `phases`, use `segments`."
)


@dataclass(frozen=True)
class Findings:
    """One comparison's part of each table."""

    summary: dict[str, Any]
    users: pd.DataFrame = field(default_factory=pd.DataFrame)
    drivers: pd.DataFrame = field(default_factory=pd.DataFrame)
    groups: pd.DataFrame = field(default_factory=pd.DataFrame)


@produces(USER_EFFECTS, USER_EFFECT_SUMMARY, USER_EFFECT_DRIVERS, USER_EFFECT_GROUPS)
def user_effects(
    arm_statistics: pd.DataFrame,
    experiments: pd.DataFrame,
    health: pd.DataFrame,
    config: Config,
    read_users: ReadUsers,
) -> tuple[pd.DataFrame, ...]:
    warnings = warnings_of(health)
    blank = dict.fromkeys(column.name for column in USER_EFFECT_SUMMARY.columns)
    comparisons, parts = _requested(arm_statistics, experiments, config), []
    for key, found in _findings(comparisons, config, read_users):
        row, name = key | found.summary, key["experiment"]
        sentence = opened(warnings.get(name), _summary_clause(row, config.experiment(name).alpha))
        summary = pd.DataFrame([blank | row | {"sentence": sentence}])
        parts.append([t.assign(**key) for t in (found.users, summary, found.drivers, found.groups)])
    if not parts:
        return (pd.DataFrame(),) * 4
    return tuple(pd.concat(frames) for frames in zip(*parts, strict=True))


def require_bart_extra(config: Config, logged: Iterable[str]) -> None:
    for name in logged:
        if config.experiment(name).covariates and not find_spec("stochtree"):
            raise UserError(
                f"ab.yaml: '{name}' names `covariates`, which need the bart extra."
                " Run `pip install 'ab-pipeline[bart]'`, or remove `covariates`."
            )


def _requested(arms: pd.DataFrame, experiments: pd.DataFrame, config: Config) -> pd.DataFrame:
    """The comparisons of the primary metric in experiments with logs and covariates."""
    logged = experiments[experiments["source"] == "logs"]
    named = logged.loc[[bool(config.experiment(n).covariates) for n in logged["experiment"]]]
    require_bart_extra(config, named["experiment"])
    controls, variants = with_controls(of_primary_metric(arms, named))
    return variants.assign(control=controls["variant"], both=variants["users"] + controls["users"])


def _findings(
    comparisons: pd.DataFrame, config: Config, read_users: ReadUsers
) -> Iterator[tuple[dict[str, str], Findings]]:
    for (experiment, metric, kind), variants in comparisons.groupby([*MEASUREMENT, "metric_type"]):
        skips_users = metric in config.metrics and config.metrics[metric].skips_users
        is_per_user = kind in PER_USER and not skips_users
        settings = config.experiment(experiment)
        is_plain = not (settings.unit or settings.phases)
        users = read_users(experiment, metric) if is_per_user and is_plain else None
        for row in variants.itertuples():
            if not is_plain:
                found = Findings({"note": _NOT_PLAIN})
            elif users is None:
                found = Findings({"note": _NO_VALUE_PER_USER})
            else:
                counted = (
                    users["variant"].isin([row.control, row.variant]) & users["outcome"].notna()
                )
                found = _analyse(users[counted], row, settings)
                if counted.sum() < row.both:
                    sampled = f"These are a random {counted.sum():,} of the {row.both:,} users."
                    found.summary["note"] = f"{sampled} {found.summary['note'] or ''}".strip()
            yield {"experiment": experiment, "metric": metric, "variant": row.variant}, found


def _analyse(users: pd.DataFrame, comparison: Any, settings: Experiment) -> Findings:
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
    summary = _variation(drivers, groups, comparison.better) | {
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


def _variation(drivers: pd.DataFrame, groups: pd.DataFrame, better: str) -> dict[str, Any]:
    """Groups are named only where the effect varies, and by the cautious end of their interval."""
    names = drivers.loc[drivers["is_driver"], "covariate"].tolist()
    found = {"effect_varies": bool(names), "p_variation": drivers["p_adjusted"].min()}
    if not names:
        return found
    candidates = groups[groups["covariate"].isin(names)]
    highest, lowest = candidates["effect_low"].idxmax(), candidates["effect_high"].idxmin()
    if highest == lowest:  # one large group can have both of the tightest ends
        highest, lowest = candidates["effect"].idxmax(), candidates["effect"].idxmin()
    best, worst = (highest, lowest) if better == "higher" else (lowest, highest)
    return found | {
        "drivers": ", ".join(names),
        "driver_names": names,
        "best_group": groups.at[best, "user_group"],
        "best_group_effect": groups.at[best, "effect"],
        "worst_group": groups.at[worst, "user_group"],
        "worst_group_effect": groups.at[worst, "effect"],
    }


def _summary_clause(row: dict[str, Any], alpha: float) -> str:
    if "average_effect" not in row:
        return f"there are no per-user effects of '{row['variant']}'"
    ends = signed(row["average_effect_low"]), signed(row["average_effect_high"])
    average = (
        f"on average '{row['variant']}' changes {row['metric']} by {signed(row['average_effect'])}"
        f" a user ({interval(*ends, alpha)})"
    )
    if not row["effect_varies"]:
        return f"{average}, and nothing shows that this differs between users, so treat them alike"
    return (
        f"{average}, but this varies with {listed(row['driver_names'])}:"
        f" it does best where {row['best_group']} ({signed(row['best_group_effect'])})"
        f" and worst where {row['worst_group']} ({signed(row['worst_group_effect'])})"
    )
