"""Arms' values from sums over buckets of users, adjusted by regression on covariates (Lin, 2013).

A bucket is a random sample of its arm, so buckets stand in for users. The last three axes of every
array of sums are the arm, the phase and the bucket. Any axes before them are analysed apart.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ab_pipeline.stats.arrays import Bools, Floats
from ab_pipeline.stats.designs import phase_weights

_BUCKETS_FOR_A_SLOPE = 25
_WORTHWHILE_F = 2
"""Below it, the slopes' own noise would add about as much variance as they remove."""
_IMBALANCE = 4.5
"""In standard errors. Chance hardly ever parts the arms so far, so the treatment did."""


@dataclass(frozen=True)
class Linearised:
    """A ratio of sums in each arm, and each bucket's residual over the root of its users."""

    value: Floats
    residuals: Floats


@dataclass(frozen=True)
class Block:
    """Covariates that enter the regression together."""

    covariates: Sequence[Linearised]
    is_allowed: Bools
    is_certain: bool = False
    """It enters whether or not it is seen to help."""
    may_be_treated: bool = False
    """It could have been recorded after the treatment began, and enters only if it is balanced."""


@dataclass(frozen=True)
class Fit:
    value: Floats
    """Each arm's value at the covariates' mean over all arms."""
    residuals: Floats
    common_variance: Floats
    """What that mean adds to each value's variance. It cancels in a difference."""
    allowance: Floats
    """The factor on the residuals' variance for having estimated the slopes."""
    has_more: Bools
    """Whether any block entered that was not certain to."""


class Buckets:
    def __init__(self, users: Floats, units: Floats | None = None) -> None:
        """`units` has each arm's and phase's randomised units, where those are not the users."""
        self._users, self._in_phase = users, users.sum(axis=-1)
        self._filled = np.count_nonzero(users, axis=-1)
        self._root = np.sqrt(users)
        units = self._in_phase if units is None else np.clip(units, self._filled, self._in_phase)
        self._weight = _weights(units, self._filled > 1)
        self._is_used = is_used = self._weight > 0
        self._per_user = _over(self._weight, self._in_phase)
        self._scale = _over(is_used[..., None], self._root)
        self._freedom = (is_used * (self._filled - 1)).sum(axis=(-2, -1))
        self.users = self.total(users)
        self._units = units
        self.units = (is_used * units).sum(axis=-1)
        self.balanced_users = 1 / (self._weight * self._per_user).sum(axis=-1)
        self.balanced_units = 1 / _over(self._weight**2, units).sum(axis=-1)
        self.has_variance = ((self._filled > 1) | ~is_used).all(axis=-1) & is_used.any(axis=-1)

    def total(self, sums: Floats) -> Floats:
        return (sums.sum(axis=-1) * self._is_used).sum(axis=-1)

    def mean(self, sums: Floats) -> Floats:
        return np.where(self.users > 0, (sums.sum(axis=-1) * self._per_user).sum(axis=-1), np.nan)

    def linearised(self, over: Floats, under: Floats | None = None) -> Linearised:
        value = self.mean(over)
        if under is not None:
            below = self.mean(under)
            value = np.where(below != 0, value / below, np.nan)
            ratio, scale = (np.nan_to_num(x)[..., None, None] for x in (value, _over(1, below)))
            over = (over - ratio * under) * scale
        centre = _over(over.sum(axis=-1), self._in_phase)[..., None]
        return Linearised(value, (over - centre * self._users) * self._scale)

    def jackknife(self, under: Floats | None = None) -> tuple[Floats, Floats]:
        """What turns a residual into the shift from leaving its bucket out; and the arms' degrees
        of freedom, which are few where a few buckets have most of the denominator."""
        size = self._users if under is None else np.abs(under)
        leverage = size * _over(1, size.sum(axis=-1, keepdims=True))
        concentration = (self._weight**2 * (leverage**2).sum(axis=-1)).sum(axis=-1)
        by_phase = self._per_user * np.sqrt(1 - 1 / np.maximum(self._filled, 1))
        shift = self._root * by_phase[..., None] / np.where(leverage < 1, 1 - leverage, 1)
        return shift, np.fmax(1 / concentration - 1, 1)

    def if_alike(self, residuals: Floats) -> tuple[Floats, Floats]:
        """Each arm's variance and third moment, were its units like all of those in their phase."""
        whole = residuals * self._root
        squares = whole * whole
        share = _over(self._units, self._units.sum(axis=-2, keepdims=True))
        second, third = (
            (self._per_user**power * share * sums.sum(axis=-2, keepdims=True)).sum(axis=-1)
            for power, sums in ((2, squares.sum(axis=-1)), (3, np.vecdot(squares, whole)))
        )
        return second, third

    def fit(self, outcome: Linearised, blocks: Sequence[Block]) -> Fit:
        """One set of slopes serves all arms, so a small arm's outliers cannot be fitted away."""
        columns = [*(each for block in blocks for each in block.covariates), outcome]
        shape = outcome.residuals.shape
        residuals = np.stack([each.residuals.reshape(*shape[:-3], -1) for each in columns], axis=-2)
        values = np.stack([each.value for each in columns], axis=-2)
        is_known = np.isfinite(values)
        users = self.users[..., None, :] * is_known
        values = np.where(is_known, values, 0)
        common = _over((values * users).sum(axis=-1), users.sum(axis=-1))
        departures = (values - common[..., None]) * is_known
        squares = residuals @ residuals.swapaxes(-1, -2)
        rounding = 1e-18 * common**2 * self._freedom[..., None]
        slopes, left, used, has_more = self._slopes(squares, rounding, departures, blocks)
        explained = np.maximum(squares[..., -1, -1] - left, 0) / self._freedom
        return Fit(
            value=outcome.value + (slopes[..., :-1, None] * departures[..., :-1, :]).sum(axis=-2),
            residuals=(slopes[..., None, :] @ residuals).reshape(shape),
            common_variance=explained / self.users.sum(axis=-1),
            allowance=(1 + _over(used, self._freedom - used)) ** 2,
            has_more=has_more,
        )

    def _slopes(
        self, squares: Floats, rounding: Floats, departures: Floats, blocks: Sequence[Block]
    ) -> tuple[Floats, Floats, Floats, Bools]:
        """By the sweep operator, a block at a time. The slopes are negated, and end with a 1."""
        size, freedom = squares.shape[-1], self._freedom
        least = np.maximum(1e-9 * np.diagonal(squares, axis1=-2, axis2=-1), rounding)
        identity = np.broadcast_to(np.eye(size), squares.shape)
        # Each row: what is left of a column's squares, how it was made, and its arms' departures.
        state = np.concatenate([squares, identity, departures], axis=-1)
        chance = 1 / self.users - 1 / self.users.sum(axis=-1, keepdims=True)
        used, column = np.zeros(freedom.shape), 0
        has_more = are_unlike = np.zeros(freedom.shape, bool)
        for block in blocks:
            trial, added, enters = state, np.zeros(freedom.shape), block.is_allowed & (freedom > 5)
            for at in range(column, column := column + len(block.covariates)):
                row = trial[..., at, :]
                varies = row[..., at] > least[..., at]
                noise = (row[..., at] / freedom)[..., None] * chance
                is_apart = varies & (row[..., 2 * size :] ** 2 > _IMBALANCE**2 * noise).any(axis=-1)
                # Where the arms differ even in what cannot be treated, they are different people.
                if block.may_be_treated:
                    enters = enters & (are_unlike | ~is_apart)
                else:
                    are_unlike = are_unlike | (is_apart & enters)
                factor = trial[..., at] * _over(varies, row[..., at])[..., None]
                trial, added = trial - factor[..., None] * row[..., None, :], added + varies
            before, after = state[..., -1, size - 1], trial[..., -1, size - 1]
            if not block.is_certain:
                helps = (before - after) * (freedom - used - added) > _WORTHWHILE_F * added * after
                enters = enters & helps & (freedom >= _BUCKETS_FOR_A_SLOPE * (used + added))
                has_more = has_more | enters
            state, used = np.where(enters[..., None, None], trial, state), used + enters * added
        return state[..., -1, size : 2 * size], state[..., -1, size - 1], used, has_more


def _weights(units: Floats, has_variance: Bools) -> Floats:
    weights, place = np.zeros(units.shape), np.flatnonzero(units)
    arms, phases = units.shape[-2:]
    if phases == 1:
        return (units > 0).astype(float)
    arm = place // phases
    groups = (arm // arms * phases + place % phases, arm, arm // arms)
    weights.flat[place] = phase_weights(units.flat[place], has_variance.flat[place], *groups)
    return np.nan_to_num(weights)


def _over(top: Floats | Bools | float, bottom: Floats) -> Floats:
    """0 where there is nothing to divide by."""
    return top / np.where(bottom == 0, np.inf, bottom)
