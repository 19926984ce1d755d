"""Each arm's statistics up to each day, and the boundaries of the verdict's test on those days.

A day's row depends only on that day and earlier ones, and is the same whether or not it is last.
That is how a verdict stays without being remembered.
"""

import math
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial

import numpy as np
import pandas as pd

from ab_pipeline.analysis.frames import group_numbers
from ab_pipeline.analysis.levels import end_alphas, primary_metric
from ab_pipeline.analysis.logs.arm_statistics import measured_arms
from ab_pipeline.analysis.logs.bucket_arrays import Batch, Layout, as_frame, tests_of
from ab_pipeline.analysis.logs.calendar import Calendar, as_dates
from ab_pipeline.analysis.logs.data_end import NEVER
from ab_pipeline.analysis.logs.designs import with_effective_users
from ab_pipeline.analysis.logs.metric_counts import METRIC_KEY, empty_values
from ab_pipeline.analysis.logs.populations import ARM_KEY, ignored_arms
from ab_pipeline.analysis.outputs import produces
from ab_pipeline.config.experiments import Experiment
from ab_pipeline.config.project import Config
from ab_pipeline.metrics.context import TemplateContext
from ab_pipeline.metrics.plans import MetricPlan
from ab_pipeline.stats.arrays import Floats
from ab_pipeline.stats.sequential import (
    DEFAULT_DAYS,
    boundaries,
    spent_share,
    unfinished_day_margin,
)
from ab_pipeline.tables.internal import DAILY_STATISTICS, DAY_LENGTH, DESIGN_COLUMNS, EVERYONE

_USERS_OF_A_LAUNCH, _LONGEST_LEAD = 20, 3
"""The clock starts with the first user, unless only testers came for days after that."""
_LEAST_SPREAD = 1e-150
"""The squares of less have lost their digits."""
_WEEK, _AT_ONCE = 7, 100_000_000


@produces(DAILY_STATISTICS)
def daily_statistics(
    config: Config,
    context: TemplateContext,
    analysis_windows: pd.DataFrame,
    log_populations: pd.DataFrame,
    entry_days: pd.DataFrame,
    unit_days: pd.DataFrame | None,
    arm_moments: pd.DataFrame,
    metric_counts: pd.DataFrame | None,
    ask: Callable[..., pd.DataFrame],
) -> pd.DataFrame:
    grid = measured_arms(config, context, analysis_windows, log_populations)
    grid = grid.merge(empty_values(context, metric_counts, arm_moments), "left", METRIC_KEY)
    grid = grid[grid["is_refused"].ne(True)]
    entries = entry_days[entry_days["analysed"] > 0].groupby("experiment_key")
    began = entries.agg(day_number=("day_number", "min"), entered=("analysed", "sum"))
    dated = analysis_windows[analysis_windows["is_dated"]].merge(began, on="experiment_key")
    if dated.empty or grid.empty or not context.resampled_metrics:
        return pd.DataFrame()
    ignored = ignored_arms(log_populations).groupby("experiment")["shares_alpha"].sum()
    tests = tests_of(config, grid, dated).assign(
        first_day=lambda t: t["day_number"],
        primary=lambda t: list(map(partial(primary_metric, config), t["experiment"], t["metrics"])),
        days=lambda t: t["last_day"] - t["day_number"] + 1,
        treatments=lambda t: t["arms"] - 1 + t["experiment"].map(ignored).fillna(0),
    )
    parts = [
        rows
        for layout in _layouts(context, tests, unit_days, ask)
        for rows in layout.analysed(context, partial(_arms, config))
    ]
    if not parts:
        return pd.DataFrame()
    arms = grid.merge(as_frame(parts), on=["metric_key", *ARM_KEY])
    # Until the first window closes there is nothing to show.
    arms = arms[arms.groupby(["experiment_key", "day_number"])["users"].transform("sum") > 0]
    is_designed = arms["experiment_key"].isin(tests["experiment_key"][tests["is_designed"]])
    designed = arms[is_designed]
    arms = arms[~is_designed].assign(**dict.fromkeys(DESIGN_COLUMNS, np.nan))
    if len(designed):
        test = group_numbers(designed, ["metric_key", "experiment_key", "day_number"])
        balanced = designed["balanced_users"].to_numpy()
        arms = pd.concat([arms, with_effective_users(designed, test, balanced, balanced * np.nan)])
    return arms.sort_values(["metric_key", *ARM_KEY, "day_number"]).assign(
        day=lambda rows: as_dates(rows["day_number"]),
        dimension_key=EVERYONE,
        dimension="",
        segment="",
    )


def _layouts(
    context: TemplateContext,
    tests: pd.DataFrame,
    unit_days: pd.DataFrame | None,
    ask: Callable[..., pd.DataFrame],
) -> Iterator[Layout]:
    # The rows of some experiments at a time, so that memory does not grow with them.
    cells = tests[["days", "arms", "phases"]].prod(axis=1) * context.daily_buckets
    most_rows = np.minimum(cells, tests["entered"] * tests["days"] / 4)
    for _, some in tests.groupby(most_rows.cumsum() * len(context.regression_sums) // _AT_ONCE):
        layout, keys = Layout(some, context.daily_buckets), some["experiment_key"]
        for source in context.daily_sources:
            rows = ask("daily_increments", source=source, keys=(int(keys.min()), int(keys.max())))
            layout.add(rows, list(source.added))
        if unit_days is not None:
            first_buckets = unit_days["phase"].astype(int) * context.daily_buckets
            layout.add(unit_days.assign(bucket=first_buckets), ["units"])
        yield layout


def _arms(config: Config, batch: Batch, metric: MetricPlan) -> dict[str, Floats]:
    buckets = batch.buckets(metric, _units(batch, metric))
    adjusted, parts = batch.adjusted(metric)
    counted = batch.sums[f"y_{metric.key}" if metric.metric.skips_users else metric.users]
    users = buckets.total(counted)
    return adjusted | {
        "users": users,
        "value": adjusted["bucket_value"],
        "variance": np.where(users > 1, adjusted["bucket_variance"] * users, np.nan),
        "units": buckets.balanced_units,
        "freedom": adjusted["bucket_freedom"],
        "randomised_units": buckets.units,
        "balanced_users": buckets.balanced_users * users / buckets.users,
        **_looks(config, batch, metric, parts, np.isfinite(adjusted["bucket_variance"])),
    }


def _units(batch: Batch, metric: MetricPlan) -> Floats | None:
    """Those that entered long enough ago to count for the metric."""
    if "units" not in batch.sums:
        return None
    entered, users = (batch.sums[name].sum(axis=-1) for name in ("units", metric.users))
    day = np.arange(entered.shape[1]) - metric.window.wait // DAY_LENGTH
    is_designed = batch.column("is_designed")[:, None, None, None]
    return np.where(is_designed, entered[:, np.maximum(day, 0)], users)


def _looks(
    config: Config, batch: Batch, metric: MetricPlan, parts: Floats, is_known: np.ndarray
) -> dict[str, Floats]:
    """For each treatment: where its interval ends, in standard errors."""
    tests, days, arms, _ = parts.shape
    by_arm = parts.swapaxes(1, 2)
    covariance = by_arm @ by_arm.swapaxes(-1, -2)
    covariance = (covariance[:, :1] + covariance[:, 1:]).reshape(-1, days, days)
    spread = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
    is_look = (is_known[..., :1] & is_known[..., 1:]).swapaxes(1, 2).reshape(-1, days)
    is_look &= np.isfinite(spread)
    # A day on which nobody varies, as when all convert, is taken to share nothing with the others.
    spread = np.where(spread > _LEAST_SPREAD, spread, np.inf)
    correlation = covariance / spread[:, None] / spread[..., None]

    clock = _Clock(config, batch, metric)
    spent, margin = (np.repeat(each, arms - 1, axis=0) for each in (clock.spent, clock.margin))
    own = zip(*map(batch.column, ("settings", "primary", "treatments")), strict=True)
    alphas = [end_alphas(s, primary, metric.name, metric.metric.better, n) for s, primary, n in own]
    low_alpha, high_alpha = np.repeat(alphas, arms - 1, axis=0).T
    low = boundaries(correlation, spent, is_look, low_alpha)
    high, differs = low.copy(), low_alpha != high_alpha
    if differs.any():
        high[differs] = boundaries(*(x[differs] for x in (correlation, spent, is_look, high_alpha)))

    def with_control(critical: Floats) -> Floats:
        by_day = (critical + margin).reshape(tests, arms - 1, days).swapaxes(1, 2)
        return np.concatenate([np.full((tests, days, 1), np.nan), by_day], axis=-1)

    return {
        "low_critical": with_control(low),
        "high_critical": with_control(high),
        "look": clock.look[..., None],
        "progress": clock.progress[..., None],
    }


class _Clock:
    """How far each test's plan has come on each day. `end` plays no part, since people set that
    when they like what they see."""

    def __init__(self, config: Config, batch: Batch, metric: MetricPlan) -> None:
        settings: list[Experiment] = list(batch.column("settings"))
        users = batch.buckets(metric).users.sum(axis=-1)
        is_launched = np.maximum.accumulate(users >= _USERS_OF_A_LAUNCH, axis=1)
        lead = np.minimum(((users > 0) & ~is_launched).sum(axis=1, keepdims=True), _LONGEST_LEAD)
        self.look = (is_launched.cumsum(axis=1) + lead) * is_launched
        lengths = [days_with_results(each, metric.window.wait) for each in settings]
        plans_passed = self.look / np.array(lengths)[:, None]

        has_duration = np.array([[bool(each.duration)] for each in settings])
        planned = np.array([[each.planned_users or np.nan] for each in settings])
        share = users / planned
        # With no `duration`, a week of entries may complete the plan, but one day of them may not.
        entry_days = (np.diff(share, prepend=0) > 0.01).cumsum(axis=1)
        if metric.growth == "at_once":  # A user's value is final, so only the users matter.
            entry_days = np.where(planned > 0, np.inf, entry_days)
        by_days = np.where(has_duration, plans_passed, np.maximum(plans_passed, entry_days / _WEEK))
        # With one, users who never come delay it only so long.
        by_users = np.maximum(share, has_duration * plans_passed / 2)
        self.progress = np.fmin(by_days, by_users) * is_launched
        self.spent = spent_share(
            self.progress, np.maximum(plans_passed, self.progress), has_duration | (planned > 0)
        )

        calendar = Calendar.of(config)
        first, last = batch.days.min(), batch.days.max()
        midnights = np.array([calendar.midnight(day + 1) for day in range(first, last + 1)])
        stop = np.minimum(batch.column("events_until"), metric.window.until or NEVER)
        stop = np.maximum(stop, batch.column("complete_until")).astype(np.int64)
        left = np.clip((midnights[batch.days - first] - stop[:, None]) / DAY_LENGTH, 0, 1)
        self.margin = unfinished_day_margin(left, self.look)


def days_with_results(settings: Experiment, wait: int) -> int:
    """The plan's days from the first on which a user's window has closed."""
    waited, day = wait // DAY_LENGTH, timedelta(days=1)
    planned = math.ceil(settings.duration / day) if settings.duration else 0
    planned = planned or max(DEFAULT_DAYS, waited + 2 * _WEEK)
    left = planned + math.ceil(settings.follow_up / day) - waited
    return left if left > 0 else planned
