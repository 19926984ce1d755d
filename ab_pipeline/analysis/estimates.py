"""Each method's estimate of each difference, before a level is chosen."""

from collections.abc import Sequence
from dataclasses import fields, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ab_pipeline.analysis.arms import uses_cuped
from ab_pipeline.analysis.frames import (
    COMPARISON,
    floats,
    joined_notes,
    note_where,
    over_units,
    setting_of,
    with_commas,
    with_controls,
    with_pre_period,
)
from ab_pipeline.analysis.levels import with_shared_alpha
from ab_pipeline.analysis.outputs import produces
from ab_pipeline.config.project import Config
from ab_pipeline.metrics.types import PERCENTILES, RATES
from ab_pipeline.stats.arrays import Bools, Floats
from ab_pipeline.stats.cuped import cuped
from ab_pipeline.stats.estimates import BothArms, Estimate
from ab_pipeline.stats.moments import is_rounding
from ab_pipeline.stats.sparse_counts import Counts
from ab_pipeline.tables.internal import DAILY_ESTIMATES, ESTIMATES, EVERYONE, LOOK_COLUMNS

GROUP = ["experiment", "metric", "dimension_key", "segment"]
_NAMES = [*GROUP, "variant", "dimension", "metric_type", "better"]
_FEW_USERS, _FEW_EVENTS = 30, 100


@produces(DAILY_ESTIMATES)
def daily_estimates(
    config: Config, experiments: pd.DataFrame, daily_statistics: pd.DataFrame
) -> pd.DataFrame:
    pairs = Pairs(daily_statistics, [*GROUP, "day"])
    alike, cubes = pairs.both("alike_variance"), pairs.both("alike_cube")
    # A few users often all have 0, which says little of their variance.
    variances = [
        np.maximum(own, pooled * np.minimum(1, _FEW_USERS / units))
        for own, pooled, units in zip(
            pairs.both("adjusted_variance"), alike, pairs.both("units"), strict=True
        )
    ]
    adjusted = replace(
        pairs.regressed((variances[0], variances[1])),
        pooled_variance=sum(alike),
        skewness=(cubes[1] - cubes[0]) / sum(alike) ** 1.5,
    )
    is_usable = pairs.is_usable(adjusted) & (pairs.plain.variance > 0)
    freedom = pairs.both("bucket_freedom")
    best = _either(is_usable, adjusted, pairs.plain)
    best = replace(best, control_freedom=freedom[0], variant_freedom=freedom[1])
    is_adjusted = is_usable & (pairs.variants["adjustment"] != 0).to_numpy()
    rows = pairs.sequential(best, is_adjusted)
    return with_shared_alpha(config, experiments, rows.assign(**pairs.variants[LOOK_COLUMNS]))


@produces(ESTIMATES)
def estimates(
    config: Config,
    experiments: pd.DataFrame,
    log_statistics: pd.DataFrame,
    summary_statistics: pd.DataFrame,
    bootstrap_variances: pd.DataFrame,
    daily_estimates: pd.DataFrame,
) -> pd.DataFrame:
    resampled = bootstrap_variances.assign(dimension_key=EVERYONE)
    logged = log_statistics.merge(resampled, how="left").assign(
        is_resampled=log_statistics["dimension_key"] == EVERYONE
    )
    statistics = pd.concat(
        [logged, summary_statistics.assign(is_resampled=False)], ignore_index=True
    )
    pairs = FinalPairs(statistics, GROUP)
    is_percentile = pairs.variants["metric_type"].isin(PERCENTILES).to_numpy()
    is_resampled = pairs.variants["is_resampled"].to_numpy(bool)
    bootstrap = pairs.corrected(pairs.independent(*pairs.both("bootstrap_variance")))
    plain, adjusted = pairs.corrected(pairs.plain), pairs.cuped()
    has_cuped = np.isfinite(adjusted.variance + plain.variance)
    has_cuped &= uses_cuped(config, pairs.variants).to_numpy()
    is_adjusted = has_cuped & pairs.is_usable(adjusted)
    best = _either(is_percentile & is_resampled, bootstrap, _either(is_adjusted, adjusted, plain))
    watched = pairs.sequential(pairs.for_verdict(best), is_adjusted).assign(**pairs.numerators())
    return pd.concat(
        [
            pairs.rows("delta", plain)[~is_percentile],
            pairs.rows("proportion_z", plain).assign(share_p_value=pairs.variants["share_p_value"])[
                is_percentile
            ],
            pairs.rows("bootstrap", bootstrap)[is_resampled],
            pairs.rows("cuped", adjusted)[has_cuped],
            _with_latest_looks(config, experiments, watched, daily_estimates),
        ]
    ).sort_index(kind="stable")


def delta_estimates(statistics: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    pairs = FinalPairs(statistics, by)
    return pairs.rows("delta", pairs.corrected(pairs.plain))


def _with_latest_looks(
    config: Config, experiments: pd.DataFrame, rows: pd.DataFrame, days: pd.DataFrame
) -> pd.DataFrame:
    """The sequential rows of whole experiments with dates become the latest look of their test."""
    is_dated = setting_of(rows, experiments, "last_day").notna()
    is_whole = is_dated & (rows["dimension_key"] <= EVERYONE)
    whole = with_shared_alpha(config, experiments, rows[is_whole])
    keys = pd.MultiIndex.from_frame(whole[COMPARISON])
    latest = days.drop_duplicates(COMPARISON, keep="last").set_index(COMPARISON)
    is_daily = keys.isin(latest.index) & (whole["dimension_key"] == EVERYONE)
    own = [*COMPARISON, "note", "control_numerator", "variant_numerator", "numerator_p_value"]
    daily = whole.loc[is_daily, own].join(latest.drop(columns=own[3:]), COMPARISON)
    # With users kept in their first variant there are no days, so the lowest boundary stands in.
    lowest = days.groupby(COMPARISON)[["low_critical", "high_critical"]].min()
    others = whole[~is_daily].drop(columns=lowest.columns).join(lowest, COMPARISON)
    return pd.concat([rows[~is_whole], daily, others])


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

    def __init__(self, statistics: pd.DataFrame, by: Sequence[str]) -> None:
        statistics = statistics.assign(
            all_users=statistics.groupby(list(by))["users"].transform("sum")
        )
        self.arms = self.controls, self.variants = with_controls(statistics, by)
        self.names = self.variants[list(dict.fromkeys([*by, *_NAMES, "all_users"]))]
        self.users = self.both("users")
        self.plain = self.independent(*((a["variance"] / a["users"]).to_numpy() for a in self.arms))
        self.is_rate = self.variants["metric_type"].isin(RATES).to_numpy()
        counts = counts_of(self.plain, *self._users_or("balanced_users"))
        self.is_sparse = self.is_rate & np.isfinite(self.plain.variance) & counts.is_sparse

    def both(self, column: str) -> BothArms:
        return floats(self.controls, column)[0], floats(self.variants, column)[0]

    def independent(self, control_variance: Floats, variant_variance: Floats) -> Estimate:
        values, units = self.both("value"), self._users_or("randomised_units")
        known = np.where((np.minimum(*units) > 1) & np.isfinite(sum(values)), 1, np.nan)
        variances = (control_variance * known, variant_variance * known)
        return over_units(Estimate.of_independent_arms(self.users, values, variances), *self.arms)

    def regressed(self, variances: BothArms) -> Estimate:
        """On all covariates, over buckets."""
        common = self.both("common_variance")[0]
        return self.plain.adjusted(self.both("adjustment"), variances, common)

    def is_usable(self, adjusted: Estimate) -> Bools:
        """The exact test for few conversions is on the raw counts."""
        return (adjusted.variance > 0) & ~self.is_sparse

    def _users_or(self, column: str) -> list[Floats]:
        return [arm[column].fillna(arm["users"]).to_numpy(float) for arm in self.arms]

    def rows(self, method: str, estimate: Estimate) -> pd.DataFrame:
        effective = self._users_or("effective_users")
        unknown = ["share_p_value", "low_alpha", "high_alpha", *LOOK_COLUMNS]
        unknown += ["control_numerator", "variant_numerator", "numerator_p_value"]
        return self.names.assign(
            control_effective_users=effective[0],
            variant_effective_users=effective[1],
            is_designed=self.variants["freedom"].notna(),
            method=method,
            control=self.controls["variant"],
            is_sparse=self.is_sparse,
            is_adjusted=method == "cuped",
            note=self.notes,
            **dict.fromkeys(unknown, np.nan),
            **vars(estimate),
        )

    def sequential(self, estimate: Estimate, is_adjusted: Bools) -> pd.DataFrame:
        estimate = _either(np.isfinite(estimate.skewness), estimate, estimate.cautious())
        return self.rows("sequential", estimate).assign(is_adjusted=is_adjusted)

    @cached_property
    def notes(self) -> pd.Series:
        fewest = np.minimum(*self.users)
        return joined_notes(
            note_where(fewest == 0, "An arm has no users who count."),
            note_where(fewest == 1, "An arm has only one user, so there is no variance."),
        )


class FinalPairs(Pairs):
    """With all of the data, of which the users' own moments are known."""

    def cuped(self) -> Estimate:
        """On the pre-period value alone, unless further covariates leave less variance."""
        own = over_units(cuped(*map(with_pre_period, self.arms)), *self.arms)
        plain, left = self.plain, self.both("variance_left")
        further = self.regressed((plain.control_part * left[0], plain.variant_part * left[1]))
        helps = self.variants["has_covariates"].fillna(False).to_numpy(bool)
        helps = helps & np.isfinite(further.variance) & ~(own.variance < further.variance)
        return self.corrected(_either(helps, further, own), is_adjusted=True)

    def corrected(self, estimate: Estimate, *, is_adjusted: bool = False) -> Estimate:
        """For skew, and for an arm that says little of its own variance."""
        # The users' own third moment serves a plain mean, and the buckets' serves the rest.
        is_mean = self.variants["freedom"].isna() & ~(self.variants["cov_y_y"] > 0)
        is_known = ~self.is_rate & ~self.variants["metric_type"].isin(PERCENTILES)
        skews = []
        for arm in self.arms:
            own = (arm["skewness"] / np.sqrt(arm["users"])).where(is_mean)
            first, second = (arm["adjusted_skewness"], own)[:: 1 if is_adjusted else -1]
            skews.append(first.fillna(second).where(is_known).to_numpy(float))
        estimate = estimate.with_skew((skews[0], skews[1]))
        return _either(self._is_thin, self._pooled(estimate), estimate)

    def for_verdict(self, estimate: Estimate) -> Estimate:
        """No verdict rests on a small arm's own variance, even where the textbook's test does."""
        is_small = (np.minimum(*self._contributors) < _FEW_USERS) & ~self.is_sparse
        return _either(is_small, self._pooled(estimate), self._with_their_freedom(estimate))

    @cached_property
    def _contributors(self) -> BothArms:
        """A ratio rests on the units that have a denominator: so many in effect (Kish, 1965)."""
        units, mean, spread = map(np.array, map(self.both, ("units", "mean_y", "cov_y_y")))
        counted = self.plain.control_units, self.plain.variant_units
        control, variant = np.maximum(np.fmin(units * mean**2 / (mean**2 + spread), counted), 1)
        return control, variant

    @cached_property
    def _is_thin(self) -> Bools:
        """One arm does not vary, as when a few users all have 0, or few have a denominator."""
        plain = self.plain
        units = np.array([plain.control_units, plain.variant_units])
        spread = np.sqrt(units * [plain.control_part, plain.variant_part])
        is_flat = (spread == 0) | is_rounding(spread, np.array(self.both("value")))
        are_few = np.array(self._contributors) < np.minimum(_FEW_USERS, units / 3)
        # One bot among many users also leaves few in effect, but the denominator is then large.
        are_few &= units * np.abs(self.both("mean_y")) < _FEW_EVENTS
        return (is_flat | are_few).any(axis=0) & ~is_flat.all(axis=0) & ~self.is_sparse

    def _pooled(self, estimate: Estimate) -> Estimate:
        return self._with_their_freedom(estimate).cautious(self._contributors)

    def _with_their_freedom(self, estimate: Estimate) -> Estimate:
        control, variant = np.maximum(np.array(self._contributors) - 1, 1)
        return replace(
            estimate,
            control_freedom=np.fmin(estimate.control_freedom, control),
            variant_freedom=np.fmin(estimate.variant_freedom, variant),
        )

    def numerators(self) -> dict[str, Floats]:
        """The numerator for each user, where a denominator could move the value by itself."""
        units, spreads, below = map(self.both, ("units", "cov_x_x", "mean_y"))
        variances = (spreads[0] / units[0], spreads[1] / units[1])
        numerator = Estimate.of_independent_arms(units, self.both("mean_x"), variances)
        numerator = over_units(numerator, *self.arms).cautious()
        return {
            "control_numerator": numerator.control_value,
            "variant_numerator": numerator.variant_value,
            "numerator_p_value": np.where(below[0] != below[1], numerator.p_value(), np.nan),
        }

    @cached_property
    def notes(self) -> pd.Series:
        controls, variants = self.arms
        fewest = np.minimum(*self.users)
        waiting = sum(arm["entered"] - arm["users"] for arm in self.arms)
        own = variants["note"].fillna(controls["note"])
        is_undefined = (fewest > 0) & ~np.isfinite(self.plain.difference)
        has_no_events = (controls["mean_y"] == 0) | (variants["mean_y"] == 0)
        is_undefined &= has_no_events | variants["metric_type"].isin(PERCENTILES)
        is_overflowing = np.fmax(*(arm["value"].abs() for arm in self.arms)) > 1e100
        return joined_notes(
            own,
            note_where(
                (waiting > 0) & (own.isna() | (fewest > 0)),
                "Users left out because their window is still open: " + with_commas(waiting) + ".",
            ),
            super().notes,
            note_where(
                is_overflowing & ~np.isfinite(self.plain.variance),
                "The values are too large to take a variance of.",
            ),
            note_where(
                self._is_thin & (self.plain.variance > 0),
                "An arm has too few users who differ to tell its variance, so the test pools the"
                " arms' variances where that is more cautious.",
            ),
            note_where(is_undefined, "An arm has no events to divide by or to rank."),
        )


def _either(condition: Bools, one: Estimate, other: Estimate) -> Estimate:
    names = [field.name for field in fields(Estimate)]
    return Estimate(*(np.where(condition, getattr(one, n), getattr(other, n)) for n in names))
