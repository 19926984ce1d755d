"""The whole-user bootstrap of every arm and metric."""

import numpy as np
import pandas as pd

from ab_pipeline.analysis.frames import group_numbers
from ab_pipeline.analysis.logs.populations import ARM_KEY
from ab_pipeline.analysis.outputs import produces
from ab_pipeline.metrics.context import TemplateContext
from ab_pipeline.stats.bootstrap import ratio_variances
from ab_pipeline.tables.internal import BOOTSTRAP_VARIANCES, EVERYONE


@produces(BOOTSTRAP_VARIANCES)
def bootstrap_variances(
    context: TemplateContext,
    arms: pd.DataFrame,
    bucket_sums: pd.DataFrame,
    percentile_arms: pd.DataFrame,
) -> pd.DataFrame:
    found = [percentile_arms[percentile_arms["dimension_key"] == EVERYONE]]
    keys = [metric.key for metric in context.resampled_metrics]
    if keys and len(bucket_sums):
        names = list(context.bucket_sums)
        ratios = [list(map(names.index, m.resampled)) for m in context.resampled_metrics]
        sums = np.ascontiguousarray(bucket_sums[names], float)
        variances = ratio_variances(group_numbers(bucket_sums, ARM_KEY), sums, np.array(ratios))
        rows = bucket_sums[ARM_KEY].drop_duplicates()
        found.append(
            rows.loc[rows.index.repeat(len(keys))].assign(
                metric_key=np.tile(keys, len(rows)), bootstrap_variance=variances.ravel()
            )
        )
    named = pd.concat(found).merge(arms, on=ARM_KEY)
    return named.assign(metric=named["metric_key"].map({m.key: m.name for m in context.metrics}))
