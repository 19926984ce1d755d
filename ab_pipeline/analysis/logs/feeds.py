"""The rows of one kind by UTC day, and whether a silence or a trickle after them is natural."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ab_pipeline.stats.arrays import Ints
from ab_pipeline.tables.internal import DAY_LENGTH

FEWEST_MISSED_ROWS = 20
"""A rare event is often silent by chance, so a silence counts where this many rows were due."""
WEEK = 7
_STRAY_SHARE, _CLIFF = 0.02, 0.1


@dataclass(frozen=True)
class Feed:
    days: Ints
    """Those with rows, in order."""
    rows: Ints
    last_at: Ints

    @classmethod
    def of(cls, counts: pd.DataFrame) -> "Feed":
        """From rows with `utc_day`, `row_count` and `last_at`."""
        day, rows, last_at = counts[["utc_day", "row_count", "last_at"]].to_numpy(np.int64).T
        days, at = np.unique(day, return_inverse=True)
        latest = np.full(len(days), np.iinfo(np.int64).min)
        np.maximum.at(latest, at, last_at)
        return cls(days, np.bincount(at, rows).astype(np.int64), latest)

    @property
    def until(self) -> int:
        return int(self.last_at[-1]) + 1

    @property
    def is_dwindling(self) -> bool:
        days = 1 + self.until % DAY_LENGTH / DAY_LENGTH
        return bool(self.rows[-2:].sum() / days < 0.6 * self.rows[-WEEK:].max())

    @property
    def usual_quiet(self) -> int:
        """How long before the end of a day its last row comes, on the week's whole days."""
        times = self.last_at[-WEEK - 1 :] % DAY_LENGTH
        earlier = times[:-1] if times.any() else times  # Dates with no time stand for whole days.
        return DAY_LENGTH - int(np.median(earlier)) if len(earlier) else 0

    def up_to(self, day: int) -> "Feed":
        kept = self.days <= day
        return Feed(self.days[kept], self.rows[kept], self.last_at[kept])

    def between(self, first: int, last: int) -> int:
        return int(self.rows[(self.days >= first) & (self.days <= last)].sum())

    def stops_before(self, instant: int) -> bool:
        """Whether the silence up to that instant is improbable at the recent rate."""
        if len(self.days) < 2 or instant <= self.until:
            return False
        pause, last = np.diff(self.days).max(), int(self.days[-1])
        comes_in_batches = pause > WEEK and instant - self.until <= pause * DAY_LENGTH
        earlier_week = self.between(last - 2 * WEEK + 1, last - WEEK)
        has_died_away = (
            self.between(last - WEEK + 1, last) < _CLIFF * earlier_week
            or self.between(last - 2, last) < _STRAY_SHARE * self.between(last - WEEK + 1, last)
        ) and self.rows[-2:].sum() < FEWEST_MISSED_ROWS
        return not (comes_in_batches or has_died_away) and self.due(instant) >= FEWEST_MISSED_ROWS

    def due(self, instant: int) -> float:
        """The rows to expect after the last, up to an instant, weekdays and nights allowed for."""
        first, last = int(self.days[0]), int(self.days[-1])
        since = max(first, last - WEEK)
        rate = self.between(since, last) / max(self.until / DAY_LENGTH - since, 1)
        closing = (last + 1) * DAY_LENGTH - self.usual_quiet

        def usual(day: int) -> float:
            weekday = day - WEEK * ((day - last) // WEEK + 1)
            return min(self.between(weekday, weekday), rate) if weekday > first else rate

        due = usual(last) * max(min(closing, instant) - self.until, 0) / DAY_LENGTH
        for day in range(last + 1, min(instant // DAY_LENGTH, last + 8 * WEEK) + 1):
            due += usual(day) * min(instant / DAY_LENGTH - day, 1)
        return float(due)

    def last_busy_day(self) -> int:
        """Where the volume ends, if only a few rows are dated well beyond it. Else the last day."""
        days, rows = self.days, self.rows
        later = rows.sum() - np.cumsum(rows)
        largest_later = np.append(np.maximum.accumulate(rows[::-1])[::-1][1:], 0)
        edge = np.maximum(rows, np.append(0, rows[:-1]))
        is_cliff = (later <= _STRAY_SHARE * rows.sum()) & (largest_later <= _CLIFF * edge)
        for at in np.flatnonzero(is_cliff[:-1]):
            # A day that has only begun is small, but far above the strays.
            while at + 2 < len(days) and days[at + 1] == days[at] + 1:
                if rows[at + 1] <= 3 * largest_later[at + 1] + 2:
                    break
                at += 1
            is_apart = days[at + 1] - days[at] > 2 or days[-1] - days[at] > WEEK
            if is_apart and later[at] <= _STRAY_SHARE * self.up_to(days[at]).due(self.until):
                return int(days[at])
        return int(days[-1])
