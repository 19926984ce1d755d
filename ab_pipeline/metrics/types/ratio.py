"""`type: ratio`."""

from functools import cached_property
from typing import ClassVar, Literal, Self

from pydantic import model_validator

from ab_pipeline.config.metrics import CapOrShort, Measure, Missing
from ab_pipeline.metrics.metric import Blanks, Metric, Value, blank_users, optional_terms
from ab_pipeline.metrics.totals import Totals, flag

_AVERAGE_OR_ZERO = (
    "Use `type: average` to leave them out, or add `missing: zero` to count them as 0."
)


class Ratio(Metric):
    """One total over another, such as clicks per view."""

    is_per_user: ClassVar[bool] = False
    measured_by: ClassVar[str] = "`numerator` and `denominator`"

    type: Literal["ratio"]
    numerator: Measure | None = None
    denominator: Measure | None = None
    cap: CapOrShort | None = None
    missing: Missing | None = None
    """Whether what has no value is left out of both totals, or counts as 0."""

    def user_value(self, totals: Totals) -> Value:
        over, under = self._sides
        x, y = totals.amount(over), totals.amount(under)
        if optional := optional_terms(over, under):
            has_values = " and ".join(map(totals.has_amount, optional))
            if self.missing == "skip":
                x, y = (f"({side}) * {flag(has_values)}" for side in (x, y))
            return Value(x, y, self.cap, blanks=blank_users(has_values, self.missing))
        counts_the_same = totals.filter(over) == totals.filter(under)
        is_average = over.value and counts_the_same and not (under.value or under.distinct)
        if not is_average or under.minus or self.missing == "zero":
            return Value(x, y, self.cap, is_linear=True)
        values = totals.values(over)
        if self.missing == "skip":
            blanks = Blanks(f"{y} - {values}", "skipped", "event")
            return Value(x, values, self.cap, blanks=blanks, is_linear=True)
        blanks = Blanks(f"{y} - {values}", "refused_if_uneven", "event", _AVERAGE_OR_ZERO)
        return Value(x, y, self.cap, blanks=blanks, is_linear=True)

    @cached_property
    def measures(self) -> tuple[Measure, ...]:
        return tuple(term for side in self._sides for term in side.terms)

    @property
    def _sides(self) -> list[Measure]:
        return [Measure.of(side, self.where) for side in (self.numerator, self.denominator) if side]

    @model_validator(mode="after")
    def _has_both_sides(self) -> Self:
        if bool(self.numerator) != bool(self.denominator):
            raise ValueError("a ratio needs both `numerator` and `denominator`")
        for side in filter(None, (self.numerator, self.denominator)):
            if twice := self.where.keys() & side.where.keys():
                raise ValueError(
                    f"'{min(twice)}' is in the ratio's `where` and in that of a part. Write its"
                    " whole condition under `numerator` and under `denominator`"
                )
        return self
