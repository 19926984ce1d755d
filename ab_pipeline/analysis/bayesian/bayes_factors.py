"""Bayes factors of conversion metrics: now, under other priors, and day by day."""

import numpy as np
import pandas as pd

from ab_pipeline.analysis.arms import with_effective_counts
from ab_pipeline.analysis.bayesian.settings import with_settings
from ab_pipeline.analysis.bayesian.wording import NO_USERS
from ab_pipeline.analysis.frames import (
    MEASUREMENT,
    joined_notes,
    note_where,
    of_primary_metric,
    with_controls,
)
from ab_pipeline.analysis.outputs import produces
from ab_pipeline.config.project import Config
from ab_pipeline.metrics.types import RATES
from ab_pipeline.stats.bayes.bayes_factors import LogitModel, bayes_factors
from ab_pipeline.tables.bayesian import DAILY_BAYES_FACTORS, PRIOR_SENSITIVITY

PRIOR_WIDTHS = (0.02, 0.05, 0.1, 0.25, 0.5, 1.0)
LARGEST_LOG = 700  # beyond it, a Bayes factor does not fit in a double
TOO_LARGE = "A Bayes factor is beyond the range of a number: see its log."


def bayes_factor_columns(controls: pd.DataFrame, variants: pd.DataFrame) -> pd.DataFrame:
    """The Bayes factor columns and a note, for arms that carry their settings, row for row."""
    counts = ["users", "conversions"]
    priors = ["psi_mean", "psi_sd", "beta_mean", "beta_sd"]
    inputs = pd.concat([controls[counts], variants[counts + priors]], axis=1).astype(float)
    known = (inputs["users"] > 0).all(axis=1) & inputs.notna().all(axis=1)
    factors = bayes_factors(LogitModel(*inputs[known].to_numpy().T))
    chances = factors.hypothesis_chances(variants.loc[known, "prior_no_effect"].to_numpy(float))
    logs = pd.DataFrame(vars(factors), index=variants.index[known]).reindex(variants.index)
    too_large = logs.abs() > LARGEST_LOG
    plain = np.exp(logs.mask(too_large)).rename(columns=lambda name: name.removeprefix("log_"))
    table = pd.concat([plain, logs], axis=1)
    table.loc[known, ["prob_no_effect", "prob_plus", "prob_minus"]] = chances.T
    return table.assign(note=joined_notes(note_where(too_large.any(axis=1), TOO_LARGE)))


@produces(PRIOR_SENSITIVITY)
def prior_sensitivity(arm_statistics: pd.DataFrame, config: Config) -> pd.DataFrame:
    controls, variants = with_controls(_conversions(arm_statistics, config))
    rows = np.repeat(variants.index, len(PRIOR_WIDTHS))
    widths = np.tile(PRIOR_WIDTHS, len(variants))
    return _evidence_table(
        controls.loc[rows].reset_index(drop=True),
        variants.loc[rows].reset_index(drop=True).assign(psi_sd=widths, prior_sd=widths),
    )


@produces(DAILY_BAYES_FACTORS)
def daily_bayes_factors(
    daily_arms: pd.DataFrame, experiments: pd.DataFrame, config: Config
) -> pd.DataFrame:
    arms = _conversions(of_primary_metric(daily_arms, experiments), config)
    return _evidence_table(*with_controls(arms, [*MEASUREMENT, "day"]))


def _conversions(arms: pd.DataFrame, config: Config) -> pd.DataFrame:
    needed = with_effective_counts(arms).filter(
        [*MEASUREMENT, "variant", "day", "is_control", "users", "conversions"]
    )
    return with_settings(needed[arms["metric_type"].isin(RATES)], config)


def _evidence_table(controls: pd.DataFrame, variants: pd.DataFrame) -> pd.DataFrame:
    found = bayes_factor_columns(controls, variants)
    return variants.join(found.assign(note=found["note"].mask(found["log_bf10"].isna(), NO_USERS)))
