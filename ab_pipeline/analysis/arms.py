"""The statistics of each arm that later analyses start from."""

import numpy as np
import pandas as pd

from ab_pipeline.analysis.frames import floats, setting_of, with_pre_period
from ab_pipeline.analysis.outputs import produces
from ab_pipeline.config.project import Config
from ab_pipeline.metrics.types import PERCENTILES, RATES
from ab_pipeline.tables.experiments import ARM_STATISTICS, DAILY_ARMS
from ab_pipeline.tables.internal import EVERYONE

_PUBLIC_NAMES = {
    "numerator_mean": "mean_x",
    "denominator_mean": "mean_y",
    "numerator_variance": "cov_x_x",
    "denominator_variance": "cov_y_y",
    "covariance": "cov_x_y",
}


@produces(ARM_STATISTICS)
def arm_statistics(
    config: Config, log_statistics: pd.DataFrame, summary_statistics: pd.DataFrame
) -> pd.DataFrame:
    statistics = unsegmented(log_statistics, summary_statistics)
    has_moments = ~statistics["metric_type"].isin(PERCENTILES)
    own = with_pre_period(statistics).least_variance() * floats(statistics, "users")[0]
    further = statistics["variance"] * statistics["variance_left"]
    adjusted = np.fmin(further.where(statistics["has_covariates"].fillna(False)), own)
    # Published moments are per user, whatever they were taken over.
    per_user = (statistics["users"] / statistics["units"]).where(statistics["freedom"].notna(), 1)
    moments = {
        public: statistics[own].where(has_moments) * (per_user if own.startswith("cov") else 1)
        for public, own in _PUBLIC_NAMES.items()
    }
    pairs = zip(statistics["experiment"], statistics["metric"], strict=True)
    return statistics.assign(
        units=statistics["randomised_units"],
        conversions=conversions_of(statistics),
        guardrail_tolerance=[config.experiment(name).guardrails.get(m) for name, m in pairs],
        cuped_variance=adjusted.where(uses_cuped(config, statistics)),
        **moments,
    )


@produces(DAILY_ARMS)
def daily_arms(
    experiments: pd.DataFrame, daily_statistics: pd.DataFrame, arm_statistics: pd.DataFrame
) -> pd.DataFrame:
    """The last day has the users' own variance, not the buckets'."""
    days = daily_statistics.assign(
        conversions=conversions_of(daily_statistics), units=daily_statistics["randomised_units"]
    )
    earlier = days[days["day"] < setting_of(days, experiments, "last_day")]
    last = arm_statistics[~arm_statistics["metric_type"].isin(PERCENTILES)]
    last = last.assign(day=setting_of(last, experiments, "last_day")).dropna(subset="day")
    return pd.concat([earlier, last]).sort_values(["experiment", "metric", "variant", "day"])


def unsegmented(log_statistics: pd.DataFrame, summary_statistics: pd.DataFrame) -> pd.DataFrame:
    """One row per experiment, metric and arm."""
    logged = log_statistics[log_statistics["dimension_key"] == EVERYONE]
    return pd.concat([logged, summary_statistics], ignore_index=True)


def conversions_of(statistics: pd.DataFrame) -> pd.Series:
    count = (statistics["value"] * statistics["users"]).round().fillna(0)
    return count.where(statistics["metric_type"].isin(RATES))


def with_effective_counts(arms: pd.DataFrame) -> pd.DataFrame:
    """Published arms as if their users were independent, for the models that count users."""
    if "effective_users" not in arms or not (is_designed := arms["effective_users"].notna()).any():
        return arms
    users, scale = arms["effective_users"], arms["effective_variance"] / arms["variance"]
    effective = {
        "users": users,
        "conversions": (arms["value"] * users).where(arms["conversions"].notna()),
        "variance": arms["effective_variance"],
    } | {
        name: arms[name] * scale.fillna(1)
        for name, own in _PUBLIC_NAMES.items()
        if name in arms and own.startswith("cov")
    }
    return arms.assign(
        **{
            name: new.where(is_designed, arms[name].astype(float))
            for name, new in effective.items()
        }
    )


def uses_cuped(config: Config, rows: pd.DataFrame) -> pd.Series:
    names = rows["experiment"]
    return names.isin([name for name in names.unique() if config.experiment(name).cuped])
