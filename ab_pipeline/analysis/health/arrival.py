"""Checks that a running experiment's data keep coming."""

from collections.abc import Iterator
from datetime import timedelta

import numpy as np
import pandas as pd

from ab_pipeline.analysis.health.evidence import Clock, Evidence, findings
from ab_pipeline.analysis.logs.calendar import Calendar, date_text
from ab_pipeline.analysis.logs.data_end import FEWEST_MISSED_ROWS, WEEK
from ab_pipeline.config.project import Config
from ab_pipeline.metrics.metric import events_of
from ab_pipeline.metrics.totals import microseconds
from ab_pipeline.wording import counted, listed

FEWEST_ACTIVE_DAYS = 3
_ADVICE = "Look at the export of the logs or, if the experiment is over, set its `end`."

Silence = tuple[int, str]
"""Its length in days, and a sentence about it."""


def data_arriving(evidence: Evidence) -> pd.DataFrame:
    """A running experiment's assignments and events still arrive."""
    overdue = overdue_experiments(evidence.config, evidence.analysis_windows, evidence.clock)
    feeds = _Feeds(evidence)
    rows = []
    for name, last_day in _running(evidence.analysis_windows):
        silences = list(feeds.silences(name, last_day))
        if name in overdue:
            silences.append(overdue[name])
        days, sentence = max(silences, default=(0, f"The data reach {date_text(last_day)}."))
        rows.append((name, not silences, days, sentence + _late_metrics(evidence, name, last_day)))
    return findings(rows, _ADVICE)


def _late_metrics(evidence: Evidence, experiment: str, last_day: int) -> str:
    config, stops, calendar = evidence.config, evidence.context.timing.stops, evidence.calendar
    own = [name for name in config.metrics_of(config.experiment(experiment)) if name in stops]
    late = [name for name in own if calendar.day_of(stops[name] - 1) < last_day]
    if not late:
        return ""
    day = date_text(calendar.day_of(min(stops[name] for name in late) - 1))
    return (
        f" The events of {listed(late)} stop earlier, from {day} on, and windows close there."
        " If nothing more is to come, set `as_of`."
    )


def overdue_experiments(
    config: Config, analysis_windows: pd.DataFrame, clock: Clock
) -> dict[str, Silence]:
    """When all data stop together, only the clock can tell. Nothing else in a run reads it."""
    if config.as_of:
        return {}
    calendar = Calendar.of(config)
    today, patience = calendar.day_of(clock.now), _patience(config)
    # Old logs that have just been put in place are a look at the past, not a feed that stopped.
    files_are_old = today - calendar.day_of(clock.last_delivery) > patience
    overdue = {}
    for name, last_day in _running(analysis_windows):
        settings, days = config.experiment(name), today - last_day
        followed_from = clock.now - microseconds(settings.follow_up)
        is_due = settings.end is not None and calendar.just_after(settings.end) > followed_from
        if days > patience and (is_due or files_are_old):
            length = counted(days, "day")
            overdue[name] = days, f"The data stop on {date_text(last_day)}, {length} ago."
    return overdue


class _Feeds:
    """Finds one kind of row that stopped while the others went on."""

    def __init__(self, evidence: Evidence) -> None:
        self._config = evidence.config
        entries, events = evidence.daily_entries, evidence.event_days
        days = entries["day"].to_numpy("datetime64[D]").astype(int)
        self._entries = entries.assign(day=days).groupby(["experiment", "day"])["users"].sum()
        self._events = {
            event: rows.groupby("utc_day")["row_count"].sum()
            for event, rows in events.groupby(events["event"].str.lower())
        }

    def silences(self, name: str, last_day: int) -> Iterator[Silence]:
        config, settings = self._config, self._config.experiment(name)
        metrics = [config.metrics[metric] for metric in config.metrics_of(settings)]
        named = [*events_of(metrics), *settings.trigger_events]
        feeds = {f"event '{event}'": self._events.get(event.lower()) for event in named}
        # With no `end`, enrolment may have closed on purpose; `entries_stopped` speaks of that.
        is_enrolling = settings.end and date_text(last_day) <= settings.end.isoformat()[:10]
        if is_enrolling and name in self._entries:
            feeds["new user"] = self._entries[name]
        for what, rows_by_day in feeds.items():
            if rows_by_day is not None and (days := self._silent_days(rows_by_day, last_day)):
                yield (
                    days,
                    f"The last {what} came on {date_text(last_day - days)},"
                    f" {counted(days, 'day')} before the other data stop.",
                )

    def _silent_days(self, rows_by_day: pd.Series, last_day: int) -> int:
        """0 unless the silence is longer than the patience, than any before it, and than chance."""
        days, rows = rows_by_day.index.to_numpy(int), rows_by_day.to_numpy(float)
        days, rows = days[days <= last_day + 1], rows[days <= last_day + 1]
        if len(days) < FEWEST_ACTIVE_DAYS:
            return 0
        silent, daily_rows = int(last_day - days[-1]), rows[days > days[-1] - WEEK].sum() / WEEK
        is_long = silent > max(_patience(self._config), np.diff(days[-28:]).max())
        return silent if is_long and silent * daily_rows >= FEWEST_MISSED_ROWS else 0


def _running(analysis_windows: pd.DataFrame) -> Iterator[tuple[str, int]]:
    running = analysis_windows[~analysis_windows["has_ended"]]
    return zip(running["experiment"], running["last_day"].tolist(), strict=True)


def _patience(config: Config) -> float:
    return config.schedule.stale_after / timedelta(days=1)
