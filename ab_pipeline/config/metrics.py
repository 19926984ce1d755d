"""The `metrics:` block."""

from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from ab_pipeline.config.base import Duration, Name, Names, Section

MetricType = Literal["conversion", "mean", "sum", "ratio", "percentile"]


class Condition(Section):
    """What a column must hold. A plain value or list stands for `is`."""

    is_: Names = Field((), alias="is")
    """One of these values, in any letter case."""
    not_: Names = Field((), alias="not")
    """None of these values. An empty cell passes."""
    above: float | None = None
    at_least: float | None = None
    below: float | None = None
    at_most: float | None = None

    @model_validator(mode="after")
    def _tests_something(self) -> Self:
        if all(value in (None, ()) for _, value in self):
            raise ValueError('say what the column must hold, or remove it. "" is an empty cell')
        return self


def _as_condition(value: Any) -> Any:
    return value if isinstance(value, dict | Condition) else {"is": value}


class Measure(Section):
    """What is counted or added up for each user."""

    event: Names = ()
    """The name of the event, or a list of names."""
    value: Name | None = None
    """The column of the events to add up. Without it, events are counted."""
    distinct: Name | None = None
    """Count this column's different values instead of the events."""
    where: dict[Name, Annotated[Condition, BeforeValidator(_as_condition)]] = {}
    """Only events whose columns meet all of these conditions."""
    column: Name | None = None
    """An outcome column of a one-row-per-user file, in place of an event."""

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if self.column and (self.event or self.value or self.distinct):
            raise ValueError("`column` stands alone: remove `event`, `value` and `distinct`")
        if self.value and self.distinct:
            raise ValueError("use `value` or `distinct`, not both")
        if (self.value or self.distinct) and not self.event:
            raise ValueError("name the `event` to take the values from")
        return self

    @property
    def is_measurable(self) -> bool:
        return bool(self.event or self.column)


class Cap(Section):
    """The most that one user counts for. `cap: 500` and `cap: p99` are short for these."""

    value: float | None = Field(None, gt=0)
    percentile: float | None = Field(None, ge=50, le=100)
    """Of the users of all arms whose value is above 0. 99 caps the top 1%."""

    @model_validator(mode="after")
    def _is_one_cap(self) -> Self:
        if (self.value is None) == (self.percentile is None):
            raise ValueError("write a value (500) or a percentile (p99)")
        return self


def _as_cap(value: Any) -> Any:
    if isinstance(value, dict | Cap):
        return value
    text = str(value).strip().lower()
    percentile = text.removeprefix("p").removesuffix("%")
    return {"value": text} if percentile == text else {"percentile": percentile}


class Metric(Measure):
    """One number per arm. A metric with no event or column only describes one in `summaries`."""

    type: MetricType
    numerator: Measure | None = None
    denominator: Measure | None = None
    percentile: float | None = Field(None, ge=1, lt=100)
    """95 for p95."""
    after: Duration | None = None
    """Events count from this long after entry."""
    within: Duration | None = None
    """Events count until this long after entry. Users whose window is open are left out."""
    better: Literal["higher", "lower"] = "higher"
    cap: Annotated[Cap, BeforeValidator(_as_cap)] | None = None
    history: Name | None = None
    """A column with each user's value before entry, for CUPED, in place of their events."""
    description: str | None = None

    @property
    def parts(self) -> tuple[Measure, ...]:
        """The measure, or a ratio's two with the metric's own `where` applied to both."""
        if self.numerator and self.denominator:
            return tuple(
                part.model_copy(update={"where": self.where | part.where})
                for part in (self.numerator, self.denominator)
            )
        own = {key: getattr(self, key) for key in Measure.model_fields}
        return (Measure.model_construct(**own),)

    @property
    def is_measurable(self) -> bool:
        return all(part.is_measurable for part in self.parts)

    @model_validator(mode="after")
    def _keys_suit_the_type(self) -> Self:
        unsuited = _UNSUITED_KEYS[self.type] & self.model_fields_set
        if unsuited:
            raise ValueError(f"a {self.type} metric takes no `{min(unsuited)}`")
        if self.type == "ratio" and bool(self.numerator) != bool(self.denominator):
            raise ValueError("a ratio needs both `numerator` and `denominator`")
        if self.type == "percentile" and not (self.percentile and (self.value or self.column)):
            raise ValueError("a percentile metric needs `percentile`, and `value` or `column`")
        return self

    @model_validator(mode="after")
    def _no_condition_hides_another(self) -> Self:
        for part in filter(None, (self.numerator, self.denominator)):
            if twice := self.where.keys() & part.where.keys():
                raise ValueError(
                    f"'{min(twice)}' is in the ratio's `where` and in that of a part. Write its"
                    " whole condition under `numerator` and under `denominator`"
                )
        return self

    @model_validator(mode="after")
    def _window_holds_events(self) -> Self:
        if self.within is not None and self.within <= (self.after or timedelta()):
            raise ValueError("`within` counts from entry, so it must be longer than `after`")
        if any(part.column and part.where for part in self.parts):
            raise ValueError("`where` picks events, and this metric reads a `column`")
        if (self.after or self.within) and all(part.column for part in self.parts):
            raise ValueError("`after` and `within` pick events, and this metric reads a `column`")
        return self


_RATIO_KEYS = {"numerator", "denominator"}
_UNSUITED_KEYS: dict[MetricType, set[str]] = {
    "conversion": {"value", "distinct", "cap", "percentile", *_RATIO_KEYS},
    "mean": {"percentile", *_RATIO_KEYS},
    "sum": {"percentile", *_RATIO_KEYS},
    "ratio": {"event", "value", "distinct", "column", "percentile"},
    "percentile": {"distinct", "cap", "history", *_RATIO_KEYS},
}
