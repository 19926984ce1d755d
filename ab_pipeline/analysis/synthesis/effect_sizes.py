"""From one metric's arms to the effects that the models pool, and from those back to lifts."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ab_pipeline.analysis.arms import with_effective_counts
from ab_pipeline.analysis.frames import COMPARISON, MEASUREMENT, floats, setting_of
from ab_pipeline.metrics.types import RATES
from ab_pipeline.stats.arrays import Bools, Floats, Ints
from ab_pipeline.stats.meta.effects import (
    SMU_PER_LOG_ODDS,
    Contrasts,
    lift_from_log_odds,
    log_odds_ratio,
    log_ratio,
    steady_log_odds,
    steady_log_value,
)
from ab_pipeline.stats.meta.inference import Inference
from ab_pipeline.stats.moments import Moments

# Below this, a relative variance is rounding and the test would take all of the weight.
LEAST_VARIANCE = 1e-24

NO_COMPARISON = "no control and treatment that both have users and a value"
NO_VARIANCE = "no variance, or users that do not vary"
NOT_POSITIVE = "a value that is not above 0, which has no log ratio"
NO_INFORMATION = "nobody or everybody converted"
OTHER_KIND = "the metric is of another kind there"
_DESCRIPTION = [*COMPARISON, "metric_type", "better", "is_control"]


@dataclass(frozen=True)
class Scale:
    """The standardized mean uplift for conversions, and the log ratio for other metrics."""

    is_conversion: bool

    @property
    def name(self) -> str:
        return "smu" if self.is_conversion else "log_ratio"

    def lift(self, effect: Floats, baseline: Floats | float) -> Floats:
        if self.is_conversion:
            return lift_from_log_odds(effect / SMU_PER_LOG_ODDS, np.asarray(baseline))
        return np.expm1(effect)

    def per_log_lift(self, baseline: Floats) -> Floats | float:
        """How far an effect moves with a small change in the log of 1 + lift."""
        return SMU_PER_LOG_ODDS / (1 - baseline) if self.is_conversion else 1.0

    def odds_ratio(self, effect: Floats) -> Floats:
        return np.exp(effect / SMU_PER_LOG_ODDS) if self.is_conversion else effect * np.nan

    def lifts(self, effect: Inference, baseline: Floats | float) -> Floats:
        """The estimate and its two bounds."""
        return self.lift(bounded(effect), baseline)


def bounded(effect: Inference) -> Floats:
    return np.array([effect.estimate, effect.low, effect.high])


def interval_columns(name: str, values: Floats, bounds: str = "") -> dict[str, Floats]:
    """An estimate and its two bounds, under the names that the tables give them."""
    names = (name, f"{bounds or name}_low", f"{bounds or name}_high")
    return dict(zip(names, values, strict=True))


@dataclass(frozen=True)
class Sample:
    """The tests that a model can use, in the order in which their arms came."""

    experiments: pd.Index
    users: Floats
    baseline: Floats
    left_out: dict[str, str]  # for each of the others, the reason


@dataclass(frozen=True)
class Merged(Sample):
    """For the classic models: each test's treatments as one arm."""

    effect: Floats
    variance: Floats


@dataclass(frozen=True)
class Separate(Sample):
    """For the calibrated model: each treatment on its own."""

    contrasts: Contrasts
    treatments: pd.DataFrame  # their rows of arm_statistics
    control_value: Floats  # per treatment


class EffectSizes:
    """The rows of `arm_statistics` for one metric."""

    def __init__(self, arms: pd.DataFrame) -> None:
        self.arms, self._effective = arms, with_effective_counts(arms)
        self.metric_type = str(arms.metric_type.mode().iloc[0]) if len(arms) else "conversion"
        self.better = str(arms.better.iloc[0]) if len(arms) else "higher"
        self.scale = Scale(self.metric_type in RATES)
        self._test, self._names = pd.factorize(arms.experiment)
        self._is_control = arms.is_control.to_numpy(bool)
        self._users, self._value = self._numbers("users"), self._numbers("value")
        self._is_usable = (self._users > 0) & np.isfinite(self._value)
        self._reasons = np.full(len(self._names), "", dtype=object)
        self._require(arms.metric_type.isin(RATES) == self.scale.is_conversion, OTHER_KIND)
        self._require_comparison(NO_COMPARISON)
        if not self.scale.is_conversion:
            self._is_usable &= np.isfinite(self._numbers("variance"))
            self._require_comparison(NO_VARIANCE)

    def merged(self) -> Merged:
        reasons = self._reasons.copy()
        sides = (self._is_control, ~self._is_control)
        if self.scale.is_conversion:
            conversions = self._numbers("conversions")
            counts = [self._sum(x, side) for side in sides for x in (conversions, self._users)]
            effect, variance = log_odds_ratio(*counts)
            effect, variance = effect * SMU_PER_LOG_ODDS, variance * SMU_PER_LOG_ODDS**2
        else:
            old, new = (self._merged_moments(side) for side in sides)
            effect, variance = log_ratio(
                old.ratio, old.unit_variance / old.n, new.ratio, new.unit_variance / new.n
            )
            _explain(reasons, ~((old.ratio > 0) & (new.ratio > 0)), NOT_POSITIVE)
            _explain(reasons, ~(variance > LEAST_VARIANCE), NO_VARIANCE)
        kept = reasons == ""
        return Merged(*self._sample(reasons), effect[kept], variance[kept])

    def separate(self) -> Separate:
        reasons, usable = self._reasons.copy(), np.flatnonzero(self._is_usable)
        level, variance = np.full((2, len(self.arms)), np.nan)
        level[usable], variance[usable] = self._steady_levels(usable)
        if not self.scale.is_conversion:
            is_negative = (self._sum(self._value < 0) > 0) | (self._sum(self._value) <= 0)
            _explain(reasons, is_negative, NOT_POSITIVE)
        is_flat = ~(np.isfinite(variance) & (variance > LEAST_VARIANCE))
        why_flat = NO_INFORMATION if self.scale.is_conversion else NO_VARIANCE
        _explain(reasons, self._sum(is_flat) > 0, why_flat)

        is_kept = (reasons == "")[self._test] & self._is_usable
        treated = np.flatnonzero(is_kept & ~self._is_control)
        # A kept test has one control, so the sum of its controls' rows is that row.
        control_of_test = self._sum(np.arange(len(self.arms)), self._is_control).astype(int)
        number_among_kept = np.cumsum(reasons == "") - 1
        control, test = control_of_test[self._test[treated]], number_among_kept[self._test[treated]]
        effect = level[treated] - level[control]
        contrasts = Contrasts(test, effect, variance[treated], variance[control])
        rows = self.arms.iloc[treated].reset_index(drop=True)
        return Separate(*self._sample(reasons), contrasts, rows, self._value[control])

    def _steady_levels(self, rows: Ints) -> tuple[Floats, Floats]:
        test, users = self._test[rows], self._users[rows]
        if self.scale.is_conversion:
            level, variance = steady_log_odds(test, self._numbers("conversions")[rows], users)
            return level * SMU_PER_LOG_ODDS, variance * SMU_PER_LOG_ODDS**2
        return steady_log_value(test, self._value[rows], self._numbers("variance")[rows], users)

    def _merged_moments(self, side: Bools) -> Moments:
        """The moments of the arms' users together. Percentiles have none, and are averaged."""
        users, total = self._users, self._sum(self._users, side)
        has_moments = np.isfinite(self._numbers("numerator_variance"))

        def moment(column: str, otherwise: Floats | float) -> Floats:
            return np.where(has_moments, self._numbers(column), otherwise)

        x, y = moment("numerator_mean", self._value), moment("denominator_mean", 1.0)
        mean_x, mean_y = (self._sum(users * mean, side) / total for mean in (x, y))
        off_x, off_y = x - mean_x[self._test], y - mean_y[self._test]

        var_x = moment("numerator_variance", self._numbers("variance"))
        var_y, cov_xy = moment("denominator_variance", 0.0), moment("covariance", 0.0)
        # A metric that skips users has its moments over everyone, but `users` are those who count.
        over_all = Moments(users, x, y, var_x, var_y, cov_xy).unit_variance
        counted = np.where(over_all > 0, self._numbers("variance") / over_all, 1)

        def merge(within: Floats, between: Floats) -> Floats:
            spread = (users - 1) * within * np.where(np.isfinite(counted), counted, 1)
            return self._sum(spread + users * between, side) / (total - 1)

        return Moments(
            n=total,
            mean_x=mean_x,
            mean_y=mean_y,
            var_x=merge(var_x, off_x**2),
            var_y=merge(var_y, off_y**2),
            cov_xy=merge(cov_xy, off_x * off_y),
        )

    def _sample(self, reasons: np.ndarray) -> tuple[pd.Index, Floats, Floats, dict[str, str]]:
        kept = reasons == ""
        baseline = self._sum(self._value, self._is_control)
        if self.scale.is_conversion:
            # A lift needs a baseline between 0 and 1, so an empty cell gets half a user.
            half = 0.5 / self._sum(self._users, self._is_control)
            baseline = np.clip(baseline, half, 1 - half)
        left_out = dict(zip(self._names[~kept], reasons[~kept], strict=True))
        users = self._sum(floats(self.arms, "users")[0])
        return self._names[kept], users[kept], baseline[kept], left_out

    def _require(self, is_fine: pd.Series, reason: str) -> None:
        _explain(self._reasons, self._sum(~is_fine.to_numpy(bool)) > 0, reason)

    def _require_comparison(self, reason: str) -> None:
        controls, treatments = self._sum(self._is_control), self._sum(~self._is_control)
        _explain(self._reasons, (controls != 1) | (treatments == 0), reason)

    def _sum(self, values: np.ndarray, where: Bools | bool = True) -> Floats:
        """Over each test's usable arms."""
        counted = np.where(self._is_usable & where, values, 0.0)
        return np.bincount(self._test, counted, len(self._names)).astype(float)

    def _numbers(self, column: str) -> Floats:
        return floats(self._effective, column)[0]


def _explain(reasons: np.ndarray, is_left_out: Bools, reason: str) -> None:
    """A test keeps the first reason that it is given."""
    reasons[is_left_out & (reasons == "")] = reason


def over_everyone(
    arm_statistics: pd.DataFrame, overall_results: pd.DataFrame, experiments: pd.DataFrame
) -> pd.DataFrame:
    """With a triggered test's arms restated, so that they give its effect in `overall_results`.

    A lift among triggered users is unlike other tests' lifts, so it cannot be pooled with them.
    """
    is_triggered = setting_of(arm_statistics, experiments, "trigger_event").notna()
    if not is_triggered.any():
        return arm_statistics
    triggered = arm_statistics.loc[is_triggered, _DESCRIPTION]
    arms = triggered.merge(_overall_arms(overall_results, experiments), "left", COMPARISON)
    # A rate's variance follows from its counts, so the diluted estimate needs more users.
    is_rate, binomial = arms.metric_type.isin(RATES), arms.value * (1 - arms.value)
    gain = binomial.groupby([arms.experiment, arms.metric]).transform("mean") / arms.variance
    variance = binomial.where(is_rate, arms.variance)
    arms = arms.assign(
        conversions=(arms.value * arms.users).where(is_rate),
        variance=variance,
        effective_variance=variance,
        effective_users=arms.users * gain.where(is_rate & np.isfinite(gain) & (gain > 0), 1),
    )
    restated = pd.concat([arm_statistics[~is_triggered], arms.set_axis(triggered.index)])
    return restated.reindex(arm_statistics.index)


def _overall_arms(overall_results: pd.DataFrame, experiments: pd.DataFrame) -> pd.DataFrame:
    """From the diluted effect where there is one. A test's arms share one variance per user."""
    rows = overall_results.sort_values("method", kind="stable").drop_duplicates(COMPARISON)
    rows = rows.astype({"control_users": float, "variant_users": float})
    critical = -ndtri(setting_of(rows, experiments, "alpha") / 2)
    error = (rows.ci_high - rows.ci_low) / 2 / critical
    rows["variance"] = error**2 / (1 / rows.control_users + 1 / rows.variant_users)
    rows["variance"] = rows.groupby(MEASUREMENT).variance.transform("mean")
    controls = rows.assign(variant=rows.control, users=rows.control_users, value=rows.control_value)
    treated = rows.assign(users=rows.variant_users, value=rows.control_value + rows.difference)
    arms = pd.concat([controls.drop_duplicates(MEASUREMENT), treated])
    return arms[[*COMPARISON, "users", "value", "variance"]]
