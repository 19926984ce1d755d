"""Each arm's value in each week since its users' entry, and whether the lift changes with them.

A cohort is the users who have had the same number of full weeks, so all its weeks hold the same
people.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ab_pipeline.analysis.frames import floats, group_numbers, moments_of, note_where, with_controls
from ab_pipeline.analysis.logs.calendar import Calendar
from ab_pipeline.analysis.logs.column_groups import primary_keys
from ab_pipeline.analysis.logs.populations import ARM_KEY
from ab_pipeline.analysis.outputs import produces
from ab_pipeline.config.project import Config
from ab_pipeline.metrics.context import TemplateContext
from ab_pipeline.metrics.plans import MetricPlan
from ab_pipeline.stats.novelty import BucketArms, Cohorts
from ab_pipeline.tables.exposure import EXPOSURE_WINDOWS, LIFT_TRENDS, WEEKLY_STATISTICS
from ab_pipeline.tables.internal import EVERYONE

MOST_UNSAMPLED = 100_000
SMALLEST_SAMPLE = 25_000
_CLEAR_EFFECT = 3
"""In standard errors."""


@produces(EXPOSURE_WINDOWS)
def exposure_windows(
    config: Config,
    context: TemplateContext,
    analysis_windows: pd.DataFrame,
    entry_phases: pd.DataFrame,
    arm_moments: pd.DataFrame,
) -> pd.DataFrame:
    is_designed = arm_moments["experiment_key"].isin(entry_phases["experiment_key"])
    plain = arm_moments[(arm_moments["dimension_key"] == EVERYONE) & ~is_designed]
    keys = ["experiment_key", "metric_key"]
    is_large = plain.groupby(keys)["entered"].transform("sum") > MOST_UNSAMPLED
    shares = {key: _sampled_share(arms) for key, arms in plain[is_large].groupby(keys)}
    weekly, step = {plan.name for plan in context.weekly_metrics}, context.weekly_buckets
    primaries, rows = primary_keys(config, context, analysis_windows["experiment"]), []
    for window, primary in zip(analysis_windows.itertuples(), primaries, strict=True):
        measured = config.metrics_of(config.experiment(window.experiment))
        if window.last_day - window.first_day < 6 or weekly.isdisjoint(measured):
            continue
        stops = window.events_until, context.metrics[primary].window.until
        last_day = _last_day(config, window.last_day, *stops)
        buckets = shares.get((window.experiment_key, primary), 1) * context.buckets
        rows.append((window.experiment_key, last_day, step * np.ceil(buckets / step)))
    return pd.DataFrame(rows, columns=EXPOSURE_WINDOWS.column_names)


def _last_day(config: Config, last_day: int, *stops: int) -> int:
    """Or an earlier one, where data stop before its end. A stop of 0 is none."""
    calendar = Calendar.of(config)
    until = min(filter(None, (calendar.midnight(last_day + 1), *stops)))
    return calendar.day_of(until - 1)


def _sampled_share(arms: pd.DataFrame) -> float:
    """All users where there is an effect to doubt. Else enough to know the lift to within 1%."""
    moments = moments_of(arms)
    error = np.sqrt(np.sort(moments.unit_variance / moments.n)[-2:].sum())
    if not np.ptp(moments.ratio) < _CLEAR_EFFECT * error:
        return 1.0
    needed = (2 * error / np.abs(moments.ratio).min() / 0.01) ** 2
    return min(1.0, max(needed, SMALLEST_SAMPLE / arms["entered"].sum()))


@produces(WEEKLY_STATISTICS, LIFT_TRENDS)
def weekly_statistics(
    config: Config,
    context: TemplateContext,
    analysis_windows: pd.DataFrame,
    exposure_windows: pd.DataFrame,
    arms: pd.DataFrame,
    log_statistics: pd.DataFrame,
    weekly_sums: pd.DataFrame | None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    if weekly_sums is None or weekly_sums.empty:
        return pd.DataFrame(), pd.DataFrame()
    # A metric that has no result over the whole experiment has none in a week.
    whole = log_statistics[log_statistics["dimension_key"] == EVERYONE].dropna(subset="value")
    whole = whole.merge(arms[["experiment", "variant", *ARM_KEY]]).merge(exposure_windows)
    names = analysis_windows["experiment"]
    primaries = dict(zip(names, primary_keys(config, context, names), strict=True))
    weeks: list[pd.DataFrame] = []
    trends = [LIFT_TRENDS.empty()]
    for plans, sums in _counted(config, context, exposure_windows, weekly_sums):
        weeks += _weekly_values(plans, sums)
        for plan in (plan for plan in plans if plan.key in primaries.values()):
            decided = whole[whole["experiment"].map(primaries) == plan.key]
            trends.append(_trends(plan, decided[decided["metric"] == plan.name], sums))
    statistics = _as_arms(pd.concat(weeks), whole, context) if weeks else pd.DataFrame()
    return statistics, pd.concat(trends)


def _counted(
    config: Config, context: TemplateContext, windows: pd.DataFrame, sums: pd.DataFrame
) -> Iterator[tuple[list[MetricPlan], pd.DataFrame]]:
    """Metrics, with the rows of the weeks that lie in their window and before their data stop."""
    days = windows.set_index("experiment_key")["last_day"]
    for window in dict.fromkeys(plan.window for plan in context.weekly_metrics):
        plans = [plan for plan in context.weekly_metrics if plan.window == window]
        lost_days = days - _last_day(config, int(days.max()), window.until)
        lost_weeks = np.ceil(lost_days.clip(lower=0) / 7)
        has_data = sums["week"] <= sums["cohort"] - sums["experiment_key"].map(lost_weeks)
        if len(rows := sums[has_data & sums["week"].isin(plans[0].weeks)]):
            yield plans, rows


def _weekly_values(plans: list[MetricPlan], sums: pd.DataFrame) -> Iterator[pd.DataFrame]:
    keys = [*ARM_KEY, "week"]
    sums = sums.groupby([*keys, "phase", "weekly_bucket"], as_index=False, sort=False).sum()
    buckets = bucket_arms(sums, ["experiment_key", "week"])
    arms = sums[keys].drop_duplicates().assign(units=buckets.total(np.ones(len(sums))))
    for plan in plans:
        x, y = _sides(plan, sums)
        value, variance, freedom = buckets.ratio(x, y)
        users = buckets.total(y if plan.metric.skips_users else buckets.users)
        yield arms.assign(
            metric=plan.name,
            users=users,
            value=value,
            variance=variance * users,
            freedom=freedom,
            mean_y=buckets.total(buckets.weight * y),
        )


def bucket_arms(sums: pd.DataFrame, by: list[str]) -> BucketArms:
    """`sums` has a row per bucket. The arms that share `by` are compared."""
    return BucketArms.weighted(
        floats(sums, "users")[0],
        stratum=group_numbers(sums, [*by, "variant_key", "phase"]),
        phase=group_numbers(sums, [*by, "phase"]),
        arm=group_numbers(sums, [*by, "variant_key"]),
        test=group_numbers(sums, by),
    )


def _sides(plan: MetricPlan, sums: pd.DataFrame) -> list[np.ndarray]:
    return floats(sums, *[*plan.growing, "users"][:2])


def _as_arms(weeks: pd.DataFrame, whole: pd.DataFrame, context: TemplateContext) -> pd.DataFrame:
    names = ["experiment", "variant", "is_control", "metric_type", "better", "buckets"]
    names += ["dimension_key", "dimension", "segment", "design_effect"]
    rows = whole[[*ARM_KEY, "metric", *names]].merge(weeks)
    # The exact test for few conversions counts users as if they were independent.
    independent = rows["users"] / rows.pop("design_effect").fillna(1)
    shares = (rows["buckets"] / context.buckets).map("{:.0%}".format).astype("str")
    return rows.reindex(columns=WEEKLY_STATISTICS.column_names).assign(
        entered=rows["users"],
        randomised_units=rows["units"],
        balanced_users=rows["users"],
        effective_users=independent,
        note=note_where(
            rows["buckets"] < context.buckets, "From a sample of " + shares + " of the users."
        ).replace("", np.nan),
    )


def _trends(plan: MetricPlan, arms: pd.DataFrame, sums: pd.DataFrame) -> pd.DataFrame:
    """`arms` are those of the experiments that the metric decides."""
    controls, treatments = with_controls(arms)
    sides = [
        side[ARM_KEY].assign(pair=side.index, is_treated=side is treatments)
        for side in (controls, treatments)
    ]
    columns = [*ARM_KEY, "phase", "weekly_bucket", "cohort", "week", "users", *plan.growing]
    rows = pd.concat(sides).merge(sums.loc[sums["cohort"] > 1, columns])
    if rows.empty:
        return pd.DataFrame()
    (x, y), (users, week) = _sides(plan, rows), floats(rows, "users", "week")
    cohorts = Cohorts(
        *(x, y, users, week),
        is_treated=rows["is_treated"].to_numpy(bool),
        cell=group_numbers(rows, ["pair", "phase", "cohort", "week"]),
        cohort=group_numbers(rows, ["pair", "phase", "cohort"]),
        bucket=group_numbers(rows, ["pair", "is_treated", "weekly_bucket"]),
        comparison=group_numbers(rows, ["pair"]),
    )
    statistic, p_value = cohorts.trend(plan.metric.is_rate)
    tested = treatments.loc[rows["pair"].unique(), ["experiment", "variant"]]
    return tested.assign(statistic=statistic, p_value=p_value).dropna()
