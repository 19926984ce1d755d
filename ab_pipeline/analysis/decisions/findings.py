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

COMPARISON = ["experiment", "dimension_key", "variant"]


def findings_of(config: Config, experiments: pd.DataFrame, estimates: pd.DataFrame) -> pd.DataFrame:
    """One row per comparison and deciding metric. A primary metric has no `tolerance`."""
    settings = _with_tests(config, experiments)
    roles = pd.DataFrame(
        [
            (name, metric, tolerance)
            for name, primary in settings[["experiment", "primary_metric"]].to_numpy()
            for metric, tolerance in [
                (primary, np.nan),
                *config.experiment(name).guardrails.items(),
            ]
        ],
        columns=["experiment", "metric", "tolerance"],
    )
    deciding = (estimates["method"] == "sequential") & (estimates["dimension_key"] <= EVERYONE)
    rows = estimates[deciding].merge(roles, on=["experiment", "metric"])
    is_primary = rows["tolerance"].isna()
    treatments = rows.groupby("experiment")["variant"].transform("nunique")
    alpha = (setting_of(rows, settings, "alpha") / treatments).to_numpy(float)
    harm_alpha = alpha / (1 + setting_of(rows, settings, "guardrails").to_numpy(float))
    gain, harm = _decide(rows, settings, alpha), _decide(rows, settings, harm_alpha)

    sign = np.where(rows["better"] == "lower", -1, 1)
    lower_is_good = sign < 0
    tolerance = floats(rows, "tolerance")[0]
    worst_lift = np.minimum(sign * harm.lift_low, sign * harm.lift_high)
    best_lift = np.maximum(sign * harm.lift_low, sign * harm.lift_high)
    best_difference = np.maximum(sign * harm.low, sign * harm.high)
    # With the control near 0 the lift is unbounded, but a large harm is still plain to see.
    estimate = estimate_of(rows)
    largest_control = np.abs(estimate.control_value) - special.ndtri(harm_alpha / 2) * np.sqrt(
        estimate.control_variance
    )
    is_breached = np.where(
        np.isfinite(best_lift),
        best_lift < -tolerance,
        best_difference < -tolerance * largest_control,
    )
    # The primary metric's interval has each side at the level that decides on that side.
    low, high = (
        (is_primary & ~lower_is_good).to_numpy(),
        (is_primary & lower_is_good).to_numpy(),
    )
    margin = setting_of(rows, settings, "margin")
    shown = rows.assign(
        difference=estimate.difference,
        lift=estimate.lift,
        ci_low=np.where(low, gain.low, harm.low),
        ci_high=np.where(high, gain.high, harm.high),
        lift_ci_low=np.where(low, gain.lift_low, harm.lift_low),
        lift_ci_high=np.where(high, gain.lift_high, harm.lift_high),
    )
    return shown.assign(
        is_primary=is_primary,
        is_better=np.minimum(sign * gain.low, sign * gain.high) > 0,
        is_worse=np.where(is_primary, best_difference < 0, is_breached),
        is_tolerated=worst_lift >= -tolerance,
        is_negligible=np.maximum(-gain.lift_low, gain.lift_high) < margin,
        margin=margin,
        is_fixed=setting_of(rows, settings, "is_fixed"),
        is_sequential=setting_of(rows, settings, "is_sequential"),
        alpha=setting_of(rows, settings, "alpha"),
        plain_p=infer(rows, settings, alpha, np.zeros(len(rows), bool)).p_value,
    )


def _with_tests(config: Config, experiments: pd.DataFrame) -> pd.DataFrame:
    """Which test decides. Ending is not enough: people set `end` when they like what they see."""
    is_dated = experiments["last_day"].notna()
    has_plan = is_dated & experiments["planned_users"].notna()
    is_complete = experiments["has_ended"] & (experiments["users"] >= experiments["planned_users"])
    return experiments.assign(
        is_sequential=is_dated,
        is_fixed=~is_dated | is_complete.fillna(False).astype(bool),
        # Half of alpha is kept back from the daily looks, for the fixed-sample test at the end.
        share=np.where(has_plan, 0.5, 1.0),
        guardrails=[len(config.experiment(name).guardrails) for name in experiments["experiment"]],
    )


def _decide(rows: pd.DataFrame, settings: pd.DataFrame, alpha: Floats) -> Inference:
    """The fixed-sample test where it decides, and the sequential one elsewhere.

    Where both apply they have the same level, and the fixed-sample interval lies inside the other.
    """
    share = setting_of(rows, settings, "share").to_numpy(float)
    return infer(
        rows, settings, alpha * share, ~setting_of(rows, settings, "is_fixed").to_numpy(bool)
    )
