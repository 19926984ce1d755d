"""The bootstrap of whole users, or whole units, of every arm and metric."""

import numpy as np
import pandas as pd

from ab_pipeline.analysis.frames import floats, group_numbers
from ab_pipeline.analysis.logs.designs import ARM_IN_PHASE
from ab_pipeline.analysis.logs.populations import ARM_KEY
from ab_pipeline.analysis.outputs import produces
from ab_pipeline.metrics.context import TemplateContext
from ab_pipeline.stats.bootstrap import bootstrap_variance, ratio_variances
from ab_pipeline.tables.internal import BOOTSTRAP_VARIANCES, EVERYONE


@produces(BOOTSTRAP_VARIANCES)
def bootstrap_variances(
    context: TemplateContext,
    arms: pd.DataFrame,
    bucket_sums: pd.DataFrame,
    percentile_arms: pd.DataFrame,
    phase_arms: pd.DataFrame,
) -> pd.DataFrame:
    phases = phase_arms[phase_arms["dimension_key"] == EVERYONE]
    found = [_of_percentiles(percentile_arms[percentile_arms["dimension_key"] == EVERYONE], phases)]
    keys = [metric.key for metric in context.resampled_metrics]
    is_designed = bucket_sums["experiment_key"].isin(phases["experiment_key"])
    if keys and is_designed.any():
        found.append(_of_designs(context, bucket_sums[is_designed], phases))
        bucket_sums = bucket_sums[~is_designed]
    if keys and len(bucket_sums):
        names = context.resampled_sums
        ratios = [list(map(names.index, m.resampled)) for m in context.resampled_metrics]
        sums = np.ascontiguousarray(bucket_sums[names], float)
        variances = ratio_variances(group_numbers(bucket_sums, ARM_KEY), sums, np.array(ratios))
        found.append(_long(context, bucket_sums, variances))
    named = pd.concat(found).merge(arms, on=ARM_KEY)
    return named.assign(metric=named["metric_key"].map({m.key: m.name for m in context.metrics}))


def _of_percentiles(arms: pd.DataFrame, phases: pd.DataFrame) -> pd.DataFrame:
    if arms.empty or phases.empty:
        return arms
    arms = arms.merge(phases[[*ARM_IN_PHASE, "weight"]], "left", ARM_IN_PHASE).query("weight != 0")
    arms["bootstrap_variance"] *= arms["weight"].fillna(1) ** 2
    by_arm = arms.groupby(["metric_key", *ARM_KEY], as_index=False)
    return by_arm["bootstrap_variance"].sum(skipna=False)


def _of_designs(context: TemplateContext, sums: pd.DataFrame, phases: pd.DataFrame) -> pd.DataFrame:
    """Resamples how far each bucket moves its arm's value when it is left out.

    Resampling the sums themselves would understate the noise of the largest units.
    """
    sums = sums.assign(phase=sums["bucket"] // context.buckets)
    arm, stratum = group_numbers(sums, ARM_KEY), group_numbers(sums, [*ARM_KEY, "phase"])
    strata = sums[[*ARM_KEY, "phase"]].drop_duplicates()
    strata_arm, shifts = group_numbers(strata, ARM_KEY), []
    for metric in context.resampled_metrics:
        own = strata.merge(phases[phases["metric_key"] == metric.key], "left")
        weight, users, mean_x, mean_y = np.nan_to_num(
            floats(own, "weight", "users", "mean_x", "mean_y")
        )
        over, under = (np.bincount(strata_arm, weight * mean)[arm] for mean in (mean_x, mean_y))
        x, y = floats(sums, *metric.resampled)
        size = np.abs(y) / np.bincount(stratum, np.abs(y))[stratum]
        counted = floats(sums, metric.users)[0]
        residual = x - mean_x[stratum] * counted - over / under * (y - mean_y[stratum] * counted)
        buckets = np.bincount(stratum, counted > 0)[stratum]
        shift = residual * (weight / users)[stratum] / under / (1 - size) * np.sqrt(1 - 1 / buckets)
        shifts.append(np.where(np.isfinite(shift), shift, 0))
    variances = bootstrap_variance(arm, np.column_stack(shifts), lambda resampled, _: resampled)
    return _long(context, sums, variances)


def _long(context: TemplateContext, sums: pd.DataFrame, variances: np.ndarray) -> pd.DataFrame:
    """`variances` has a row for each arm of `sums`, and a column for each metric."""
    keys, rows = [m.key for m in context.resampled_metrics], sums[ARM_KEY].drop_duplicates()
    return rows.loc[rows.index.repeat(len(keys))].assign(
        metric_key=np.tile(keys, len(rows)), bootstrap_variance=variances.ravel()
    )
