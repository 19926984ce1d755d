"""The keys that several types of metric share. Each type is a module of `metrics/types`."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from ab_pipeline.config.base import Name, Names, Section, short_for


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


Where = dict[Name, Annotated[Condition, short_for("is")]]
Missing = Literal["skip", "zero"]


class Events(Section):
    """Some of the logged events."""

    event: Names = ()
    """The name of the event, or a list of names."""
    where: Where = {}
    """Only events whose columns meet all of these conditions."""

    @property
    def label(self) -> str:
        """`view (page: cart)`."""
        conditions = [
            f"{column}: {', '.join(condition.is_)}" if condition.is_ else f"by {column}"
            for column, condition in self.where.items()
        ]
        return " or ".join(self.event) + (f" ({'; '.join(conditions)})" if conditions else "")


class Amount(Events):
    """A number for each user, from their events or from a column."""

    value: Name | None = None
    """The column of the events to add up. Without it, events are counted."""
    distinct: Name | None = None
    """Count this column's different values instead of the events."""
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


class Measure(Amount):
    """What is counted or added up for each user."""

    per_user: Literal["sum", "first", "last", "min", "max"] = "sum"
    """How a user's values become one. All but `sum` need `missing`."""
    minus: Amount | None = None
    """What to subtract, such as refunds that are logged as positive amounts."""

    @model_validator(mode="after")
    def _has_values_to_combine(self) -> Self:
        if self.per_user != "sum" and not self.value:
            raise ValueError("`per_user` picks one of the events' values: name the `value`")
        if self.minus and not self.minus.is_measurable:
            raise ValueError("say what `minus` subtracts, such as {event: refund, value: amount}")
        if self.minus and self.minus.event and self.value and not self.minus.value:
            raise ValueError(
                f"`minus` would subtract a count from '{self.value}': give it a `value`"
            )
        return self

    @classmethod
    def of(cls, keys: Section, where: Where | None = None) -> "Measure":
        """The measure among a block's keys, under some conditions of the block around it."""
        own = {key: value for key, value in keys if key in cls.model_fields}
        return cls.model_construct(**own | {"where": (where or {}) | own["where"]})

    @property
    def subtracted(self) -> "Measure | None":
        if not self.minus:
            return None
        return Measure.of(self.minus, self.where if self.minus.event else None)

    @property
    def terms(self) -> tuple["Measure", ...]:
        """Itself, and what is subtracted from it."""
        return (self, self.subtracted) if self.subtracted else (self,)


class Cap(Section):
    """The most that a user counts for, on either side of 0. Write `cap: 500` or `cap: p99`."""

    value: float | None = Field(None, gt=0)
    percentile: float | None = Field(None, ge=50, le=100)
    """Of the sizes of all arms' values that are not 0. 99 caps the largest 1%."""

    @model_validator(mode="after")
    def _is_one_cap(self) -> Self:
        if (self.value is None) == (self.percentile is None):
            raise ValueError("write a value (500) or a percentile (p99)")
        return self


def _as_cap(value: Any) -> Any:
    if isinstance(value, dict | Cap):
        return value
    text = str(value).strip().lower()
    if text.startswith("-"):
        raise ValueError(f"write {text[1:]}, which limits a user's value on both sides of 0")
    percentile = text.removeprefix("p").removesuffix("%")
    return {"value": text} if percentile == text else {"percentile": percentile}


CapOrShort = Annotated[Cap, BeforeValidator(_as_cap)]
