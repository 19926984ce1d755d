"""How far each metric's sampling noise is also that of a goal, from the buckets of users."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ab_pipeline.analysis.frames import floats
from ab_pipeline.analysis.outputs import produces
from ab_pipeline.config.project import Config
from ab_pipeline.metrics.context import TemplateContext
from ab_pipeline.stats.arrays import Floats, Ints
from ab_pipeline.tables.learning import NOISE_CORRELATIONS

_MERGED = TemplateContext.buckets // TemplateContext.percentile_buckets
_BITS = 20
"""Holds an arm's key, or a bucket with its phase."""


@produces(NOISE_CORRELATIONS)
def noise_correlations(
    config: Config,
    context: TemplateContext,
    analysis_windows: pd.DataFrame,
    bucket_sums: pd.DataFrame,
    percentile_buckets: pd.DataFrame | None,
) -> pd.DataFrame:
    if len(context.metrics) < 2 or bucket_sums.empty:
        return pd.DataFrame()
    buckets = _Buckets(bucket_sums)
    sums = _ratio_sums(context, buckets, bucket_sums, percentile_buckets)
    residuals = {name: buckets.residuals(over, under) for name, over, under in sums}
    errors = {name: np.sqrt(buckets.by_test(each**2)) for name, each in residuals.items()}
    names = analysis_windows.set_index("experiment_key").experiment[buckets.experiment_keys]
    correlations = {
        (metric, goal): buckets.by_test(own * residuals[goal]) / (errors[metric] * errors[goal])
        for goal in sorted(config.goals & residuals.keys())
        for metric, own in sorted(residuals.items())
        if metric != goal
    }
    measured = {name: set(config.metrics_of(config.experiment(name))) for name in names}
    rows = [
        (name, *pair, value)
        for pair, values in correlations.items()
        for name, value in zip(names, values.clip(-1, 1).tolist(), strict=True)
        if measured[name].issuperset(pair)
    ]
    return pd.DataFrame(rows, columns=NOISE_CORRELATIONS.column_names)


class _Buckets:
    """Each arm's buckets, merged into those that percentiles have."""

    def __init__(self, bucket_sums: pd.DataFrame) -> None:
        keys = _keys(bucket_sums, bucket_sums["bucket"] // _MERGED)
        self.of_row, self._keys = pd.factorize(keys, sort=True)
        self._stratum = pd.factorize(self._keys // TemplateContext.percentile_buckets)[0]
        self._arm = pd.factorize(self._keys >> _BITS)[0]
        self._test, self.experiment_keys = pd.factorize(self._keys >> 2 * _BITS)

    def find(self, rows: pd.DataFrame, bucket: pd.Series) -> Ints:
        return np.asarray(np.searchsorted(self._keys, _keys(rows, bucket)))

    def sum(self, places: Ints, values: Floats) -> Floats:
        return np.bincount(places, values, len(self._keys)).astype(float)

    def by_test(self, values: Floats) -> Floats:
        return np.bincount(self._test, values).astype(float)

    def residuals(self, over: Floats, under: Floats) -> Floats:
        """How far each bucket moves its arm's ratio, by the delta method within its phase."""
        ratio = np.bincount(self._stratum, over) / np.bincount(self._stratum, under)
        moved = (over - ratio[self._stratum] * under) / np.bincount(self._arm, under)[self._arm]
        return np.where(np.isfinite(moved), moved, 0)


def _keys(rows: pd.DataFrame, bucket: pd.Series) -> Ints:
    experiment, variant = (
        rows[key].to_numpy(np.int64) for key in ("experiment_key", "variant_key")
    )
    return np.asarray((experiment << 2 * _BITS) + (variant << _BITS) + bucket.to_numpy(np.int64))


def _ratio_sums(
    context: TemplateContext, buckets: _Buckets, sums: pd.DataFrame, edges: pd.DataFrame | None
) -> Iterator[tuple[str, Floats, Floats]]:
    """Each metric's numerator and denominator. A percentile moves with the share above it."""
    for metric in context.resampled_metrics:
        over, under = (buckets.sum(buckets.of_row, x) for x in floats(sums, *metric.resampled))
        yield metric.name, over, under
    if edges is None:
        return
    names = {metric.key: metric.name for metric in context.percentile_metrics}
    for key, rows in edges.groupby("metric_key"):
        places = buckets.find(rows, rows["percentile_bucket"])
        events, edge = floats(rows, "events", "edge")
        holds_all = edge == -context.edges_a_side
        over, under = (buckets.sum(places, events * part) for part in (edge > 0, holds_all))
        yield names[key], over, under
