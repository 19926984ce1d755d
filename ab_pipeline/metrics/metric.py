"""What a type of metric provides: its keys, its SQL and its traits."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import ClassVar, Literal, Self

from pydantic import model_validator

from ab_pipeline.config.base import Duration, Name, Section
from ab_pipeline.config.metrics import Cap, Measure, Missing, Where
from ab_pipeline.metrics.totals import EventColumn, Totals, Window, flag, microseconds


@dataclass(frozen=True)
class Percentile:
    percentile: float
    events: EventColumn | None = None
    column: str | None = None
    """What is ranked: the events' values, or SQL for each user's one value."""


@dataclass(frozen=True)
class Blanks:
    """The users or events that have no value for a metric."""

    count: str
    """SQL for how many a user has."""
    rule: Literal["skipped", "refused", "refused_if_uneven"]
    """A refused metric has no result. Uneven is: in shares that differ between the arms."""
    noun: str
    advice: str = ""
    cause: str = "with no value"


@dataclass(frozen=True)
class Step:
    label: str
    reached_at: str
    counts: str
    """SQL that is 1 for a user who counts as having reached it."""


@dataclass(frozen=True)
class Value:
    """A user's value, as SQL over their totals. An arm's is Σ numerator / Σ denominator."""

    numerator: str
    denominator: str | None = None
    """1 by default."""
    cap: Cap | None = None
    ranked: Percentile | None = None
    changes_at: str | None = None
    """An instant at which the value changes with no event, once `events_until` reaches it."""
    blanks: Blanks | None = None
    steps: Sequence[Step] = ()

    # Two short cuts to the daily results. With neither, each user's value is found for each day.
    is_linear: bool = False
    """The value of some totals' sum is the sum of their values."""
    turns_one_at: tuple[str, ...] = ()
    """The totals that say when the numerator, and the denominator if any, go from 0 to 1."""


class Metric(Section):
    """One number per arm. A metric with no event or column only describes one in `summaries`."""

    is_rate: ClassVar[bool] = False
    """Each user who counts is 0 or 1, so the methods for counts apply."""
    is_per_user: ClassVar[bool] = True
    """It is a mean over users, so a difference can be multiplied by them."""
    shows_total: ClassVar[bool] = False
    is_percentile: ClassVar[bool] = False
    is_weekly: ClassVar[bool] = True
    """A week of a user's events has a value of its own."""
    measured_by: ClassVar[str] = "`event` or a `column`"

    type: str
    where: Where = {}
    """Only events whose columns meet all of these conditions."""
    after: Duration | None = None
    """Events count from this long after entry. Users who have not had that long are left out."""
    within: Duration | None = None
    """Events count until this long after entry. Users whose window is open are left out."""
    better: Literal["higher", "lower"] = "higher"
    history: Name | None = None
    """A column with each user's value before entry, for CUPED, in place of their events."""
    description: str | None = None

    def user_value(self, totals: Totals) -> Value:
        raise NotImplementedError

    def pre_period_value(self, totals: Totals) -> Value | None:
        """What CUPED adjusts for."""
        return self.user_value(totals)

    @cached_property
    def measures(self) -> tuple[Measure, ...]:
        """All that it reads from the files."""
        return Measure.of(self).terms

    @property
    def skips_users(self) -> bool:
        """Whether the denominator is 1 for the users who count, and 0 for the others."""
        return False

    @property
    def column_kind(self) -> Literal["number", "flag"]:
        """How the cells of its `column` are read."""
        return "number"

    @property
    def window(self) -> Window:
        return Window(microseconds(self.after), microseconds(self.within))

    @property
    def is_measurable(self) -> bool:
        return bool(self.measures) and all(measure.is_measurable for measure in self.measures)

    @model_validator(mode="after")
    def _window_holds_events(self) -> Self:
        if self.within is not None and self.within <= (self.after or timedelta()):
            raise ValueError("`within` counts from entry, so it must be longer than `after`")
        if any(measure.column and measure.where for measure in self.measures):
            raise ValueError("`where` picks events, and this metric reads a `column`")
        if (self.after or self.within) and {bool(m.column) for m in self.measures} == {True}:
            raise ValueError("`after` and `within` pick events, and this metric reads a `column`")
        return self


def events_of(metrics: Iterable[Metric]) -> list[str]:
    return sorted({name for m in metrics for measure in m.measures for name in measure.event})


def optional_terms(*measures: Measure) -> list[Measure]:
    """A sum of no events is 0, but an empty cell or the last of no values need not be."""
    terms = (term for measure in measures for term in measure.terms)
    return [term for term in terms if term.column or term.per_user != "sum"]


def blank_users(has_value: str, missing: Missing | None) -> Blanks | None:
    """The rule for users who have no value, which only the team can choose."""
    if missing == "zero":
        return None
    advice = "Add `missing: skip` to leave them out, or `missing: zero` to count them as 0."
    count = flag(f"not ({has_value})")
    return Blanks(count, "skipped", "user") if missing else Blanks(count, "refused", "user", advice)
