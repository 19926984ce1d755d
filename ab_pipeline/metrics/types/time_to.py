"""`type: time_to`."""

from typing import ClassVar, Literal, Self

from pydantic import model_validator

from ab_pipeline.config.metrics import Events
from ab_pipeline.metrics.metric import Metric, Value
from ab_pipeline.metrics.totals import Totals, flag


class TimeTo(Metric, Events):
    """The hours from entry to a user's first event. With none, the whole window.

    That is the restricted mean: a mean among those who had the event compares different people.
    """

    is_weekly: ClassVar[bool] = False

    type: Literal["time_to"]

    def user_value(self, totals: Totals) -> Value:
        waited = f"{totals.first_at(self.measures[0])} - entered_at"
        # A date with no time may begin before the entry that it follows.
        return Value(f"greatest(coalesce({waited}, {self.window.within}), 0) / 3600e6")

    def pre_period_value(self, totals: Totals) -> Value:
        return Value(flag(f"{totals.events(self.measures[0])} > 0"))

    @model_validator(mode="after")
    def _has_a_window_and_a_direction(self) -> Self:
        if not self.within:
            raise ValueError("add `within`, such as 7d: users with no event count for that long")
        if "better" not in self.model_fields_set:
            raise ValueError("add `better: lower` if sooner is better, or else `better: higher`")
        return self
