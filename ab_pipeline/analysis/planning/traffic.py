"""How many users a test gathers as the days pass."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ab_pipeline.stats.arrays import Floats

MOST_DAYS = 730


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
