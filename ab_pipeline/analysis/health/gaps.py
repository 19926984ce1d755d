"""Checks that no part of a metric's logs is missing: no day, no column and no name."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import islice

import numpy as np
import pandas as pd

from ab_pipeline.analysis.health.evidence import FAILS_BELOW, Evidence, MetricLog, metric_findings
from ab_pipeline.analysis.logs.calendar import date_text
from ab_pipeline.analysis.logs.data_end import FEWEST_MISSED_ROWS, WEEK
from ab_pipeline.metrics.filters import EventFilter
from ab_pipeline.metrics.metric import events_of
from ab_pipeline.sources.columns import key
from ab_pipeline.stats.arrays import Floats
from ab_pipeline.stats.splits import independence_p_value
from ab_pipeline.tables.internal import DAY_LENGTH
from ab_pipeline.wording import counted, listed

SPREADSHEET_ROWS = (2**16 - 1, 2**20 - 1)
_NEARLY_NONE, _NEGLIGIBLE = 0.02, 0.005
_VERSION = re.compile(r"^new|(v\d+|new)$")


def data_gaps(evidence: Evidence) -> pd.DataFrame:
    """No days are missing from a metric's logs, and no files lack its columns."""
    gaps, rows = _Gaps(evidence), []
    for log in evidence.metric_logs:
        found = list(gaps.of(log))
        detail = " ".join(found) or "No day and no column is missing from the metrics' logs."
        rows.append((log.experiment, log.plan.name, not found, float(len(found)), detail))
    return metric_findings(evidence, rows)


class _Gaps:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._lacking = evidence.faults("no_column")
        self._missing_days = cache(self._find_missing_days)
        self._blank_days = cache(self._find_blank_days)
        self._twins = cache(self._find_twins)
        files = evidence.source_files
        is_full = (files["rows"] + files["rejected"]).isin(SPREADSHEET_ROWS)
        self._cut = evidence.with_days(
            files[is_full & (files["source"] == "events")].assign(utc_day=None)
        )

    def of(self, log: MetricLog) -> Iterator[str]:
        for name in events_of([log.plan.metric]):
            yield from self._days(log, name)
            for twin, days, rows in self._twins(name):
                lost = rows[(days >= log.first_day) & (days <= log.last_day)].sum()
                if lost >= max(FEWEST_MISSED_ROWS, _NEARLY_NONE * log.inside.sum()):
                    yield (
                        f"The logs also have {counted(lost, 'event')} named '{twin}'. If that is"
                        f" '{name}' renamed, write `event: [{name}, {twin}]`."
                    )
        yield from islice(self._columns(log), 1)
        for file in log.during(self._cut)["file"][:1] if len(self._cut) else ():
            yield f"{file} has as many rows as a spreadsheet holds, so it was cut. Export it anew."

    def _days(self, log: MetricLog, name: str) -> Iterator[str]:
        until, entries = log.last_day, self._evidence.entry_days.get(log.experiment)
        if entries is not None and not self._evidence.config.experiment(log.experiment).end:
            # It may have been over long before the logs are.
            until = min(until, entries[-1] + -(-log.plan.window.wait // DAY_LENGTH))
        for first, last, is_certain in self._missing_days(name):
            first, last = max(first, log.first_day), min(last, until)
            if first <= last and (is_certain or self._had_entries(log, first, last)):
                yield (
                    f"The logs have next to no '{name}' {_dates(first, last)}, and many before and"
                    " after. Load the missing days."
                )
                return

    def _had_entries(self, log: MetricLog, first: int, last: int) -> bool:
        days = self._evidence.entry_days.get(log.experiment, np.array([]))
        return 2 * ((days >= first) & (days <= last)).sum() > last - first

    def _find_missing_days(self, name: str) -> list[tuple[int, int, bool]]:
        """Each run of them, and whether it is short beside the days around it."""
        by_day = self._evidence.daily_counts.by_day(EventFilter((name,), (), ()))
        by_day = by_day[by_day.index >= by_day.index.max() - 20 * 365] if len(by_day) else by_day
        if len(by_day) < 3:
            return []
        start = int(by_day.index[0])
        rows = np.bincount(by_day.index - start, by_day.to_numpy(float)).astype(float)
        return [(start + a, start + b, short) for a, b, short in missing_runs(rows, start)]

    def _find_twins(self, name: str) -> list[tuple[str, Floats, Floats]]:
        """Names that no metric uses, and that differ from this one only in signs or a version."""
        days = self._evidence.event_days
        used = set(map(str.lower, self._evidence.context.event_names))
        return [
            (twin, *days.loc[days["event"] == twin, ["utc_day", "row_count"]].to_numpy(float).T)
            for twin in days["event"].unique()
            if twin.lower() not in used and _VERSION.sub("", key(twin)) == key(name)
        ]

    def _columns(self, log: MetricLog) -> Iterator[str]:
        metric, blank = log.plan.name, log.blank.sum()
        is_explained = "missing" in log.plan.metric.model_fields_set
        for use in log.plan.event_uses if len(self._lacking) else ():
            columns = {use.field: use.measure.value or use.measure.distinct} if blank else {}
            columns |= {t.field: "of its `where`" for t in use.filter.tests}
            for field, column in columns.items():
                rows = log.during(self._lacking[self._lacking["field"] == field])
                rows = rows[np.array([use.filter.names(name) for name in rows["event"]], bool)]
                if field != use.field:
                    rows = rows[rows["is_in_block"].astype(bool)]
                everyone = log.inside.sum() + log.counts.unassigned
                if rows["row_count"].sum() > _NEGLIGIBLE * everyone:
                    name = f"'{column}'" if field == use.field else column
                    yield (
                        f"{counted(rows['row_count'].sum(), 'event')} of {metric} came in files"
                        f" that lack the column {name}: {listed(rows['file'].unique())}. If it was"
                        " renamed, give those files a block of their own, and name it under"
                        " `columns`."
                    )
        if not blank or is_explained:
            return
        for group in log.plan.event_groups:
            days = self._blank_days(group.events.filter, group.usable)
            if days := [day for day in days if log.first_day <= day <= log.last_day]:
                yield (
                    f"The events of {metric} have no values on {counted(len(days), 'day')}"
                    f" ({_dates(days[0], days[-1])}), and do on the others. If the column was"
                    " renamed, join the two with `coalesce` in `query`."
                )
        table = np.array([log.blank, log.counted])[:, log.inside > 0]
        shares = log.blank / np.maximum(log.inside, 1)
        # A user's events share their fate, so the test alone would find too much.
        is_large = np.ptp(shares[log.inside > 0]) > max(0.05, 2 * shares.min())
        has_own_rule = log.plan.value.blanks is not None
        if is_large and not has_own_rule and independence_p_value(table) < FAILS_BELOW:
            most = int(shares.argmax())
            yield (
                f"{shares[most]:.0%} of the events of {metric} have no value in"
                f" '{log.variants[most]}', and far fewer in another arm. Look at how that"
                " variant logs them or, if an empty value is 0, add `missing: zero`."
            )

    def _find_blank_days(self, events: EventFilter, usable: EventFilter) -> list[int]:
        rows = self._evidence.daily_counts.by_day(events)
        filled = self._evidence.daily_counts.by_day(usable).reindex(rows.index, fill_value=0)
        is_blank = filled <= _NEARLY_NONE * rows
        usual = filled[~is_blank].sum() / max(rows[~is_blank].sum(), 1)
        days = rows.index[is_blank & (rows * usual >= 5)]
        return list(days) if usual > 0.5 and rows[days].sum() >= FEWEST_MISSED_ROWS else []


def missing_runs(rows: Floats, start: int) -> Iterator[tuple[int, int, bool]]:
    """The places of the days with next to no rows, where their neighbours and weekday have many."""
    before = np.maximum.accumulate(rows)
    after = np.maximum.accumulate(rows[::-1])[::-1]
    is_low = rows <= _NEARLY_NONE * np.minimum(before, after)
    edges = np.flatnonzero(np.diff(is_low, prepend=False, append=False)).reshape(-1, 2)
    for first, stop in edges.tolist():
        sides = rows[max(first - WEEK, 0) : first], rows[stop : stop + WEEK]
        usual = min(np.median(side) if len(side) else 0 for side in sides)
        # Day 1 was a Friday.
        days_off = (1, 2) if (start + first) % WEEK == 1 and stop - first == 2 else (2, 3)
        due = 0.0
        for at in range(first, min(stop, first + 4 * WEEK)):
            alike = [
                rows[d]
                for d in range(at - 4 * WEEK, at + 5 * WEEK, WEEK)
                if 0 < d < len(rows) - 1 and not first <= d < stop
            ]
            # With no other week to go by, any day from Friday to Sunday may be a day off.
            is_weekend = stop - first <= 2 and (start + at) % WEEK in days_off
            due += min(usual, np.median(alike)) if alike else usual * (not is_weekend)
        if due >= FEWEST_MISSED_ROWS and rows[first:stop].sum() <= _NEARLY_NONE * due:
            yield first, stop - 1, stop - first <= min(WEEK, 2 * min(map(len, sides)))


def _dates(first: int, last: int) -> str:
    since, until = date_text(first), date_text(last)
    return f"on {since}" if first == last else f"from {since} to {until}"
