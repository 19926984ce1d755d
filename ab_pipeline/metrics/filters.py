"""Which events a measure picks: by their names, and by the conditions of its `where`."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from ab_pipeline.config.base import FALSE_WORDS, TRUE_WORDS
from ab_pipeline.config.metrics import Measure

COMPARISONS = {"above": ">", "at_least": ">=", "below": "<", "at_most": "<="}
_SAME_VALUES = {"true": TRUE_WORDS, "false": FALSE_WORDS, "null": ("null", "")}
_SAME_VALUES |= {"yes": TRUE_WORDS, "no": ("no", "false", "n", "f", "0")}
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?")
"""`007`, and an id that is too long for a double, are text."""


@dataclass(frozen=True)
class Test:
    field: str
    operator: str
    values: tuple[str | float, ...]
    number_field: str = ""
    numbers: tuple[float, ...] = ()
    """Those of the values that are numbers, which match in any spelling."""


@dataclass(frozen=True)
class EventFilter:
    events: tuple[str, ...]
    """Names that match in any letter case."""
    exact_events: tuple[str, ...]
    tests: tuple[Test, ...]
    filled: str | None = None
    """A column that must not be empty."""
    either: tuple["EventFilter", ...] = ()
    """In place of conditions of its own: one of these must pick the event."""

    @classmethod
    def of(cls, measure: Measure, exact: Collection[str]) -> "EventFilter":
        return cls(
            tuple(name for name in measure.event if name not in exact),
            tuple(name for name in measure.event if name in exact),
            tuple(_tests(measure)),
        )

    @property
    def has_conditions(self) -> bool:
        return bool(self.tests or self.filled or self.either)

    def names(self, event: str) -> bool:
        return event in self.exact_events or event.lower() in map(str.lower, self.events)

    def shares_a_name(self, other: "EventFilter") -> bool:
        names = ({name.lower() for name in (*f.events, *f.exact_events)} for f in (self, other))
        return bool(set.intersection(*names))


ANY_EVENT = EventFilter((), (), ())


def told_apart(names: Iterable[str]) -> set[str]:
    """Letter case only tells events apart where the config itself spells one both ways."""
    names = set(names)
    spellings = Counter(name.lower() for name in names)
    return {name for name in names if spellings[name.lower()] > 1}


def alias_of(level: str, kind: str, column: str) -> str:
    """A plain identifier for a user's column, the same whatever else the config holds."""
    name = re.sub("[^a-z0-9]", lambda odd: f"_{ord(odd[0]):x}_", column.lower())
    return f"{level}_{kind}_{name}"


def _alias(column: str, kind: str) -> str:
    return alias_of("event", kind, column)


def _tests(measure: Measure) -> Iterator[Test]:
    for column, condition in measure.where.items():
        for operator, values in (("in", condition.is_), ("not in", condition.not_)):
            if values:
                spellings = sorted({spelling for value in values for spelling in _spellings(value)})
                numbers = (_alias(column, "number_or_text"), numbers_among(values))
                yield Test(_alias(column, "text"), operator, tuple(spellings), *numbers)
        for key, operator in COMPARISONS.items():
            if (bound := getattr(condition, key)) is not None:
                yield Test(_alias(column, "number"), operator, (bound,))


def numbers_among(values: Iterable[str]) -> tuple[float, ...]:
    return tuple(float(value) for value in values if _NUMBER.fullmatch(value))


def _spellings(value: str) -> set[str]:
    """The ways that files write one value: `true` is also `yes`, `Y` and `1`."""
    same = set(_SAME_VALUES.get(value.lower(), (value,)))
    return same | {f"{digit}.0" for digit in same & {"0", "1"}}
