"""A metric as the SQL models see it: x over y after entry, and px over py before it."""

from dataclasses import dataclass, field
from datetime import timedelta

from ab_pipeline.config.metrics import Cap, Metric
from ab_pipeline.metrics.fields import Need, outcome_of
from ab_pipeline.metrics.filters import Signal, Signals
from ab_pipeline.tables.schema import Column


def microseconds(duration: timedelta | None) -> int:
    return duration // timedelta(microseconds=1) if duration else 0


@dataclass(frozen=True)
class Part:
    """A numerator or a denominator, from events (`signal`) or from a column (`outcome`)."""

    name: str = field(compare=False)
    signal: Signal | None
    outcome: str | None
    after: int
    within: int
    is_conversion: bool
    has_pre_period: bool

    @property
    def is_distinct(self) -> bool:
        return bool(self.signal and self.signal.kind == "distinct")


@dataclass(frozen=True)
class UserColumn:
    source: str
    column: Column


class MetricPlan:
    capped = ("x", "px")

    def __init__(
        self, key: int, name: str, metric: Metric, signals: Signals, known: dict[Part, Part]
    ) -> None:
        """Adds its parts to the `known`, so that metrics which need the same total share it."""
        self.key, self.name, self.metric = key, name, metric
        self.after, self.within = microseconds(metric.after), microseconds(metric.within)
        self.cap: Cap | None = metric.cap
        self.percentile = metric.percentile
        from_events = all(part.event for part in metric.parts)
        parts = [
            Part(
                name=f"total_{key}_{side}",
                signal=signals.of(metric, part) if part.event else None,
                outcome=outcome_of(metric, part.column).alias if part.column else None,
                after=self.after,
                within=self.within,
                is_conversion=metric.type == "conversion",
                has_pre_period=from_events and not (metric.history or metric.percentile),
            )
            for side, part in zip("xy", metric.parts, strict=False)
        ]
        self.parts = [known.setdefault(part, part) for part in parts]
        readings = self._readings()
        self.columns = {v: f"{v}_{key}" if v in readings else None for v in ("x", "y", "px", "py")}
        self.readings = [(f"{variable}_{key}", *how) for variable, how in readings.items()]

    def _readings(self) -> dict[str, tuple[str, str]]:
        """For each variable, the column of `user_totals` that it comes from, and how it is read."""
        readings = {}
        for side, part in zip("xy", self.parts, strict=False):
            is_flag = self.percentile if part.outcome else part.is_conversion
            readings[side] = (part.outcome or part.name, "is_set" if is_flag else "amount")
            if part.has_pre_period:
                how = "is_positive" if part.is_conversion else "amount"
                readings[f"p{side}"] = (f"{part.name}_before", how)
        if self.metric.history:
            readings["px"] = (Need(self.metric.history, "number", "attribute").alias, "amount")
        return readings

    @property
    def added_columns(self) -> list[str]:
        """The outcome columns whose empty cells count as 0."""
        return [part.outcome for part in self.parts if part.outcome and not self.percentile]

    @property
    def is_daily(self) -> bool:
        return not (self.cap or self.percentile)

    @property
    def booked_with_events(self) -> dict[str, Part]:
        """The variables that grow day by day. With a window, all is booked when it closes."""
        sides = zip("xy", self.parts, strict=False)
        return {side: part for side, part in sides if part.signal and not self.within}

    @property
    def users(self) -> str:
        """The column that counts its users in a bucket. Metrics that count everyone share one."""
        return f"users_{self.key}" if self.after or self.within or self.added_columns else "users"

    @property
    def user_count(self) -> str:
        return "count(*)" if self.users == "users" else f"count({self.columns['x']})"

    @property
    def bucket_columns(self) -> dict[str, str | None]:
        """A bucket is a ratio: where a user's denominator is 1, the bucket's is its users."""
        return self.columns | {
            under: self.users
            for over, under in (("x", "y"), ("px", "py"))
            if self.columns[over] and not self.columns[under]
        }

    @property
    def resampled(self) -> dict[str, str]:
        """Its numerator and its denominator in `bucket_sums`, and how each is summed."""
        x, y = f"x_{self.key}", self.columns["y"]
        return {x: f"sum({x})"} | ({y: f"sum({y})"} if y else {self.users: self.user_count})

    @property
    def booked_with_user(self) -> dict[str, str]:
        """Each running sum that is booked all at once, and what a group of users adds to it."""
        return {self.users: self.user_count} | {
            column: f"sum({column})"
            for variable, column in self.columns.items()
            if column and variable not in self.booked_with_events
        }

    @property
    def user_columns(self) -> list[UserColumn]:
        """Its columns in `user_metrics`."""
        x, y, outcome = f"x_{self.key}", self.columns["y"], self.parts[0].outcome
        if y:
            outputs = [(x, "_numerator", "numerator"), (y, "_denominator", "denominator")]
        elif self.percentile and not outcome:
            outputs = [(x, "_events", "number of events")]
        else:
            outputs = [(outcome if self.percentile and outcome else x, "", "value")]
        window = " NULL while the user's window is open." if self.within else ""
        return [
            UserColumn(
                source,
                Column(self.name + suffix, "DOUBLE", f"The user's {what} for {self.name}.{window}"),
            )
            for source, suffix, what in outputs
        ]
