"""`type: average`."""

from typing import ClassVar, Literal, Self

from pydantic import model_validator

from ab_pipeline.config.base import Name
from ab_pipeline.config.metrics import Amount, CapOrShort, Events, Measure, Missing
from ab_pipeline.metrics.metric import Blanks, Metric, Value
from ab_pipeline.metrics.totals import Totals


class Average(Metric, Events):
    """A value per event, such as the average order value. For one per user, use `mean`."""

    is_per_user: ClassVar[bool] = False

    type: Literal["average"]
    value: Name
    """The column of the events to average."""
    minus: Amount | None = None
    """What to subtract from the sum of the values, such as refunds."""
    cap: CapOrShort | None = None
    missing: Missing = "skip"
    """Whether events with no value are left out, or count as 0."""

    def user_value(self, totals: Totals) -> Value:
        measure = self.measures[0]
        amount, events = totals.amount(measure), totals.events(measure)
        if self.missing == "zero":
            return Value(amount, events, self.cap, is_linear=True)
        values = totals.values(measure)
        blanks = Blanks(f"{events} - {values}", "skipped", "event")
        return Value(amount, values, self.cap, blanks=blanks, is_linear=True)

    @model_validator(mode="after")
    def _is_a_sound_measure(self) -> Self:
        Measure(event=self.event, value=self.value, minus=self.minus)
        if self.minus and self.minus.column:
            raise ValueError("an average subtracts events: give `minus` an `event`, not a `column`")
        return self
