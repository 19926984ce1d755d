"""Each method's estimate of each difference, before a level is chosen."""

from collections.abc import Sequence
from dataclasses import asdict, fields

import numpy as np
import pandas as pd

from ab_pipeline.analysis.arms import uses_cuped
from ab_pipeline.analysis.comparisons import with_controls
from ab_pipeline.analysis.frames import (
    floats,
    joined_notes,
    note_where,
    over_units,
    whole,
    with_pre_period,
)
from ab_pipeline.analysis.outputs import produces
from ab_pipeline.config.project import Config
from ab_pipeline.metrics.types import PERCENTILES, RATES
from ab_pipeline.stats.arrays import Bools, Floats
from ab_pipeline.stats.cuped import cuped
from ab_pipeline.stats.estimates import Estimate, skewness_of_difference
from ab_pipeline.stats.sparse_counts import Counts
from ab_pipeline.tables.internal import ESTIMATES, EVERYONE

GROUP = ["experiment", "metric", "dimension_key", "segment"]
_NAMES = [*GROUP, "variant", "dimension", "metric_type", "better"]
_SKEW_THAT_MISLEADS = 0.1


@produces(ESTIMATES)
def estimates(
    config: Config,
    log_statistics: pd.DataFrame,
    summary_statistics: pd.DataFrame,
    bootstrap_variances: pd.DataFrame,
) -> pd.DataFrame:
    resampled = bootstrap_variances.assign(dimension_key=EVERYONE)
    logged = log_statistics.merge(resampled, how="left").assign(
        is_resampled=log_statistics["dimension_key"] == EVERYONE
    )
    statistics = pd.concat(
        [logged, summary_statistics.assign(is_resampled=False)], ignore_index=True
    )
    pairs = Pairs(config, statistics, GROUP)
    is_percentile = pairs.variants["metric_type"].isin(PERCENTILES).to_numpy()
    is_resampled = pairs.variants["is_resampled"].to_numpy(bool)
    bootstrap = pairs.independent(*(floats(arm, "bootstrap_variance")[0] for arm in pairs.arms))
    skew = pairs.skew_note()
    return pd.concat(
        [
            pairs.rows("delta", pairs.plain, skew)[~is_percentile],
            pairs.rows("proportion_z", pairs.plain).assign(
                share_p_value=pairs.variants["share_p_value"]
            )[is_percentile],
            pairs.rows("bootstrap", bootstrap, skew)[is_resampled],
            pairs.rows("cuped", pairs.adjusted, skew)[pairs.has_pre_period],
            pairs.sequential(_either(is_percentile & is_resampled, bootstrap, pairs.best)),
        ]
    ).sort_index(kind="stable")


def estimate_of(rows: pd.DataFrame) -> Estimate:
    return Estimate(*floats(rows, *(field.name for field in fields(Estimate))))


def counts_of(estimate: Estimate, control_users: Floats, variant_users: Floats) -> Counts:
    """Its rates, as whole counts among so many users."""
    n0, n1 = np.ceil(control_users), np.ceil(variant_users)
    return Counts(
        np.round(estimate.control_value * n0), n0, np.round(estimate.variant_value * n1), n1
    )


class Pairs:
    """The treatments of some groups of users beside their controls."""

    def __init__(self, config: Config, statistics: pd.DataFrame, by: Sequence[str]) -> None:
        statistics = statistics.assign(
            all_users=statistics.groupby(list(by))["users"].transform("sum")
        )
        self.arms = self.controls, self.variants = with_controls(statistics, by)
        self.names = self.variants[list(dict.fromkeys([*by, *_NAMES, "all_users"]))]
        self.users = (floats(self.controls, "users")[0], floats(self.variants, "users")[0])
        self.plain = self.independent(*((a["variance"] / a["users"]).to_numpy() for a in self.arms))
        self.adjusted = over_units(cuped(*map(with_pre_period, self.arms)), *self.arms)
        is_conversion = self.variants["metric_type"].isin(RATES).to_numpy()
        is_known = np.isfinite(self.plain.variance)
        counts = counts_of(self.plain, *self._users_or("balanced_users"))
        self.is_sparse = is_conversion & is_known & counts.is_sparse
        self.has_pre_period = (
            is_known
            & np.isfinite(self.adjusted.variance)
            & uses_cuped(config, self.variants).to_numpy()
        )
        self._is_helped = self.has_pre_period & (self.adjusted.variance > 0) & ~self.is_sparse
        self.best = _either(self._is_helped, self.adjusted, self.plain)
        self._note = self._arm_notes()

    def independent(self, control_variance: Floats, variant_variance: Floats) -> Estimate:
        values = (floats(self.controls, "value")[0], floats(self.variants, "value")[0])
        units = self._users_or("randomised_units")
        known = np.where((np.minimum(*units) > 1) & np.isfinite(sum(values)), 1, np.nan)
        variances = (control_variance * known, variant_variance * known)
        return over_units(Estimate.of_independent_arms(self.users, values, variances), *self.arms)

    def _users_or(self, column: str) -> list[Floats]:
        return [arm[column].fillna(arm["users"]).to_numpy(float) for arm in self.arms]

    def rows(self, method: str, estimate: Estimate, *notes: pd.Series) -> pd.DataFrame:
        effective = self._users_or("effective_users")
        return self.names.assign(
            control_effective_users=effective[0],
            variant_effective_users=effective[1],
            is_designed=self.variants["freedom"].notna(),
            method=method,
            control=self.controls["variant"],
            is_sparse=self.is_sparse,
            is_adjusted=method == "cuped",
            share_p_value=np.nan,
            note=joined_notes(self._note, *notes),
            **asdict(estimate),
        )

    def sequential(self, estimate: Estimate) -> pd.DataFrame:
        rows = self.rows("sequential", estimate.cautious())
        return rows.assign(is_adjusted=self._is_helped, **self._numerators())

    def _numerators(self) -> dict[str, Floats]:
        """The numerator for each user, where a denominator could move the value by itself."""
        units, means, spreads, below = zip(
            *(floats(arm, "units", "mean_x", "cov_x_x", "mean_y") for arm in self.arms), strict=True
        )
        variances = (spreads[0] / units[0], spreads[1] / units[1])
        numerator = Estimate.of_independent_arms(units, means, variances)
        numerator = over_units(numerator, *self.arms).cautious()
        return {
            "control_numerator": numerator.control_value,
            "variant_numerator": numerator.variant_value,
            "numerator_p_value": np.where(below[0] != below[1], numerator.p_value(), np.nan),
        }

    def skew_note(self) -> pd.Series:
        skewness = np.fmax(*(np.abs(floats(arm, "skewness")[0]) for arm in self.arms))
        is_skewed = (
            np.abs(skewness_of_difference(skewness, *self._users_or("balanced_users")))
            > _SKEW_THAT_MISLEADS
        )
        return note_where(
            is_skewed & ~self.is_sparse,
            "With skewed values and unequal arms this p-value can be too small;"
            " the sequential row and the verdict allow for that.",
        )

    def _arm_notes(self) -> pd.Series:
        controls, variants = self.arms
        fewest = np.minimum(*self.users)
        is_open = sum(arm["entered"] - arm["users"] for arm in self.arms)
        own = variants["note"].fillna(controls["note"])
        is_undefined = (fewest > 0) & ~np.isfinite(self.plain.difference)
        has_no_events = (controls["mean_y"] == 0) | (variants["mean_y"] == 0)
        is_undefined &= has_no_events | variants["metric_type"].isin(PERCENTILES)
        is_overflowing = np.fmax(*(arm["value"].abs() for arm in self.arms)) > 1e100
        return joined_notes(
            own,
            note_where(
                (is_open > 0) & (own.isna() | (fewest > 0)),
                "Users left out because their window is still open: " + whole(is_open) + ".",
            ),
            note_where(fewest == 0, "An arm has no users who count."),
            note_where(fewest == 1, "An arm has only one user, so there is no variance."),
            note_where(
                is_overflowing & ~np.isfinite(self.plain.variance),
                "The values are too large to take a variance of.",
            ),
            note_where(is_undefined, "An arm has no events to divide by or to rank."),
        )


def _either(condition: Bools, one: Estimate, other: Estimate) -> Estimate:
    names = [field.name for field in fields(Estimate)]
    return Estimate(*(np.where(condition, getattr(one, n), getattr(other, n)) for n in names))
