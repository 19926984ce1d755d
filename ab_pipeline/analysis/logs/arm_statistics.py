"""The SQL models' moments as named, complete tables of arms."""

import numpy as np
import pandas as pd

from ab_pipeline.analysis.frames import floats, joined_notes, moments_of, note_where
from ab_pipeline.analysis.logs.calendar import as_dates
from ab_pipeline.analysis.logs.percentiles import ARM
from ab_pipeline.analysis.logs.populations import ARM_KEY
from ab_pipeline.analysis.outputs import produces
from ab_pipeline.config.project import Config
from ab_pipeline.errors import UserError
from ab_pipeline.metrics.context import TemplateContext
from ab_pipeline.tables.internal import DAILY_STATISTICS, EVERYONE, LOG_STATISTICS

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
) -> pd.DataFrame:
    groups = _groups(context, analysis_windows, arm_moments)
    cells = _grid(config, context, analysis_windows, log_populations).merge(
        groups, on="experiment_key"
    )
    cells = cells.merge(arm_moments, how="left", on=ARM).merge(percentile_arms, how="left", on=ARM)
    caps = cells[["experiment_key", "metric_key"]][:0].assign(cap=0.0) if caps is None else caps
    cells = cells.merge(caps, how="left", on=["experiment_key", "metric_key"])
    cells = cells.fillna({"entered": 0, "units": 0}).sort_values(ARM, ignore_index=True)
    cells = _with_values(cells.assign(users=cells["units"]))
    is_percentile = cells["metric_type"] == "percentile"
    return cells.assign(
        value=cells["value"].mask(is_percentile, cells["percentile"]),
        variance=cells["variance"].mask(is_percentile, cells["outer_variance"] * cells["users"]),
        note=joined_notes(cells["note"], _window_note(cells), _column_note(cells, context)),
        **_shape(cells),
    )


@produces(DAILY_STATISTICS)
def daily_statistics(
    config: Config,
    context: TemplateContext,
    analysis_windows: pd.DataFrame,
    log_populations: pd.DataFrame,
    daily_moments: pd.DataFrame | None,
) -> pd.DataFrame:
    if daily_moments is None:
        return pd.DataFrame()
    grid = _grid(config, context, analysis_windows, log_populations)
    grid = grid[grid["metric_key"].isin([metric.key for metric in context.daily_metrics])]
    days = daily_moments[["experiment_key", "day_number"]].drop_duplicates()
    keys = ["metric_key", *ARM_KEY, "day_number"]
    cells = grid.merge(days, on="experiment_key").query("day_number < last_day")
    cells = cells.merge(daily_moments, how="left", on=keys).sort_values(keys, ignore_index=True)
    cells = cells.fillna({"users": 0, "units": 0})
    unknown = dict.fromkeys(["skewness", "top_user_share", "cap", "share_p_value", "note"], np.nan)
    return _with_values(cells).assign(
        day=as_dates(cells["day_number"]),
        dimension_key=EVERYONE,
        dimension="",
        segment="",
        entered=cells["users"],
        **unknown,
    )


def _grid(
    config: Config,
    context: TemplateContext,
    analysis_windows: pd.DataFrame,
    populations: pd.DataFrame,
) -> pd.DataFrame:
    """Every metric and arm that is owed a row, whether or not it has users."""
    plans = {plan.name: plan for plan in context.metrics}
    metrics = pd.DataFrame(
        [
            (name, p.key, p.name, p.metric.type, p.metric.better, bool(p.after or p.within))
            for name in analysis_windows["experiment"]
            for p in map(plans.__getitem__, config.metrics_of(config.experiment(name)))
        ],
        columns=["experiment", "metric_key", "metric", "metric_type", "better", "has_window"],
    )
    # A variant seen only outside the dates is no arm. One planned and never seen is an empty arm.
    is_arm = (populations["assigned"] > populations["outside_dates"]) | populations["is_control"]
    pairs = zip(populations["experiment"], populations["variant"], strict=True)
    is_arm |= np.array([arm in (config.experiment(name).split or ()) for name, arm in pairs], bool)
    # Where that leaves nothing to compare, the empty arms stay, so that the results say why.
    is_arm |= is_arm.groupby(populations["experiment"]).transform("sum") < 2
    arms = populations.loc[is_arm, [*ARM_KEY, "experiment", "variant", "is_control"]]
    dates = analysis_windows[["experiment", "entries_from", "has_entry_times", "last_day"]]
    return arms.merge(metrics, on="experiment").merge(dates, on="experiment")


def _groups(
    context: TemplateContext, analysis_windows: pd.DataFrame, arm_moments: pd.DataFrame
) -> pd.DataFrame:
    everyone = analysis_windows[["experiment_key"]].assign(dimension_key=EVERYONE, segment="")
    groups = pd.concat([everyone, arm_moments[everyone.columns]]).drop_duplicates()
    names = {key: field.column for key, field in context.segment_fields.items()}
    sizes = groups.groupby(["experiment_key", "dimension_key"]).size()
    for (_, key), size in sizes[sizes > MOST_SEGMENTS].items():
        raise UserError(
            f"the column '{names[key]}' has {size:,} values, and the limit is"
            f" {MOST_SEGMENTS:,}. Group them in the source's `query`, or use it as a covariate.",
            key="segments",
        )
    return groups.assign(dimension=groups["dimension_key"].map(lambda key: names.get(key, "")))


def _with_values(cells: pd.DataFrame) -> pd.DataFrame:
    moments = moments_of(cells)
    variance = moments.unit_variance / moments.n * floats(cells, "users")[0]
    return cells.assign(
        value=moments.ratio, variance=np.where(cells["users"] > 1, variance, np.nan)
    )


def _shape(cells: pd.DataFrame) -> dict[str, pd.Series]:
    """How far the users' values are from normal."""
    mean, users = cells["mean_x"], cells["units"].astype(float)
    spread = cells["cov_x_x"] * (users - 1) / users
    skewness = (cells["mean_cube"] - 3 * mean * spread - mean**3) / spread**1.5
    farthest = np.maximum(cells["max_x"] - mean, mean - cells["min_x"]) ** 2 / (spread * users)
    heaviest = (cells["max_y"] - cells["mean_y"]) ** 2 / (cells["cov_y_y"] * (users - 1))
    return {
        # The raw third moment is only rounding where the spread is tiny beside the mean.
        "skewness": skewness.where(spread > 1e-8 * mean**2),
        "top_user_share": np.fmax(farthest, heaviest),
    }


def _window_note(cells: pd.DataFrame) -> pd.Series:
    has_no_entry = ~cells["has_entry_times"] & (cells["entries_from"] == TemplateContext.beginning)
    return note_where(
        cells["has_window"] & has_no_entry,
        "`after` and `within` count from entry: give the assignments a timestamp, or set `start`.",
    )


def _column_note(cells: pd.DataFrame, context: TemplateContext) -> pd.Series:
    keys = [plan.key for plan in context.metrics if plan.added_columns and not plan.within]
    return note_where(
        cells["metric_key"].isin(keys) & (cells["entered"] > 0) & (cells["units"] == 0),
        "The metric's column has no value for any user of this experiment.",
    )
