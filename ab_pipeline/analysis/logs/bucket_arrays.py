"""The SQL models' sums over buckets as arrays, and each metric's regression on them."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

import numpy as np
import pandas as pd

from ab_pipeline.analysis.logs.populations import ARM_KEY
from ab_pipeline.config.experiments import Experiment
from ab_pipeline.config.project import Config
from ab_pipeline.metrics.context import TemplateContext
from ab_pipeline.metrics.covariates import ACTIVITY, OWN, TIME, Covariate, attributes_of
from ab_pipeline.metrics.plans import MetricPlan
from ab_pipeline.stats.arrays import Floats, Ints
from ab_pipeline.stats.buckets import Block, Buckets, Linearised
from ab_pipeline.stats.moments import is_rounding
from ab_pipeline.tables.internal import ADJUSTED_COLUMNS

_CELLS_AT_ONCE = 400_000
_SHAPE = ["days", "arms", "phases"]

Columns = dict[str, np.ndarray]
MetricColumns = Callable[["Batch", MetricPlan], Mapping[str, Floats]]


@dataclass
class Batch:
    """Experiments of one shape. Each sum has the axes test, day, arm, phase and bucket."""

    context: TemplateContext
    tests: pd.DataFrame
    sums: Mapping[str, Floats]
    _buckets: dict[str, Buckets] = field(default_factory=dict)
    _shared: dict[str, Linearised] = field(default_factory=dict)

    def buckets(self, metric: MetricPlan, units: Floats | None = None) -> Buckets:
        if metric.users not in self._buckets:
            # Only metrics that count everyone share their users.
            self._buckets = {k: v for k, v in self._buckets.items() if k == "users"}
            self._buckets[metric.users] = Buckets(self.sums[metric.users], units)
        return self._buckets[metric.users]

    @property
    def metrics(self) -> list[MetricPlan]:
        """Those with sums that any of its experiments measures."""
        measured = {name for names in self.column("metrics") for name in names}
        return [metric for metric in self.context.resampled_metrics if metric.name in measured]

    def adjusted(self, metric: MetricPlan) -> tuple[dict[str, Floats], Floats]:
        """Columns of arm statistics; and each bucket's part in its arm's adjusted value."""
        buckets, y = self.buckets(metric), metric.columns["y"]
        under = self.sums[y] if y else None
        plain = buckets.linearised(self.sums[f"x_{metric.key}"], under)
        by_block = groupby(self.context.covariates[metric.name], lambda each: each.block)
        blocks = (self._block(metric, name, list(members)) for name, members in by_block)
        fit = buckets.fit(plain, [block for block in blocks if block])
        shift, freedom = buckets.jackknife(under)
        own, left = (
            (residuals * shift).reshape(*plain.value.shape, -1)
            for residuals in (plain.residuals, fit.residuals)
        )
        squares = left * left
        variance, variance_left = np.vecdot(own, own), squares.sum(axis=-1)
        variance[is_rounding(np.sqrt(variance * buckets.users), plain.value)] = 0
        alike_variance, alike_cube = buckets.if_alike(fit.residuals)
        return {
            "adjusted_variance": variance_left * fit.allowance[..., None],
            "alike_variance": alike_variance * fit.allowance[..., None],
            "alike_cube": alike_cube,
            "bucket_value": plain.value,
            "bucket_variance": np.where(buckets.has_variance, variance, np.nan),
            "bucket_freedom": freedom,
            "adjustment": fit.value - plain.value,
            "variance_left": variance_left * fit.allowance[..., None] / variance,
            "common_variance": fit.common_variance[..., None],
            "adjusted_skewness": np.vecdot(squares, left) / variance_left**1.5,
            "has_covariates": fit.has_more[..., None],
        }, left

    def rows(self, metric: MetricPlan, columns: Mapping[str, Floats]) -> Columns:
        """Arrays by test, day and arm, as the columns of a table."""
        keys = {
            "metric_key": np.array(metric.key),
            "experiment_key": self.column("experiment_key")[:, None, None],
            "day_number": self.days[..., None],
            "variant_key": self._variant_keys[:, None],
        }
        flat = (each.ravel() for each in np.broadcast_arrays(*keys.values(), *columns.values()))
        return dict(zip([*keys, *columns], flat, strict=True))

    def column(self, name: str) -> np.ndarray:
        return self._columns[name]

    @cached_property
    def _columns(self) -> dict[str, np.ndarray]:
        return {name: values.to_numpy() for name, values in self.tests.items()}

    @cached_property
    def days(self) -> Ints:
        return self.column("first_day")[:, None] + np.arange(self.column("days")[0])

    @cached_property
    def _variant_keys(self) -> Ints:
        return np.array(list(self.column("variant_keys")))

    @cached_property
    def _allowed(self) -> list[set[str]]:
        return [self._blocks_of(settings) for settings in self.column("settings")]

    def _blocks_of(self, settings: Experiment) -> set[str]:
        # Where the treatment may move the time of entry, no verdict may rest on that time.
        is_time_fair = not {"split_over_time", "trigger_balance"}.intersection(settings.accept)
        named = {self.context.attribute(name).alias for name in attributes_of(settings)}
        return {OWN, ACTIVITY, *[TIME] * is_time_fair, *named} if settings.cuped else set()

    def _block(self, metric: MetricPlan, name: str, members: list[Covariate]) -> Block | None:
        is_allowed = np.array([name in allowed for allowed in self._allowed])
        if not is_allowed.any():
            return None
        covariates = [self._linearised(metric, each) for each in members]
        return Block(covariates, is_allowed[:, None], name == OWN, name not in (OWN, TIME))

    def _linearised(self, metric: MetricPlan, covariate: Covariate) -> Linearised:
        found = self._shared.get(covariate.over)
        if not found:
            under = self.sums[covariate.under] if covariate.under else None
            found = self.buckets(metric).linearised(self.sums[covariate.over], under)
        if covariate.over.endswith("_of_users"):
            self._shared[covariate.over] = found
        return found


def tests_of(config: Config, arms: pd.DataFrame, analysis_windows: pd.DataFrame) -> pd.DataFrame:
    """One row per experiment, with the keys of its `arms`, the control's first."""
    ordered = arms.drop_duplicates(ARM_KEY).sort_values(
        ["is_control", "variant_key"], ascending=[False, True]
    )
    keys = ordered.groupby("experiment_key")["variant_key"].agg(list).rename("variant_keys")
    tests = analysis_windows.merge(keys, on="experiment_key")
    own = [config.experiment(name) for name in tests["experiment"]]
    return tests.assign(
        settings=own,
        metrics=[config.metrics_of(each) for each in own],
        arms=tests["variant_keys"].map(len),
        phases=[len(each.phases) or 1 for each in own],
        is_designed=[bool(each.phases or each.unit) for each in own],
    )


class Layout:
    """Where each experiment's sums go in one long array, in which like shapes are neighbours.

    Only a batch's stretch of that array is ever made, so that memory does not grow with them.
    """

    def __init__(self, tests: pd.DataFrame, buckets: int) -> None:
        """`tests` also has each one's `first_day` and number of `days`."""
        self._tests, self._buckets = tests.sort_values(_SHAPE, ignore_index=True), buckets
        sizes = self._tests[_SHAPE].prod(axis=1).to_numpy(int) * buckets
        self._starts = np.append(0, sizes.cumsum())
        self._sources: list[tuple[Ints, Ints, Ints, dict[str, Floats]]] = []

    def add(self, rows: pd.DataFrame, names: list[str]) -> None:
        """Rows have a `bucket`, and maybe a `day_number`. Those of other arms are passed over."""
        tests, variants = self._tests, rows["variant_key"].to_numpy(int)
        test = pd.Index(tests["experiment_key"]).get_indexer(rows["experiment_key"].to_numpy(int))
        last_key = max(variants.max(initial=0), *map(max, tests["variant_keys"]))
        # The last row of the lookup is for other experiments.
        lookup = np.full((len(tests) + 1, last_key + 1), -1)
        for at, keys in enumerate(tests["variant_keys"]):
            lookup[at, keys] = range(len(keys))
        arm = lookup[test, variants]
        days, arms, phases, first = (tests[n].to_numpy(int)[test] for n in (*_SHAPE, "first_day"))
        day = rows["day_number"].to_numpy(int) - first if "day_number" in rows else 0
        place = (np.clip(day, 0, days - 1) * arms + arm) * phases * self._buckets
        place += self._starts[test] + rows["bucket"].to_numpy(int)
        test = np.where(arm < 0, len(tests), test).astype(np.min_scalar_type(len(tests)))
        first_rows = np.append(0, np.bincount(test, minlength=len(tests)).cumsum())
        columns = {name: rows[name].to_numpy(float) for name in names}
        self._sources.append((np.argsort(test, kind="stable"), first_rows, place, columns))

    def analysed(self, context: TemplateContext, columns_of: MetricColumns) -> list[Columns]:
        """The rows of each batch and metric. NumPy lets several batches run at once."""

        def analyse(tests: pd.DataFrame) -> list[Columns]:
            shape = tuple(int(tests[name].iat[0]) for name in _SHAPE)
            batch = Batch(context, tests, self._sums(tests.index[0], tests.index[-1] + 1, shape))
            return [batch.rows(metric, columns_of(batch, metric)) for metric in batch.metrics]

        batches = []
        for shape, alike in self._tests.groupby(_SHAPE):
            at_once = max(1, _CELLS_AT_ONCE // (np.prod(shape) * self._buckets))
            batches += [alike[first : first + at_once] for first in range(0, len(alike), at_once)]
        # A new thread would not know that NumPy's warnings are off.
        with ThreadPoolExecutor(
            context.threads, initializer=np.seterr, initargs=("ignore",)
        ) as pool:
            return [rows for of_batch in pool.map(analyse, batches) for rows in of_batch]

    def _sums(self, first: int, stop: int, shape: tuple[int, ...]) -> dict[str, Floats]:
        """Each day's are added to those of the days before."""
        start, end, sums = self._starts[first], self._starts[stop], dict[str, Floats]()
        for order, first_rows, places, columns in self._sources:
            rows = order[first_rows[first] : first_rows[stop]]
            place = places[rows] - start
            for name, values in columns.items():
                added = np.bincount(place, values[rows], end - start).astype(float, copy=False)
                added = added.reshape(-1, *shape, self._buckets)
                sums[name] = sums[name] + added if name in sums else added
        for each in sums.values():
            for day in range(1, shape[0]):
                each[:, day] += each[:, day - 1]
        return sums


def as_frame(parts: list[Columns]) -> pd.DataFrame:
    return pd.DataFrame({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})


def adjustments(context: TemplateContext, tests: pd.DataFrame, sums: pd.DataFrame) -> pd.DataFrame:
    """One row per metric and arm: the regression on all of the data, over the finest buckets."""
    columns, parts = ["metric_key", *ARM_KEY, *ADJUSTED_COLUMNS], []
    if len(sums) and len(tests):
        # A small arm fills few buckets, so they are moved together.
        phase = sums["bucket"].to_numpy(int) // context.buckets
        place = sums.groupby([*ARM_KEY, phase], sort=False).cumcount().to_numpy()
        width = int(place.max()) + 1
        layout = Layout(tests.assign(days=1, first_day=0), width)
        layout.add(sums.assign(bucket=phase * width + place), list(context.regression_sums))
        parts = layout.analysed(context, lambda batch, metric: batch.adjusted(metric)[0])
    return as_frame(parts)[columns] if parts else pd.DataFrame(columns=columns)
