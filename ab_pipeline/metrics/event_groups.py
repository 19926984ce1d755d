"""The events that a metric reads, each once, however many of its measures pick it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ab_pipeline.config.metrics import Measure
from ab_pipeline.metrics.filters import EventFilter
from ab_pipeline.metrics.totals import DayColumn, Totals, field_of


@dataclass(frozen=True)
class EventGroup:
    """Some of a metric's events. No event is in two of its groups."""

    events: DayColumn
    usable: EventFilter
    """Those that give it something: all but the ones whose value is empty."""


def event_groups_of(measures: Sequence[Measure], totals: Totals) -> list[EventGroup]:
    groups: list[list[tuple[EventFilter, EventFilter]]] = []
    for measure in (measure for measure in measures if measure.event):
        own = totals.filter(measure)
        near = [group for group in groups if any(own.shares_a_name(other) for other, _ in group)]
        groups = [group for group in groups if group not in near]
        earlier = [pair for group in near for pair in group]
        groups.append([*earlier, (own, replace(own, filled=field_of(measure)))])
    pairs = ([_any_of(filters) for filters in zip(*group, strict=True)] for group in groups)
    return [EventGroup(totals.counter(events), usable) for events, usable in pairs]


def _any_of(filters: Sequence[EventFilter]) -> EventFilter:
    needed = [f for f in filters if not (f.filled and replace(f, filled=None) in filters)]
    if len(either := tuple(dict.fromkeys(needed))) == 1:
        return either[0]
    return EventFilter(
        tuple({name: None for each in either for name in each.events}),
        tuple({name: None for each in either for name in each.exact_events}),
        (),
        either=either,
    )
