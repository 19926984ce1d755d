"""What is taken from each event. Metrics that take the same thing share one signal."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from ab_pipeline.config.metrics import Measure, Metric
from ab_pipeline.metrics.fields import COMPARISONS, Need

_FLAGS_A_COLUMN = 30
_SAME_VALUES = {
    "true": {"true", "yes", "t", "1", "1.0"},
    "false": {"false", "no", "f", "0", "0.0"},
    "yes": {"yes", "true"},
    "no": {"no", "false"},
    "null": {"null", ""},
}


@dataclass(frozen=True)
class Test:
    field: str
    operator: str
    values: tuple[str | float, ...]


@dataclass(frozen=True)
class Signal:
    kind: Literal["count", "sum", "distinct", "observation"]
    events: tuple[str, ...]
    """Names that match in any letter case."""
    exact_events: tuple[str, ...]
    tests: tuple[Test, ...]
    field: str | None
    name: str = ""
    """Its column in `metric_events`."""
    bit: int = 0
    """Counts share columns, a bit each, which makes the events much quicker to sort."""


def events_of(metrics: Iterable[Metric]) -> list[str]:
    return sorted({name for metric in metrics for part in metric.parts for name in part.event})


def told_apart(metrics: Iterable[Metric]) -> set[str]:
    """Letter case only tells events apart where the config itself spells one both ways."""
    names = events_of(metrics)
    spellings = Counter(name.lower() for name in names)
    return {name for name in names if spellings[name.lower()] > 1}


class Signals:
    def __init__(self, metrics: Iterable[Metric]) -> None:
        self._exact = told_apart(metrics)
        self._known: dict[Signal, Signal] = {}

    def all(self) -> list[Signal]:
        return list(self._known.values())

    def of(self, metric: Metric, part: Measure) -> Signal:
        any_case = tuple(name for name in part.event if name not in self._exact)
        exact = tuple(name for name in part.event if name in self._exact)
        signal = Signal("count", any_case, exact, tuple(_tests(part)), None)
        if part.distinct:
            signal = replace(signal, kind="distinct", field=_alias(part.distinct, "text"))
        if part.value:
            kind: Literal["observation", "sum"] = "observation" if metric.percentile else "sum"
            signal = replace(signal, kind=kind, field=_alias(part.value, "number"))
        return self._known.setdefault(signal, self._placed(signal))

    def _placed(self, signal: Signal) -> Signal:
        if signal.kind != "count":
            return replace(signal, name=f"signal_{len(self._known)}")
        column, place = divmod(sum(known.kind == "count" for known in self._known), _FLAGS_A_COLUMN)
        return replace(signal, name=f"flags_{column}", bit=2**place)


def _alias(column: str, kind: Literal["text", "number"]) -> str:
    return Need(column, kind, "event").alias


def _tests(part: Measure) -> Iterator[Test]:
    for column, condition in part.where.items():
        for operator, values in (("in", condition.is_), ("not in", condition.not_)):
            if values:
                spellings = sorted({spelling for value in values for spelling in _spellings(value)})
                yield Test(_alias(column, "text"), operator, tuple(spellings))
        for key, operator in COMPARISONS.items():
            if (bound := getattr(condition, key)) is not None:
                yield Test(_alias(column, "number"), operator, (bound,))


def _spellings(value: str) -> set[str]:
    """The ways that files write one value: `3` is also `3.0`, and `true` is also `yes` and `1`."""
    if whole := re.fullmatch(r"(0|-?[1-9]\d*)(\.0+)?", value):
        return {value, whole[1], f"{whole[1]}.0", f"{whole[1]}.00"}
    return _SAME_VALUES.get(value.lower(), {value})
