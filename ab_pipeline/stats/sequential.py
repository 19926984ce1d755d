"""Boundaries for daily looks, in standard errors.

The verdict's test spends alpha over the days (Lan and DeMets, 1983). What has no daily results gets
the confidence sequence of Waudby-Smith et al. (2021), which pays for looking after every user.
"""

from functools import cache

import numpy as np
from scipy import special

from ab_pipeline.stats.arrays import Bools, Floats

DEFAULT_DAYS = 28
DEFAULT_TUNING_USERS = 5000
_IN_PLAN, _AFTER_PLAN = 0.9, 0.05
"""Shares of alpha. The rest is for the noise of the simulation, and for looks within a day."""
_LEAST_SPENT = 1e-5
"""The share that any look gets, so that its interval is finite."""
_PATHS, _MEMORY, _SEED = 256, 32, 20_260_301


def spent_share(progress: Floats, plans_passed: Floats, is_planned: Bools | bool) -> Floats:
    """The share of alpha that is spent once so much of the plan is done.

    A test with no declared plan may end at any time, and so spends earlier.
    """
    done = np.clip(progress, 0, 1)
    in_plan = np.where(is_planned, done**4, 0.25 * done + 0.75 * done**2.5)
    return _IN_PLAN * in_plan + _AFTER_PLAN * (1 - 1 / np.maximum(plans_passed, 1))


def boundaries(correlation: Floats, spent: Floats, is_look: Bools, alpha: Floats) -> Floats:
    """For each test and day, such that a first crossing has just the chance that the day spends.

    The same users are measured again each day, so the days' `correlation` is measured, and not
    taken from the sample sizes. Each day draws paths of the earlier days, and integrates its own
    statistic out exactly: a path admits the values below a limit. That needs few paths, however
    small the chance. Forgetting the oldest days, and the far boundary, only makes it safer.
    """
    tests, days = spent.shape
    so_far = np.maximum.accumulate(np.where(is_look, spent, 0), axis=1)
    budget = (np.diff(so_far, prepend=0) + _LEAST_SPENT) * alpha[:, None] / 2
    correlation = np.where(is_look[:, None] & is_look[..., None], correlation, 0)
    correlation[:, range(days), range(days)] = 1 + 1e-8
    paths = np.linalg.cholesky(correlation) @ _draws(days)
    critical = np.full((tests, days), np.inf)
    for day in range(days):
        earlier = slice(max(day - _MEMORY, 0), day)
        room = critical[:, earlier, None] - paths[:, earlier]
        room /= np.maximum(correlation[:, day, earlier, None], 1e-3)
        barred = np.sort(special.ndtr(-paths[:, day] - room.min(axis=1, initial=np.inf)))
        # The tail whose excess over the barred tails, on average, is the budget.
        tail = (_PATHS * budget[:, day, None] + barred.cumsum(axis=1)) / np.arange(1, _PATHS + 1)
        critical[:, day] = np.where(is_look[:, day], -special.ndtri(tail.min(axis=1)), np.inf)
    return critical


def _draws(days: int) -> Floats:
    """More days give the same first rows, so that no day's boundary depends on later ones."""
    half = np.random.default_rng(_SEED).standard_normal((days, _PATHS // 2))
    return np.hstack([half, -half])


def unfinished_day_margin(day_left: Floats, looks: Floats) -> Floats:
    """What a day's boundary is raised by while more than an hour of it is yet to come.

    A statistic that far past it will nearly always be past it at midnight, so looking every hour
    finds next to nothing that looking every day does not.
    """
    return np.minimum(2.5 * np.sqrt(np.maximum(day_left - 1 / 24, 0) / np.maximum(looks, 1)), 1)


@cache
def usual_boundaries(plan_days: int, is_planned: bool, alpha: float, days: int) -> Floats:
    """Those of a test whose information grows evenly, for looking ahead."""
    day = np.arange(1, days + 1)
    correlation = np.sqrt(np.minimum.outer(day, day) / np.maximum.outer(day, day))
    spent = spent_share(day / plan_days, day / plan_days, is_planned)
    return boundaries(correlation[None], spent[None], day[None] > 0, np.array([alpha]))[0]


@cache
def one_look_equivalent(plan_days: int, alpha: float) -> float:
    """The critical value at which one look has 80% power where a declared plan has."""
    days = min(plan_days, 2 * DEFAULT_DAYS)  # More looks than that cost next to nothing.
    day = np.arange(1, days + 1)
    steps = np.random.default_rng(_SEED).standard_normal((10_000, days))
    noise = np.vstack([steps, -steps]).cumsum(axis=1) / np.sqrt(day)
    # The least true effect, in the last day's standard errors, at which each path gets a verdict.
    to_cross = (usual_boundaries(days, True, alpha, days) - noise) / np.sqrt(day / days)
    needed = np.maximum(to_cross.min(axis=1), -special.ndtri(alpha / 2) - noise[:, -1])
    return float(np.quantile(needed, 0.8) - np.quantile(-noise[:, -1], 0.8))


def confidence_sequence(users: Floats, tuning_users: Floats, alpha: Floats) -> Floats:
    """Tuning it to the experiment's own size would void it."""
    information = _information(users, tuning_users, alpha)
    return np.sqrt((1 + 1 / information) * np.log((1 + information) / alpha**2))


def always_valid_p(statistic: Floats, users: Floats, tuning_users: Floats, alpha: Floats) -> Floats:
    """Below alpha exactly when the statistic is past the confidence sequence."""
    information = _information(users, tuning_users, alpha)
    exponent = -(statistic**2) * information / (2 * (1 + information))
    return np.sqrt(1 + information) * np.exp(exponent)


def _information(users: Floats, tuning_users: Floats, alpha: Floats) -> Floats:
    return users * (np.log(1 - 2 * np.log(alpha)) - 2 * np.log(alpha)) / tuning_users
