"""The one pass over all events, by day: each name's rows, and those that each filter picks."""

import numpy as np
import pandas as pd

from ab_pipeline.analysis.outputs import produces
from ab_pipeline.config.project import Config
from ab_pipeline.config.zones import zone_named
from ab_pipeline.metrics.context import TemplateContext
from ab_pipeline.metrics.filters import EventFilter
from ab_pipeline.metrics.plans import MetricPlan
from ab_pipeline.metrics.timing import Timing
from ab_pipeline.tables.event_counts import DAILY_EVENT_COUNTS
from ab_pipeline.tables.internal import DAY_LENGTH
from ab_pipeline.tables.runs import EVENT_DAYS

QUARTER = DAY_LENGTH // 96
ALL, AT_MIDNIGHT = -1, -2
"""Beside the places of `context.conditions`. Midnight's quarter of the UTC day is taken off."""
_FEWEST_DATES, _SHARE_OF_DATES = 20, 0.1


@produces(EVENT_DAYS, DAILY_EVENT_COUNTS)
def count_events(
    config: Config, context: TemplateContext, event_quarters: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    days = event_quarters.groupby(["event", "utc_day"], as_index=False, observed=True).agg(
        row_count=("row_count", "sum"), last_at=("last_at", "max")
    )
    used = event_quarters.dropna(subset="used_quarter")
    quarter = used["used_quarter"].to_numpy(np.int64)
    instants = pd.DatetimeIndex((quarter * QUARTER).astype("datetime64[us]"), tz="UTC")
    zones = {config.timezone, *(block.timezone for block in config.sources.events)}
    clocks = {
        zone: instants.tz_convert(zone_named(zone)).tz_localize(None).to_numpy().astype(np.int64)
        for zone in filter(None, zones)
    }
    is_midnight = np.any([clock % DAY_LENGTH == 0 for clock in clocks.values()], axis=0)
    keys = used[["event", "utc_day"]].assign(day_number=clocks[config.timezone] // DAY_LENGTH)
    counted = [
        (ALL, used["row_count"]),
        (AT_MIDNIGHT - quarter % 96, used["at_start"] * is_midnight),
        *((at, used[f"meets_{at}"]) for at in range(len(context.conditions))),
    ]
    rows = pd.concat(keys.assign(condition=c, row_count=n)[n > 0] for c, n in counted)
    return days, rows.groupby([*keys, "condition"], as_index=False, observed=True).sum()


def dates_among(counts: pd.DataFrame) -> Timing:
    """An event has dates and no times where all of its rows are at midnight, or far too many."""
    names, is_midnight = counts["event"].str.lower(), counts["condition"] <= AT_MIDNIGHT
    if not is_midnight.any():
        return Timing()
    rows = counts["row_count"].where(counts["condition"] == ALL, 0).groupby(names).sum()
    dates = counts["row_count"].where(is_midnight, 0).groupby(names).sum()
    is_dated = (dates == rows) | ((dates >= _FEWEST_DATES) & (dates >= _SHARE_OF_DATES * rows))
    dated = tuple(rows.index[is_dated])
    own = counts[is_midnight & names.isin(dated)]
    return Timing(
        dated=dated,
        midnights=tuple(int(AT_MIDNIGHT - at) * QUARTER for at in sorted(set(own["condition"]))),
        dated_since=int(own["utc_day"].min()) * DAY_LENGTH if dated else 0,
    )


class DailyEventCounts:
    """The table `daily_event_counts`, to be asked for a filter's rows by local day."""

    def __init__(self, context: TemplateContext, counts: pd.DataFrame) -> None:
        self._conditions = {each: at for at, each in enumerate(context.conditions)}
        self._names, self._name = np.unique(counts["event"].to_numpy(str), return_inverse=True)
        self._condition, self._day, self._rows = (
            counts[["condition", "day_number", "row_count"]].to_numpy(np.int64).T
        )
        self._known: dict[EventFilter, pd.Series] = {}

    def by_day(self, picked: EventFilter) -> pd.Series:
        if picked not in self._known:
            is_named = np.array([picked.names(name) for name in self._names], bool)
            own = is_named[self._name] & (self._condition == self._conditions.get(picked, ALL))
            days, at = np.unique(self._day[own], return_inverse=True)
            self._known[picked] = pd.Series(np.bincount(at, self._rows[own]), days, np.int64)
        return self._known[picked]

    def total(self, *filters: EventFilter) -> int:
        return sum(int(self.by_day(picked).sum()) for picked in filters)

    def has_blanks(self, plan: MetricPlan) -> bool:
        return any(self.total(g.usable) < self.total(g.events.filter) for g in plan.event_groups)
