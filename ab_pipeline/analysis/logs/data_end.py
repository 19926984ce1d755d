"""Where the data stop: for the whole project, and for each metric whose events lag behind."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ab_pipeline.analysis.logs.calendar import Calendar, usual_days
from ab_pipeline.config.project import Config
from ab_pipeline.metrics.fields import used_metrics
from ab_pipeline.metrics.metric import Metric, events_of
from ab_pipeline.stats.arrays import Ints
from ab_pipeline.tables.internal import BEGINNING, DAY_LENGTH

FEWEST_MISSED_ROWS = 20
"""A rare event is often silent by chance, so a silence counts where this many rows were due."""
WEEK = 7
_STRAY_SHARE, _CLIFF = 0.02, 0.1
NEVER = -BEGINNING
LONGEST_LAG = 14 * DAY_LENGTH
"""An event that is silent for longer is no longer logged, and nothing waits for it."""
_GOES_ON = 0.05
_HOUR = DAY_LENGTH // 24


@dataclass(frozen=True)
class Feed:
    """The rows of one kind by UTC day. It tells whether a silence after them is natural."""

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


@dataclass(frozen=True)
class Horizon:
    """Where the project's data begin and stop. The instants are just after the last that counts."""

    first_day: int
    last_day: int
    entries_until: int
    events_until: int
    far_rows: int = 0
    stops: Mapping[str, int] = field(default_factory=dict)
    """For each metric whose data stop before the others, that instant."""
    awaited: Mapping[str, int] = field(default_factory=dict)
    """Those of the stops after which more is yet to come."""
    quiet: int = 0
    """How long before its end a day's last row usually comes."""

    def complete_until(self, metrics: Iterable[str]) -> int:
        return min([self.events_until, *(self.awaited.get(name, NEVER) for name in metrics)])

    def longest_wait(self, metrics: Mapping[str, Metric], until: int) -> int:
        """How long before an instant a user must have entered to count for all these metrics."""
        waits = ((m.window.wait, self.stops.get(name, until)) for name, m in metrics.items())
        return max((wait + max(until - stop, 0) for wait, stop in waits if wait), default=0)


def horizon_of(
    config: Config, assignment_days: pd.DataFrame, event_days: pd.DataFrame, dated: Collection[str]
) -> Horizon:
    """`dated` names the events that have no time of day."""
    calendar = Calendar.of(config)
    entries = assignment_days.dropna().sort_values("utc_day")
    events = event_days.assign(event=event_days["event"].str.lower())
    # Such rows are marked by a microsecond or two.
    events["last_at"] += 2 * events["event"].isin(dated)
    if entries.empty and events.empty:
        return Horizon(0, 0, NEVER, NEVER)
    everything = Feed.of(pd.concat([entries, events]))
    # A new experiment after a long pause is no outlier, so each one's middle day anchors the span.
    by_experiment = entries.groupby("experiment")["row_count"]
    past_middle = entries[2 * by_experiment.cumsum() >= by_experiment.transform("sum")]
    anchors = past_middle.groupby("experiment")["utc_day"].min().to_numpy(int)
    first, last = usual_days(pd.Series(everything.rows, everything.days), anchors)
    first_day, usual = calendar.day_of(first * DAY_LENGTH), everything.up_to(last)
    if config.as_of:
        until = calendar.just_after(config.as_of)
        last_day = calendar.day_of(min(until, usual.until) - 1)
        return Horizon(min(first_day, last_day), last_day, until, until)

    metrics = used_metrics(config)
    used = events[events["event"].isin([name.lower() for name in events_of(metrics.values())])]
    feeds = {name: Feed.of(own) for name, own in used[used["utc_day"] <= last].groupby("event")}
    busy = usual.last_busy_day()
    busy = busy if busy >= anchors.max(initial=busy) else last
    # A rare event that goes on after the others, as purchases do after a mailing, is no stray.
    going_on = {name for name, feed in feeds.items() if _goes_on(feed, busy)}
    last = max((int(feeds[name].days[-1]) for name in going_on), default=busy)
    latest, busy_until = usual.up_to(last).until, usual.up_to(busy).until

    def stop_of(feed: Feed, is_dated: bool, until: int) -> int:
        if is_dated:  # A date stands for its whole day.
            feed = Feed(feed.days, feed.rows, feed.last_at + DAY_LENGTH - 3)
        return feed.until if feed.stops_before(until) else until

    timely = events[events["utc_day"] <= last]
    events_until = latest
    if len(timely):
        ends_on_a_date = timely["event"].iloc[timely["last_at"].argmax()] in dated
        events_until = stop_of(Feed.of(timely), ends_on_a_date, latest)
    until_busy = min(busy_until, events_until)
    feeds = {name: feed if name in going_on else feed.up_to(busy) for name, feed in feeds.items()}
    ends = {
        name: stop_of(feed, name in dated, events_until if name in going_on else until_busy)
        for name, feed in feeds.items()
    }
    entered = Feed.of(entries).up_to(busy)
    ends |= {name: events_until for name, feed in feeds.items() if _echoes(feed, entered)}
    stops = {
        name: stop
        for name, metric in metrics.items()
        if (stop := min(_ends_of(metric, feeds, ends), default=NEVER)) < events_until
    }
    over = {ends[name] for name, feed in feeds.items() if _follows(feed, ends[name], entered)}
    awaited = {
        name: until_busy if stop in over else stop
        for name, stop in stops.items()
        if stop + LONGEST_LAG > until_busy
    }
    far_rows = int(everything.rows[everything.days > last + 2].sum())
    last_day = calendar.day_of(latest - 1)
    quiet = usual.up_to(last).usual_quiet
    return Horizon(first_day, last_day, latest, events_until, far_rows, stops, awaited, quiet)


def _goes_on(feed: Feed, day: int) -> bool:
    return feed.between(day + 1, day + WEEK) > _GOES_ON * feed.between(day - WEEK + 1, day)


def _follows(feed: Feed, stop: int, entries: Feed) -> bool:
    """What stops when the last users enter, or dwindles after that, is not waited for."""
    delay = stop - entries.last_at.max(initial=BEGINNING)
    return bool(len(feed.days) and delay >= -_HOUR and (delay < DAY_LENGTH or feed.is_dwindling))


def _echoes(feed: Feed, entries: Feed) -> bool:
    """A trial's renewals begin and end as long after the entries do. They are over, not late."""
    if not (len(feed.days) and len(entries.days)):
        return False
    began, ended = feed.days[[0, -1]] - entries.days[[0, -1]]
    return bool(began > 2 and abs(ended - began) <= 1)


def _ends_of(metric: Metric, feeds: Mapping[str, Feed], ends: Mapping[str, int]) -> Iterator[int]:
    """Of the names in one list, one that was given up or renamed does not stop the others."""
    for measure in metric.measures:
        names = {name.lower() for name in measure.event} & ends.keys()
        latest = max(map(ends.__getitem__, names), default=0)
        for name in names:
            others = [feeds[other] for other in names if ends[other] > ends[name]]
            is_given_up = ends[name] + LONGEST_LAG < latest
            if not (others and (is_given_up or _took_over(others, feeds[name], ends[name]))):
                yield ends[name]


def _took_over(others: list[Feed], own: Feed, stop: int) -> bool:
    day = stop // DAY_LENGTH
    gain = sum(f.between(day + 1, day + 1) - f.between(day - 1, day - 1) for f in others)
    began = any(day - WEEK <= f.days[0] > own.days[0] + 1 for f in others)
    return began and gain >= own.between(day - 1, day - 1) / 4
