"""`type: conversion`."""

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from ab_pipeline.config.metrics import Amount
from ab_pipeline.metrics.metric import Metric, Value
from ab_pipeline.metrics.totals import Totals, flag


class Conversion(Metric, Amount):
    """The share of users who did something."""

    is_rate: ClassVar[bool] = True

    type: Literal["conversion"]
    at_least: float | None = Field(None, gt=0)
    """A user converts with this many events or `distinct` values, or this much of a `value`."""

    def user_value(self, totals: Totals) -> Value:
        (measure,) = self.measures
        if self.at_least:
            # Added up in binary, 0.7 and 0.1 fall just short of 0.8.
            return Value(flag(f"{totals.amount(measure)} >= {self.at_least * (1 - 1e-13):.17e}"))
        if self.column:
            return Value(f"coalesce({totals.outcome(self.column, self.column_kind)}, 0)")
        first_day = totals.first_day(measure)
        return Value(flag(f"{first_day} is not null"), turns_one_at=(first_day,))

    def pre_period_value(self, totals: Totals) -> Value:
        if self.at_least:
            return self.user_value(totals)
        return Value(flag(f"{totals.events(self.measures[0])} > 0"))

    @property
    def column_kind(self) -> Literal["number", "flag"]:
        return "number" if self.at_least else "flag"

    @model_validator(mode="after")
    def _amounts_have_a_threshold(self) -> Self:
        if (self.value or self.distinct) and not self.at_least:
            key = "value" if self.value else "distinct"
            raise ValueError(f"a conversion metric takes no `{key}` without `at_least`")
        return self
