"""Days and instants in the project's time zone, and where the data stop."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Self
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from ab_pipeline.config.project import Config
from ab_pipeline.config.zones import zone_named
from ab_pipeline.metrics.totals import microseconds
from ab_pipeline.stats.arrays import Ints
from ab_pipeline.tables.internal import BEGINNING, DAY_LENGTH

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_AGES = 1000 * 365 * DAY_LENGTH
# Rows past a silence of so many days are wrong clocks, if they are under this share of all rows.
_FAR_OUTLIERS = ((90, 0.01), (300, 0.1), (5 * 365, 0.51))


@dataclass(frozen=True)
class Calendar:
    zone: ZoneInfo

    @classmethod
    def of(cls, config: Config) -> Self:
        return cls(zone_named(config.timezone))

    def start_of(self, moment: date | datetime) -> int:
        instant = moment if isinstance(moment, datetime) else datetime.combine(moment, time())
        return microseconds(instant.replace(tzinfo=instant.tzinfo or self.zone) - _EPOCH)

    def just_after(self, moment: date | datetime) -> int:
        if isinstance(moment, datetime):
            return self.start_of(moment) + 1
        return self.start_of(moment + timedelta(days=1))

    def moment_of(self, instant: float) -> datetime:
        return (_EPOCH + timedelta(microseconds=int(instant))).astimezone(self.zone)

    def day_of(self, instant: int) -> int:
        return (self.moment_of(instant).date() - _EPOCH.date()).days

    def midnight(self, day: int) -> int:
        return self.start_of(_EPOCH.date() + timedelta(day))

    def days_of(self, since: int, until: int) -> tuple[int, int]:
        """The first and last day of a span, which may have no beginning or no end."""
        first = self.day_of(since) if abs(since) < _AGES else BEGINNING
        return first, self.day_of(until - 1) if abs(until) < _AGES else -BEGINNING

    def whole_days(self, since: int, until: int) -> tuple[int, int]:
        first, last = self.days_of(since, until)
        return (
            since if first == BEGINNING else self.midnight(first),
            until if last == -BEGINNING else self.midnight(last + 1),
        )

    def clock_changes(self, first_day: int, last_day: int) -> pd.DataFrame:
        """Shifts that put every midnight of these days on a multiple of a day's length."""
        days = np.arange(first_day, last_day + 2)
        midnights = np.array([self.midnight(int(day)) for day in days])
        shifts = np.diff(days * DAY_LENGTH - midnights, prepend=0)
        # The noon before a changed midnight is far from both ends of its day.
        since = np.append(BEGINNING, midnights[1:] - DAY_LENGTH // 2)
        return pd.DataFrame({"since": since, "shift": shifts})[shifts != 0]


def as_dates(day_numbers: pd.Series) -> pd.Series:
    return pd.to_datetime(day_numbers, unit="D")


def date_text(day_number: float) -> str:
    return str(np.datetime64(int(day_number), "D"))


def usual_days(rows_by_day: pd.Series, anchors: Ints) -> tuple[int, int]:
    """The first and last day, far outliers aside. No anchor is an outlier, however far."""
    days, rows = rows_by_day.index.to_numpy(int), rows_by_day.to_numpy(float)
    share_before = np.cumsum(rows)[:-1] / rows.sum()
    anchors = np.append(anchors, days[np.searchsorted(np.cumsum(rows), rows.sum() / 2)])
    silence = np.diff(days)
    tolerated = np.max([share * (silence > length) for length, share in _FAR_OUTLIERS], axis=0)
    starts = days[1:][(share_before < tolerated) & (days[1:] <= anchors.min())]
    ends = days[:-1][(1 - share_before < tolerated) & (days[:-1] >= anchors.max())]
    return int(starts.max(initial=days[0])), int(ends.min(initial=days[-1]))
