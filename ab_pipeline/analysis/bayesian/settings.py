"""The priors and economics of `ab.yaml`, as columns beside each arm."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ab_pipeline.analysis.frames import MEASUREMENT
from ab_pipeline.config.bayesian import BayesianSettings, Priors
from ab_pipeline.config.project import Config
from ab_pipeline.errors import UserError, did_you_mean
from ab_pipeline.metrics.types import RATES, described

DEFAULT_PRIORS = Priors()
COLUMNS = [
    *("rate_alpha", "rate_beta", "psi_mean", "psi_sd", "beta_mean", "beta_sd", "prior_no_effect"),
    *("value_mean", "value_sd", "worth", "cost"),
]


def with_settings(arms: pd.DataFrame, config: Config) -> pd.DataFrame:
    """`worth` is what one unit better brings in over all future users."""
    keys = arms[MEASUREMENT].drop_duplicates()
    names = zip(keys["experiment"].tolist(), keys["metric"].tolist(), strict=True)
    rows = [_row(config.experiment(experiment), metric) for experiment, metric in names]
    settings = pd.DataFrame(rows, index=keys.index, columns=COLUMNS, dtype=float)
    return arms.merge(pd.concat([keys, settings], axis=1), on=MEASUREMENT, how="left")


def _row(settings: BayesianSettings, metric: str) -> tuple[float, ...]:
    priors, economics = settings.priors.get(metric, DEFAULT_PRIORS), settings.economics.get(metric)
    return (
        *(priors.rate.alpha, priors.rate.beta),
        *(priors.log_odds_ratio.mean, priors.log_odds_ratio.sd),
        *(priors.log_odds.mean, priors.log_odds.sd),
        priors.no_effect,
        *((priors.value.mean, priors.value.sd) if priors.value else (0.0, np.inf)),
        *((economics.value * economics.users, economics.cost) if economics else (np.nan, np.nan)),
    )


def check_settings(config: Config, found_types: Mapping[str, str]) -> None:
    """Refuses a prior or a value that would silently go unused. Totals name their own metrics."""
    types = {name: metric.type for name, metric in config.metrics.items()} | dict(found_types)
    places = {f"experiments.{name}": own for name, own in config.experiments.items()}
    for place, settings in ({"defaults": config.defaults} | places).items():
        for key, metrics in (("priors", settings.priors), ("economics", settings.economics)):
            for name in sorted(metrics.keys() - types.keys()):
                raise UserError(
                    f"no metric is named '{name}'."
                    + (did_you_mean(name, types) or " Put the settings under a metric's name."),
                    key=f"{place}.{key}",
                )
        for name, priors in settings.priors.items():
            suited = Priors.model_fields.keys() - {"value"} if types[name] in RATES else {"value"}
            for key in sorted(priors.model_fields_set - suited):
                raise UserError(
                    f"{described(types[name])} takes no `{key}`."
                    f" Use {', '.join(f'`{each}`' for each in sorted(suited))}.",
                    key=f"{place}.priors.{name}",
                )
