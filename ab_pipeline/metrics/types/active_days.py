"""`type: active_days`."""

from typing import Literal

from ab_pipeline.config.metrics import CapOrShort, Events
from ab_pipeline.metrics.metric import Metric, Value
from ab_pipeline.metrics.totals import Totals


class ActiveDays(Metric, Events):
    """The calendar days per user with an event, in the project's time zone."""

    type: Literal["active_days"]
    cap: CapOrShort | None = None

    def user_value(self, totals: Totals) -> Value:
        return Value(totals.active_days(self.measures[0]), cap=self.cap, is_linear=True)
