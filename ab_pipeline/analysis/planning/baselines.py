"""What a project's earlier experiments say of a metric, and of its traffic."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ab_pipeline import wording
from ab_pipeline.analysis.synthesis.effect_sizes import EffectSizes
from ab_pipeline.analysis.synthesis.learnt_priors import finished_experiments, team_prior
from ab_pipeline.errors import UserError, did_you_mean
from ab_pipeline.metrics.types import PERCENTILES
from ab_pipeline.stats.arrays import Floats
from ab_pipeline.stats.meta.mixture import Mixture
from ab_pipeline.tables.experiments import ARM_STATISTICS, DAILY_ENTRIES, EXPERIMENTS
from ab_pipeline.tables.results import DECISIONS

MOST_DAYS = 730
TABLES = (ARM_STATISTICS, DAILY_ENTRIES, EXPERIMENTS, DECISIONS)
LATEST = 5
FEWEST_USERS = 50  # the variance of fewer is a guess, and CUPED can seem to remove all of it
FULL_WEIGHT_USERS = 10_000  # so that one huge test does not stand for all
PLAN_BY_HAND = "Give a baseline and a variance, and name no project, metric or experiment."


@dataclass(frozen=True)
class Traffic:
    """Past the days that were seen, users grow as days^growth: more visitors have been before."""

    seen: Floats  # the users so far, at the end of each day
    growth: float = 1.0
    is_measured: bool = False

    def users(self, days: int) -> float:
        last = min(days, self.seen.size)
        return float(self.seen[last - 1] * (days / last) ** self.growth)

    def days(self, users: float) -> int | None:
        """None if that is more than `MOST_DAYS`."""
        return next((d for d in range(1, MOST_DAYS + 1) if self.users(d) >= users), None)


def traffic_of(daily_entries: pd.DataFrame) -> Traffic | None:
    """The median course of these experiments, for as long as half of them took in users."""
    entries = daily_entries.dropna(subset="day")
    if entries.empty:
        return None
    age = (entries.day - entries.groupby("experiment").day.transform("min")).dt.days
    new_users = entries.users.astype(float).groupby([age, entries.experiment]).sum().unstack()
    length = min(int(age.groupby(entries.experiment).max().quantile(0.5, "higher")) + 1, MOST_DAYS)
    so_far = new_users.cumsum().reindex(range(int(age.max()) + 1)).ffill(limit_area="inside")
    seen = so_far.median(axis="columns").cummax().to_numpy()[:length]
    half = length // 2
    growth = math.log(seen[-1] / seen[half - 1], length / half) if half and seen[half - 1] else 1
    return Traffic(seen, float(np.clip(growth, 0, 1)), is_measured=True)


@dataclass(frozen=True)
class Baseline:
    metric: str
    baseline: float
    variance: float
    is_rate: bool
    better: str = "higher"
    cuped_gain: float = 0.0  # the share of the variance that CUPED removes
    design_effect: float = 1.0  # what randomising whole units multiplies the variance by
    users_per_unit: float = 1.0
    share_counted: float = 1.0  # of the users who enter, those that the metric does not skip
    traffic: Traffic | None = None
    window_days: int = 0
    is_daily: bool = True  # a percentile has no daily results, and so gets the confidence sequence
    prior: Mixture | None = None
    prior_tests: int = 0
    based_on: tuple[str, ...] = ()

    @property
    def has_units(self) -> bool:
        return self.users_per_unit > 1


@np.errstate(all="ignore")
def baseline_of(
    tables: Mapping[str, pd.DataFrame], metric: str, like: tuple[str, ...], skips_users: bool
) -> Baseline:
    """From the controls of the named experiments, or of the latest finished ones."""
    # What an earlier release published has no columns for `unit` and `phases`.
    arms = tables["arm_statistics"].reindex(columns=ARM_STATISTICS.column_names)
    if metric not in (known := list(arms.metric.unique())):
        raise UserError(
            f"No results have a metric named '{metric}'.{did_you_mean(metric, known)} "
            f"The metrics are {wording.listed(known) or 'none'}."
        )
    effects = EffectSizes(arms[arms.metric == metric])
    finished = finished_experiments(tables["experiments"], tables["decisions"])
    controls = _reference_controls(effects.arms, tables["experiments"], finished, like)
    weight = np.minimum(controls.users.to_numpy(float), FULL_WEIGHT_USERS)
    baseline = float(np.average(controls.value, weights=weight))
    # With `unit` or `phases`: as in a steady split of such units.
    steady = (controls.effective_variance * controls.design_effect).fillna(controls.variance)
    variance = float(np.average(steady, weights=weight))
    adjusted = steady * (controls.cuped_variance / controls.variance).fillna(1)
    design_effect = float(np.average(controls.design_effect.fillna(1).clip(1), weights=weight))
    entries = tables["daily_entries"]
    prior, prior_tests = team_prior(effects, tables["experiments"].loc[finished.index])
    return Baseline(
        metric=metric,
        baseline=baseline,
        variance=variance,
        is_rate=effects.scale.is_conversion,
        better=effects.better,
        is_daily=effects.metric_type not in PERCENTILES,
        design_effect=design_effect,
        users_per_unit=float((controls.users / controls.units).fillna(1).mean()),
        cuped_gain=float(np.clip(1 - np.average(adjusted, weights=weight) / variance, 0, 0.999)),
        share_counted=np.average(controls.denominator_mean, weights=weight) if skips_users else 1,
        traffic=traffic_of(entries[entries.experiment.isin(controls.experiment)]),
        prior=prior,
        prior_tests=prior_tests,
        based_on=tuple(controls.experiment),
    )


def plannable_metrics(tables: Mapping[str, pd.DataFrame], like: tuple[str, ...]) -> list[str]:
    controls = _usable_controls(tables["arm_statistics"])
    chosen = controls[controls.experiment.isin(like)]
    return list((controls if chosen.empty else chosen).metric.unique())


def _usable_controls(arms: pd.DataFrame) -> pd.DataFrame:
    is_known = (arms.variance > 0) & arms.value.notna()
    return arms[arms.is_control & is_known & (arms.users >= FEWEST_USERS)]


def _reference_controls(
    arms: pd.DataFrame, experiments: pd.DataFrame, finished: pd.Series, like: tuple[str, ...]
) -> pd.DataFrame:
    controls, metric = _usable_controls(arms), arms.metric.iloc[0]
    for name in sorted(set(like) - set(controls.experiment)):
        raise UserError(
            f"No experiment named '{name}' has {FEWEST_USERS} control users whose {metric} varies."
            f"{did_you_mean(name, controls.experiment)}"
        )
    if controls.empty:
        raise UserError(
            f"No control has {FEWEST_USERS} users whose {metric} varies. {PLAN_BY_HAND}"
        )
    if like:
        return controls[controls.experiment.isin(like)]
    if (is_finished := controls.experiment.isin(finished)).any():
        controls = controls[is_finished]
    last_day = controls.experiment.map(experiments.set_index("experiment").last_day)
    if last_day.notna().any():
        controls = controls.loc[last_day.dropna().sort_values().index]
    # Tests by account and by user have no variance in common, so the latest one's kind is taken.
    has_units = (controls.units < controls.users).fillna(False)
    controls = controls[has_units == has_units.iloc[-1]]
    return controls[-LATEST:] if last_day.notna().any() else controls
