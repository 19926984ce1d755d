"""A lift among triggered users is unlike other tests' lifts, so it is pooled over everyone."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ab_pipeline.analysis.frames import setting_of
from ab_pipeline.metrics.types import RATES

_TEST = ["experiment", "metric"]
_ARM = [*_TEST, "variant"]
_DESCRIPTION = [*_ARM, "metric_type", "better", "is_control"]


def over_everyone(
    arm_statistics: pd.DataFrame, overall_results: pd.DataFrame, experiments: pd.DataFrame
) -> pd.DataFrame:
    """With a triggered test's arms restated, so that they give its effect in `overall_results`."""
    is_triggered = setting_of(arm_statistics, experiments, "trigger_event").notna()
    if not is_triggered.any():
        return arm_statistics
    triggered = arm_statistics.loc[is_triggered, _DESCRIPTION]
    arms = triggered.merge(_arms(overall_results, experiments), "left", _ARM)
    # A rate's variance follows from its counts, so the diluted estimate needs more users.
    is_rate, binomial = arms.metric_type.isin(RATES), arms.value * (1 - arms.value)
    gain = binomial.groupby([arms.experiment, arms.metric]).transform("mean") / arms.variance
    variance = binomial.where(is_rate, arms.variance)
    arms = arms.assign(
        conversions=(arms.value * arms.users).where(is_rate),
        variance=variance,
        effective_variance=variance,
        effective_users=arms.users * gain.where(is_rate & np.isfinite(gain) & (gain > 0), 1),
    )
    restated = pd.concat([arm_statistics[~is_triggered], arms.set_axis(triggered.index)])
    return restated.reindex(arm_statistics.index)


def _arms(overall_results: pd.DataFrame, experiments: pd.DataFrame) -> pd.DataFrame:
    """From the diluted effect where there is one. A test's arms share one variance per user."""
    rows = overall_results.sort_values("method", kind="stable").drop_duplicates(_ARM)
    rows = rows.astype({"control_users": float, "variant_users": float})
    critical = -ndtri(setting_of(rows, experiments, "alpha") / 2)
    error = (rows.ci_high - rows.ci_low) / 2 / critical
    rows["variance"] = error**2 / (1 / rows.control_users + 1 / rows.variant_users)
    rows["variance"] = rows.groupby(_TEST).variance.transform("mean")
    controls = rows.assign(variant=rows.control, users=rows.control_users, value=rows.control_value)
    treated = rows.assign(users=rows.variant_users, value=rows.control_value + rows.difference)
    arms = pd.concat([controls.drop_duplicates(_TEST), treated])
    return arms[[*_ARM, "users", "value", "variance"]]
