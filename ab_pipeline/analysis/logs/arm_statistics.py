"""The SQL models' moments as named, complete tables of arms."""

import numpy as np
import pandas as pd

from ab_pipeline.analysis.frames import floats, joined_notes, moments_of, note_where
from ab_pipeline.analysis.logs.bucket_arrays import adjustments, tests_of
from ab_pipeline.analysis.logs.designs import ARM, ARM_IN_PHASE, with_designs
from ab_pipeline.analysis.logs.metric_counts import METRIC_KEY, empty_values
from ab_pipeline.analysis.logs.populations import ARM_KEY
from ab_pipeline.analysis.logs.refusals import refuse_negative_minus
from ab_pipeline.analysis.outputs import produces
from ab_pipeline.config.project import Config
from ab_pipeline.errors import UserError
from ab_pipeline.metrics.context import TemplateContext
from ab_pipeline.metrics.plans import MetricPlan
from ab_pipeline.metrics.types import PERCENTILES
from ab_pipeline.tables.internal import (
    EVERYONE,
    LOG_STATISTICS,
    MOMENT_COLUMNS,
)

MOST_SEGMENTS = 1000


@produces(LOG_STATISTICS)
def log_statistics(
    config: Config,
    context: TemplateContext,
    analysis_windows: pd.DataFrame,
    log_populations: pd.DataFrame,
    arm_moments: pd.DataFrame,
    caps: pd.DataFrame | None,
    percentile_arms: pd.DataFrame,
    phase_arms: pd.DataFrame,
    metric_counts: pd.DataFrame | None,
    bucket_sums: pd.DataFrame,
) -> pd.DataFrame:
    if metric_counts is not None:
        refuse_negative_minus(metric_counts, context)
    groups = _groups(context, analysis_windows, arm_moments)
    grid = measured_arms(config, context, analysis_windows, log_populations)
    arms = grid.merge(groups, on="experiment_key")
    arms = arms.merge(arm_moments, how="left", on=ARM).merge(percentile_arms, "left", ARM_IN_PHASE)
    caps = arms[["experiment_key", "metric_key"]][:0].assign(cap=0.0) if caps is None else caps
    arms = arms.merge(caps, how="left", on=["experiment_key", "metric_key"])
    arms = arms.fillna({"entered": 0, "units": 0}).sort_values(ARM, ignore_index=True)
    is_overflowing = (arms["units"] > 0) & ~np.isfinite(arms["mean_x"] + arms["mean_y"])
    arms = arms.merge(empty_values(context, metric_counts, arm_moments), "left", METRIC_KEY)
    is_refused = arms["is_refused"].eq(True)
    arms.loc[is_refused, list(MOMENT_COLUMNS)] = np.nan
    arms = _with_values(arms.assign(users=arms["units"]))
    is_percentile = arms["metric_type"].isin(PERCENTILES)
    arms = arms.assign(
        value=arms["value"].mask(is_percentile, arms["percentile"]),
        variance=arms["variance"].mask(is_percentile, arms["outer_variance"] * arms["users"]),
        note=joined_notes(
            arms["note"],
            arms["blank_note"].where(is_refused | (arms["dimension_key"] == EVERYONE)),
            note_where(is_overflowing, "The values are too large to add up."),
            _window_note(arms),
            _column_note(arms, context),
        ),
        **_shape(arms),
    )
    adjusted = adjustments(context, tests_of(config, grid, analysis_windows), bucket_sums)
    keys = ["metric_key", *ARM_KEY, "dimension_key"]
    arms = with_designs(arms, phase_arms)
    return arms.merge(adjusted.assign(dimension_key=EVERYONE), "left", keys)


def measured_arms(
    config: Config,
    context: TemplateContext,
    analysis_windows: pd.DataFrame,
    populations: pd.DataFrame,
) -> pd.DataFrame:
    """Every metric and arm that is owed a row, whether or not it has users."""
    plans = {plan.name: plan for plan in context.metrics}
    rows = [
        (name, p.key, p.name, p.metric.type, p.metric.better, *_traits(p))
        for name in analysis_windows["experiment"]
        for p in map(plans.__getitem__, config.metrics_of(config.experiment(name)))
    ]
    names = ["experiment", "metric_key", "metric", "metric_type", "better"]
    metrics = pd.DataFrame(rows, columns=[*names, "has_window", "skips_users"])
    populations = populations[~populations["is_ignored"]]
    # A variant seen only outside the dates is no arm. One planned and never seen is an empty arm.
    is_arm = (populations["assigned"] > populations["outside_dates"]) | populations["is_control"]
    pairs = zip(populations["experiment"], populations["variant"], strict=True)
    is_arm |= np.array([arm in (config.experiment(name).split or ()) for name, arm in pairs], bool)
    # Where that leaves nothing to compare, the empty arms stay, so that the results say why.
    is_arm |= is_arm.groupby(populations["experiment"]).transform("sum") < 2
    kept = populations.loc[is_arm, [*ARM_KEY, "experiment", "variant", "is_control"]]
    dates = analysis_windows[["experiment", "entries_from", "has_entry_times"]]
    return kept.merge(metrics, on="experiment").merge(dates, on="experiment")


def _traits(plan: MetricPlan) -> tuple[bool, bool]:
    return bool(plan.window.wait), plan.metric.skips_users


def _groups(
    context: TemplateContext, analysis_windows: pd.DataFrame, arm_moments: pd.DataFrame
) -> pd.DataFrame:
    everyone = analysis_windows[["experiment_key"]].assign(dimension_key=EVERYONE, segment="")
    groups = pd.concat([everyone, arm_moments[everyone.columns]]).drop_duplicates()
    names = {key: field.column for key, field in context.segment_fields.items()}
    names |= {key: f"experiment:{name}" for key, name in context.interactions.items()}
    sizes = groups.groupby(["experiment_key", "dimension_key"]).size()
    for (_, key), size in sizes[sizes > MOST_SEGMENTS].items():
        raise UserError(
            f"the column '{names[key]}' has {size:,} values, and the limit is"
            f" {MOST_SEGMENTS:,}. Group them in the source's `query`, or use it as a covariate.",
            key="segments",
        )
    return groups.assign(dimension=groups["dimension_key"].map(lambda key: names.get(key, "")))


def _with_values(arms: pd.DataFrame) -> pd.DataFrame:
    """A metric that skips users is a ratio over all of them, so that CUPED stays fair."""
    moments, (units, everyone) = moments_of(arms), floats(arms, "units", "users")
    skips = arms["skips_users"].to_numpy(bool) & np.isfinite(moments.mean_y)
    users = np.where(skips, np.round(moments.mean_y * units), everyone)
    # Bessel's correction is for the users who count, which makes this their sample variance.
    correction = np.where(skips, users / (users - 1) * (everyone - 1) / everyone, 1)
    variance = moments.unit_variance / units * users * correction
    return arms.assign(
        entered=arms["entered"] - everyone + users,
        users=users,
        value=moments.ratio,
        variance=np.where(users > 1, variance, np.nan),
    )


def _shape(arms: pd.DataFrame) -> dict[str, pd.Series]:
    """How far the users' values are from normal."""
    units = arms["units"].astype(float)
    # Users who are skipped stand in the moments as zeros.
    share = arms["mean_y"].where(arms["skips_users"], 1)
    mean, users = arms["mean_x"] / share, units * share
    spread = (arms["cov_x_x"] * (units - 1) / units - mean**2 * share * (1 - share)) / share
    skewness = (arms["mean_cube"] / share - 3 * mean * spread - mean**3) / spread**1.5
    farthest = np.maximum(arms["max_x"] - mean, mean - arms["min_x"]) ** 2 / (spread * users)
    heaviest = (arms["max_y"] - arms["mean_y"]) ** 2 / (arms["cov_y_y"] * (units - 1))
    return {
        # The raw third moment is only rounding where the spread is tiny beside the mean.
        "skewness": skewness.where(spread > 1e-8 * mean**2),
        "top_user_share": np.fmax(farthest, heaviest),
    }


def _window_note(arms: pd.DataFrame) -> pd.Series:
    has_no_entry = ~arms["has_entry_times"] & (arms["entries_from"] == TemplateContext.beginning)
    return note_where(
        arms["has_window"] & has_no_entry,
        "`after` and `within` count from entry: give the assignments a timestamp, or set `start`.",
    )


def _column_note(arms: pd.DataFrame, context: TemplateContext) -> pd.Series:
    keys = [
        plan.key
        for plan in context.metrics
        if plan.outcomes and not (plan.ranked or plan.window.wait)
    ]
    return note_where(
        arms["metric_key"].isin(keys) & (arms["entered"] > 0) & (arms["units"] == 0),
        "The metric's column has no value for any user of this experiment.",
    )
