"""Percentiles of events that cluster by user, from the values at a grid of ranks around them."""

from dataclasses import dataclass

import numpy as np

from ab_pipeline.stats.arrays import Floats, Ints
from ab_pipeline.stats.bootstrap import bootstrap_variance


@dataclass(frozen=True)
class Grid:
    """Each arm's values at evenly spaced ranks. The middle one is the percentile."""

    events: Floats
    target_rank: Floats
    rank_step: Floats
    values: Floats
    """(arm, edge)."""
    last_ranks: Floats
    """(arm, edge): the events at or below each value, which ties make more than its rank."""
    gap: Floats
    """From the percentile to the farther of the two values beside it."""

    @property
    def middle(self) -> int:
        return self.values.shape[1] // 2

    @property
    def percentile(self) -> Floats:
        return self.values[:, self.middle]

    @property
    def tie_variance(self) -> Floats:
        """Among ties, chance moves a percentile by a whole gap, which must never be a finding."""
        return self.gap**2 / 4

    def at(self, ranks: Floats, arms: Ints) -> Floats:
        """The values at ranks (arm, ...), read between the edges."""
        offset = (ranks - self.target_rank[arms, None]) / self.rank_step[arms, None]
        place = np.clip(offset + self.middle, 0, 2 * self.middle)
        left = np.minimum(np.nan_to_num(place).astype(int), 2 * self.middle - 1)
        low, high = self.values[arms[:, None], left], self.values[arms[:, None], left + 1]
        return low + (place - left) * (high - low)


def outer_variance(grid: Grid, share_variance: Floats, critical: Floats) -> Floats:
    """From the values at the ranks p ± z√V (Deng, Knoblich and Lu, 2018)."""
    reach = critical * np.sqrt(share_variance) * grid.events
    ranks = grid.target_rank[:, None] + np.outer(reach, [-1, 1])
    low, high = grid.at(ranks, np.arange(len(reach))).T
    return ((high - low) / (2 * critical)) ** 2 + grid.tie_variance


def resampled_variance(grid: Grid, arm: Ints, events_from_edge: Floats) -> Floats:
    """The bootstrap's. A row is a bucket: all of its events, then those of each later edge."""
    # The counts above each edge. The last edge, past the grid, only adds to them.
    above = np.cumsum(events_from_edge[:, :0:-1], axis=1)[:, ::-1]

    def percentile(sums: Floats, arms: Ints) -> Floats:
        events = sums[:, 0].astype(float)
        target = (1 - (grid.target_rank[arms] - 0.5) / grid.events[arms])[:, None] * events
        is_below = sums[:, 1:] > target.astype(sums.dtype)[:, None]
        right = np.clip(is_below.sum(axis=1, dtype=np.int16), 1, 2 * grid.middle)
        high, low = (np.take_along_axis(sums, e[:, None], axis=1)[:, 0] for e in (right, right + 1))
        part = np.clip(np.where(high > low, (high - target) / (high - low), target < low), 0, 1)
        first, last = (grid.last_ranks[arms[:, None], edge] for edge in (right - 1, right))
        return np.where(events > 0, grid.at(first + part * (last - first) + 0.5, arms), np.nan)

    # Counts are exact in single precision, which halves the cost of the product.
    sums: np.ndarray = np.hstack([events_from_edge[:, :1], above], dtype=np.float32)
    return bootstrap_variance(arm, sums, percentile) + grid.tie_variance
