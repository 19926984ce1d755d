"""Whether an effect really differs between groups of users.

A forest always finds some variation, so the claim rests on these direct comparisons instead.
They need only random assignment, and they use every user.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc

from ab_pipeline.stats.arrays import Bools, Floats, Ints
from ab_pipeline.stats.bayes.forest import Features

MIN_GROUP_ARM = 20  # users of each arm that a group needs
BASELINE_USERS = 50_000


def baseline(features: Features, outcome: Floats) -> Floats:
    """What the covariates add to each user's expected outcome; zeros if they predict nothing.

    Each half of the users is predicted from the other, so subtracting this biases no comparison.
    """
    from sklearn.ensemble import HistGradientBoostingRegressor  # type: ignore[import-untyped]
    from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

    centred, predicted = outcome - outcome.mean(), np.zeros_like(outcome)
    if not features.size:
        return predicted
    with threadpool_limits(1):  # more threads are slower on a busy machine
        for half in (0, 1):
            learn, apply = slice(half, 2 * BASELINE_USERS, 2), slice(1 - half, None, 2)
            model = HistGradientBoostingRegressor(max_depth=4, early_stopping=True, random_state=0)
            predicted[apply] = model.fit(features[learn], centred[learn]).predict(features[apply])
    return predicted * ((centred - predicted).var() < centred.var())


def p_balanced(values: Floats, treated: Bools) -> float:
    """Do the arms' means differ by no more than random assignment would make them?"""
    gap = values[treated].mean() - values[~treated].mean()
    variance = values.var() * (1 / treated.sum() + 1 / (~treated).sum())
    return float(chdtrc(1, gap**2 / variance)) if variance else 1.0


@dataclass(frozen=True)
class GroupEffects:
    """One entry per group; the effect and its variance are NaN where a group is too small."""

    users: Ints
    effect: Floats
    variance: Floats

    def p_differ(self) -> float:
        """Cochran's Q: are the groups' effects all the same?"""
        return self._p_beyond(np.ones((self.users.size, 1)))

    def p_trend(self, ordered: int) -> float:
        """Does the effect rise or fall along the first `ordered` groups?"""
        ranks = GroupEffects(self.users[:ordered], self.effect[:ordered], self.variance[:ordered])
        line = np.vander(np.arange(ordered), 2).astype(float)
        (flat, flat_df), (sloped, sloped_df) = ranks._misfit(line[:, 1:]), ranks._misfit(line)
        return float(chdtrc(1, max(flat - sloped, 0))) if flat_df > sloped_df else np.nan

    def p_interaction(self, columns: int) -> float:
        """The groups being the cells of a grid: is there more than a row and a column effect?"""
        row, column = np.divmod(np.arange(self.users.size), columns)
        return self._p_beyond(np.hstack([np.eye(row[-1] + 1)[row], np.eye(columns)[column]]))

    def _p_beyond(self, design: Floats) -> float:
        misfit, df = self._misfit(design)
        return float(chdtrc(df, misfit)) if df else np.nan

    def _misfit(self, design: Floats) -> tuple[float, int]:
        known = self.variance > 0
        sd = np.sqrt(self.variance[known])
        design, effect = design[known] / sd[:, None], self.effect[known] / sd
        fit, _, rank, _ = np.linalg.lstsq(design, effect)
        return float(((effect - design @ fit) ** 2).sum()), int(known.sum() - rank)


@dataclass(frozen=True)
class Trial:
    """Two arms' users, with their outcomes less any `baseline`."""

    treated: Bools
    outcome: Floats

    @cached_property
    def _noise(self) -> tuple[float, float]:
        """The variance within arms, and the kurtosis: about how many users it takes to see it."""
        arm = self.treated.astype(np.intp)
        squares = (self.outcome - (np.bincount(arm, self.outcome) / np.bincount(arm))[arm]) ** 2
        variance = float(squares.mean())
        return variance, float((squares**2).mean()) / variance**2 if variance else 1.0

    def by_group(self, group: Ints, groups: int) -> GroupEffects:
        """Variant minus control in each group, with a variance that errs on the large side."""
        cell = 2 * group.astype(np.intp) + self.treated
        users = np.bincount(cell, minlength=2 * groups).reshape(groups, 2)
        size = np.where(users.min(axis=1, keepdims=True) >= MIN_GROUP_ARM, users, np.nan)
        mean = np.bincount(cell, self.outcome, 2 * groups).reshape(groups, 2) / size
        deviation = self.outcome - mean.ravel()[cell]
        squares = np.bincount(cell, deviation**2, 2 * groups).reshape(groups, 2)
        # A small group that happens to hold no buyer is not thereby free of noise.
        overall, kurtosis = self._noise
        pooled = (squares.sum(axis=1) + kurtosis * overall) / (size.sum(axis=1) - 2 + kurtosis)
        welch = (squares / (size - 1) / size).sum(axis=1)
        variance = np.maximum(welch, pooled * (1 / size).sum(axis=1))
        return GroupEffects(users.sum(axis=1), mean[:, 1] - mean[:, 0], variance)
