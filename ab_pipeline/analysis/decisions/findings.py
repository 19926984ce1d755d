"""What the deciding test says of each primary metric and guardrail."""

import numpy as np
import pandas as pd
from scipy import special

from ab_pipeline.analysis.estimates import estimate_of
from ab_pipeline.analysis.frames import floats, setting_of
from ab_pipeline.analysis.intervals import Inference, infer
from ab_pipeline.config.project import Config
from ab_pipeline.stats.arrays import Floats
from ab_pipeline.tables.internal import EVERYONE


def findings_of(config: Config, experiments: pd.DataFrame, estimates: pd.DataFrame) -> pd.DataFrame:
    """One row per comparison and deciding metric. A primary metric has no `tolerance`."""
    settings = _with_tests(config, experiments)
    rows = _deciding_rows(config, settings, estimates)
    treatments = rows.groupby("experiment")["variant"].transform("nunique")
    # An arm that was dropped afterwards had its chance to win.
    treatments += setting_of(rows, settings, "ignored_variants").fillna(0)
    alpha, guardrails, tolerance = floats(rows, "alpha", "guardrails", "tolerance")
    gain_alpha = alpha / treatments.to_numpy(float)
    harm_alpha = gain_alpha / (1 + guardrails)
    gain, harm = _decide(rows, settings, gain_alpha), _decide(rows, settings, harm_alpha)

    is_primary, is_cost = np.isnan(tolerance), (rows["better"] == "lower").to_numpy()
    # The primary metric's interval has each end at the level of the verdict that it decides.
    low_shows_gain, high_shows_gain = is_primary & ~is_cost, is_primary & is_cost
    low = np.where(low_shows_gain, gain.low, harm.low)
    high = np.where(high_shows_gain, gain.high, harm.high)
    lift_low = np.where(low_shows_gain, gain.lift_low, harm.lift_low)
    lift_high = np.where(high_shows_gain, gain.lift_high, harm.lift_high)
    # From here on, more is better.
    worst, best = np.where(is_cost, [-high, -low], [low, high])
    worst_lift, best_lift = np.where(is_cost, [-lift_high, -lift_low], [lift_low, lift_high])

    estimate = estimate_of(rows)
    # With the control near 0 the lift is unbounded, but a large harm is still plain to see.
    control_reach = -special.ndtri(harm_alpha / 2) * np.sqrt(estimate.control_variance)
    best_share = best / (np.abs(estimate.control_value) + control_reach)
    is_breached = np.where(np.isfinite(best_lift), best_lift, best_share) < -tolerance
    numerator_change = rows["variant_numerator"] - rows["control_numerator"]
    is_opposed = numerator_change * estimate.difference < 0
    gain_size = np.where(is_cost, -estimate.difference, estimate.difference)
    reach = np.where(gain_size > 0, gain_size - worst, best - gain_size)
    return rows.assign(
        is_moved_by_denominator=is_opposed & (rows["numerator_p_value"] < alpha),
        difference=estimate.difference,
        lift=estimate.lift,
        ci_low=low,
        ci_high=high,
        lift_ci_low=lift_low,
        lift_ci_high=lift_high,
        prob_better=special.ndtr(-special.ndtri(alpha / 2) * gain_size / reach),
        level=1 - alpha,
        is_primary=is_primary,
        is_better=worst > 0,
        is_worse=np.where(is_primary, best < 0, is_breached),
        is_tolerated=worst_lift >= -tolerance,
        is_negligible=np.maximum(-lift_low, lift_high) < rows["margin"],
        plain_p=infer(rows, settings, gain_alpha, np.zeros(len(rows), bool)).p_value,
    )


def _deciding_rows(config: Config, settings: pd.DataFrame, estimates: pd.DataFrame) -> pd.DataFrame:
    """The estimates of the primary metrics and the guardrails, with their experiments' settings."""
    roles = []
    for name, primary in settings[["experiment", "primary_metric"]].to_numpy():
        roles.append((name, primary, np.nan))
        roles += [(name, *guardrail) for guardrail in config.experiment(name).guardrails.items()]
    deciding = (estimates["method"] == "sequential") & (estimates["dimension_key"] <= EVERYONE)
    rows = estimates[deciding].merge(
        pd.DataFrame(roles, columns=["experiment", "metric", "tolerance"])
    )
    return rows.merge(
        settings[["experiment", "alpha", "margin", "is_fixed", "share", "guardrails"]]
    )


def _with_tests(config: Config, experiments: pd.DataFrame) -> pd.DataFrame:
    """Which test decides. Ending is not enough: people set `end` when they like what they see."""
    is_dated = experiments["last_day"].notna()
    has_plan = is_dated & experiments["planned_users"].notna()
    is_complete = experiments["has_ended"] & (experiments["users"] >= experiments["planned_users"])
    return experiments.assign(
        is_fixed=~is_dated | is_complete.fillna(False).astype(bool),
        # Half of alpha is kept back from the daily looks, for the fixed-sample test at the end.
        share=np.where(has_plan, 0.5, 1.0),
        guardrails=[len(config.experiment(name).guardrails) for name in experiments["experiment"]],
    )


def _decide(rows: pd.DataFrame, settings: pd.DataFrame, alpha: Floats) -> Inference:
    """The fixed-sample test where it decides, and the sequential one elsewhere.

    Where both apply they have the same level, and the fixed-sample interval lies inside the other.
    """
    return infer(rows, settings, alpha * rows["share"].to_numpy(), ~rows["is_fixed"].to_numpy(bool))
