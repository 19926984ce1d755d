"""`type: mean`."""

from typing import Literal

from ab_pipeline.config.metrics import CapOrShort, Measure, Missing
from ab_pipeline.metrics.metric import Metric, Value, blank_users, optional_terms
from ab_pipeline.metrics.totals import Totals, flag


class Mean(Metric, Measure):
    """A count or an amount per user, over all users. For one per event, use `average`."""

    type: Literal["mean"]
    cap: CapOrShort | None = None
    missing: Missing | None = None
    """Whether users with no value are left out, or count as 0."""

    def user_value(self, totals: Totals) -> Value:
        measure = self.measures[0]
        amount, optional = totals.amount(measure), optional_terms(measure)
        if not (self.skips_users or optional):
            return Value(amount, cap=self.cap, is_linear=True)
        has_value = " and ".join(map(totals.has_amount, optional or [measure]))
        blanks = blank_users(has_value, self.missing)
        if not self.skips_users:
            return Value(amount, cap=self.cap, blanks=blanks)
        return Value(f"({amount}) * {flag(has_value)}", flag(has_value), self.cap, blanks=blanks)

    @property
    def skips_users(self) -> bool:
        return self.missing == "skip" or (not self.missing and self.per_user != "sum")
