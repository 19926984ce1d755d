"""`type: percentile`."""

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from ab_pipeline.config.metrics import Amount, Missing
from ab_pipeline.metrics.metric import Metric, Percentile, Value
from ab_pipeline.metrics.totals import Totals, flag


class PercentileOf(Metric, Amount):
    """A percentile of the events' values, or of a column. A user's own value is their count."""

    is_per_user: ClassVar[bool] = False
    is_percentile: ClassVar[bool] = True
    is_weekly: ClassVar[bool] = False

    type: Literal["percentile"]
    percentile: float | None = Field(None, ge=1, lt=100)
    """95 for p95."""
    missing: Missing = "skip"
    """Whether the empty cells of a `column` are left out, or count as 0."""

    def user_value(self, totals: Totals) -> Value:
        (measure,), percentile = self.measures, self.percentile
        assert percentile
        if self.column:
            cell = totals.amount(measure) if self.missing == "zero" else totals.outcome(self.column)
            return Value(flag(f"{cell} is not null"), ranked=Percentile(percentile, column=cell))
        ranked = Percentile(percentile, events=totals.event_values(measure))
        return Value(totals.values(measure), ranked=ranked)

    def pre_period_value(self, totals: Totals) -> None:
        return None

    @model_validator(mode="after")
    def _has_values_to_rank(self) -> Self:
        for key in sorted({"distinct", "history"} & self.model_fields_set):
            raise ValueError(f"a percentile metric takes no `{key}`")
        if not (self.percentile and (self.value or self.column)):
            raise ValueError("a percentile metric needs `percentile`, and `value` or `column`")
        if self.missing == "zero" and not self.column:
            raise ValueError("a percentile leaves out events with no value: remove `missing`")
        return self
