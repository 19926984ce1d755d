"""The totals for each user that metrics are made of. Metrics that need the same one share it.

A type of metric asks `Totals` for what it needs, and gets SQL over the columns of `user_totals`.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Literal, TypeVar

from ab_pipeline.config.metrics import Measure
from ab_pipeline.metrics.filters import EventFilter, alias_of

Function = Literal["sum", "min", "max"]
"""These give the same answer over days' results as over the events themselves."""


def microseconds(duration: timedelta | None) -> int:
    return duration // timedelta(microseconds=1) if duration else 0


@dataclass(frozen=True)
class Window:
    """The microseconds after entry in which events count. A `within` of 0 never closes."""

    after: int = 0
    within: int = 0
    is_pre_period: bool = False
    until: int = 0
    """The instant at which the metric's data stop, where that is before the others'."""

    @property
    def wait(self) -> int:
        """How long after entry a user starts to count: once it has closed, or else begun."""
        return self.within or (self.after and self.after + 1)


PRE_PERIOD = Window(is_pre_period=True)


@dataclass(frozen=True)
class DayColumn:
    """A column of `user_days`: a function of a term, over a day's events that pass a filter."""

    function: Function
    filter: EventFilter
    term: str | None
    """SQL over `events`. With none, the events are counted."""
    name: str = field(default="", compare=False)


@dataclass(frozen=True)
class EventColumn:
    """A column of `metric_events`, for what a day's sums cannot tell."""

    filter: EventFilter
    term: str
    name: str = field(default="", compare=False)


@dataclass(frozen=True)
class Funnel:
    steps: tuple[EventColumn, ...]
    step_within: int
    name: str = field(default="", compare=False)

    def repeats(self, step: int) -> list[int]:
        """The earlier steps that an event of this one could also be. Steps count from 1."""
        own = self.steps[step - 1].filter
        return [at for at in range(1, step) if self.steps[at - 1].filter.shares_a_name(own)]


@dataclass(frozen=True)
class Milestone:
    """The first time in a window of each different value, each active day or a funnel's step."""

    window: Window
    value: EventColumn | None = None
    active: DayColumn | None = None
    funnel: Funnel | None = None
    step: int = 0
    name: str = field(default="", compare=False)


@dataclass(frozen=True)
class Total:
    """A column of `user_totals`: a function of a column of `entry_activity`, over a window."""

    function: Function
    column: str
    window: Window
    is_first_count: bool = False
    """It is not of the column, but of the instants of the rows where that is above 0."""
    name: str = field(default="", compare=False)


Named = TypeVar("Named", DayColumn, EventColumn, Funnel, Milestone, Total)


class Catalog:
    """All that a project's metrics have asked for, each once and under a name."""

    def __init__(self, exact_events: Collection[str]) -> None:
        self.exact_events = exact_events
        self._known: dict[type, dict[object, object]] = {}

    def named(self, wanted: Named, stem: str) -> Named:
        known = self._known.setdefault(type(wanted), {})
        found = known.setdefault(wanted, replace(wanted, name=f"{stem}_{len(known)}"))
        assert isinstance(found, type(wanted))
        return found

    def all(self, kind: type[Named]) -> list[Named]:
        return [each for each in self._known.get(kind, {}).values() if isinstance(each, kind)]


class Totals:
    """What one metric can know of a user in one window. Each method returns SQL."""

    def __init__(self, catalog: Catalog, window: Window) -> None:
        self._catalog, self.window = catalog, window
        self.used: dict[str, Total] = {}
        self.outcomes: dict[str, None] = {}

    def amount(self, measure: Measure) -> str:
        """The measure's number, less its `minus`. It is 0 for a user who has none."""
        subtracted = f" - {self.gross(measure.subtracted)}" if measure.subtracted else ""
        return self.gross(measure) + subtracted

    def gross(self, measure: Measure) -> str:
        if measure.column:
            return f"coalesce({self.outcome(measure.column)}, 0)"
        if measure.distinct:
            return self._count_of(Milestone(self.window, value=self.event_values(measure)))
        if not measure.value:
            return self.events(measure)
        value = _value(measure)
        if measure.per_user == "first" or measure.per_user == "last":
            # Values at one instant are in the order of their size, whatever the order of the rows.
            timed = f"{{'instant': events.happened_at, 'amount': {value}}}"
            function: Function = "min" if measure.per_user == "first" else "max"
            total = self._of_days(DayColumn(function, self._filled(measure), timed))
            return f"coalesce(struct_extract({total}, 'amount'), 0)"
        return f"coalesce({self._over_days(measure.per_user, measure, value)}, 0)"

    def has_amount(self, measure: Measure) -> str:
        if measure.column:
            return f"{self.outcome(measure.column)} is not null"
        return f"{self.values(measure) if measure.value else self.events(measure)} > 0"

    def events(self, measure: Measure) -> str:
        return f"coalesce({self._over_days('sum', measure, None)}, 0)"

    def values(self, measure: Measure) -> str:
        """The number of events whose `value` is not empty."""
        return f"coalesce({self._of_days(DayColumn('sum', self._filled(measure), None))}, 0)"

    def first_at(self, measure: Measure) -> str:
        """The instant of the first event, or NULL."""
        return self._over_days("min", measure, "events.happened_at")

    def first_day(self, measure: Measure) -> str:
        """An instant on the day of the first event, or NULL. It is cheaper than `first_at`."""
        return self.first_counted(self.counter(self.filter(measure)))

    def first_counted(self, column: DayColumn) -> str:
        return self._total("min", column.name, is_first_count=True)

    def active_days(self, measure: Measure) -> str:
        return self._count_of(Milestone(self.window, active=self.counter(self.filter(measure))))

    def steps_at(self, steps: Sequence[Measure], step_within: timedelta | None) -> list[str]:
        """The instant at which each step was first reached in order, or NULL."""
        columns = tuple(self._event_column(step, "true") for step in steps)
        funnel = self._catalog.named(Funnel(columns, microseconds(step_within)), "funnel")
        later = (Milestone(self.window, funnel=funnel, step=at + 1) for at in range(1, len(steps)))
        return [self.first_at(steps[0]), *(self._of_milestone("min", step) for step in later)]

    def outcome(self, column: str, kind: str = "number") -> str:
        """A column of a one-row-per-user file. An empty cell is NULL."""
        alias = alias_of("outcome", kind, column)
        self.outcomes[alias] = None
        return alias

    def event_values(self, measure: Measure) -> EventColumn:
        """Each event's own `value` or `distinct`."""
        return self._event_column(measure, _value(measure))

    def filter(self, measure: Measure) -> EventFilter:
        return EventFilter.of(measure, self._catalog.exact_events)

    def counter(self, picked: EventFilter) -> DayColumn:
        return self._catalog.named(DayColumn("sum", picked, None), "measure")

    def count(self, column: DayColumn) -> str:
        return f"coalesce({self._of_days(column)}, 0)"

    @property
    def events_until(self) -> str:
        return f"least(events_until, {self.window.until})" if self.window.until else "events_until"

    def _filled(self, measure: Measure) -> EventFilter:
        return replace(self.filter(measure), filled=field_of(measure))

    def _event_column(self, measure: Measure, term: str) -> EventColumn:
        return self._catalog.named(EventColumn(self.filter(measure), term), "picked")

    def _over_days(self, function: Function, measure: Measure, term: str | None) -> str:
        return self._of_days(DayColumn(function, self.filter(measure), term))

    def _of_days(self, column: DayColumn) -> str:
        return self._total(column.function, self._catalog.named(column, "measure").name)

    def _count_of(self, milestone: Milestone) -> str:
        return f"coalesce({self._of_milestone('sum', milestone)}, 0)"

    def _of_milestone(self, function: Function, milestone: Milestone) -> str:
        return self._total(function, self._catalog.named(milestone, "milestone").name)

    def _total(self, function: Function, column: str, *, is_first_count: bool = False) -> str:
        total = self._catalog.named(Total(function, column, self.window, is_first_count), "total")
        self.used[total.name] = total
        return total.name


def flag(condition: str) -> str:
    """1 where the condition holds, else 0."""
    return f"cast({condition} as double)"


def field_of(measure: Measure) -> str | None:
    """The column of `events` that holds the measure's `value` or `distinct`."""
    if measure.distinct:
        return alias_of("event", "text", measure.distinct)
    return alias_of("event", "number", measure.value) if measure.value else None


def _value(measure: Measure) -> str:
    return f"events.{field_of(measure)}"
