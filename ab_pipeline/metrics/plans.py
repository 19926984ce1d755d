"""A metric as the SQL models see it: x over y after entry, and px over py in the pre-period."""

from dataclasses import dataclass, replace
from typing import Literal

from ab_pipeline.config.metrics import Measure
from ab_pipeline.metrics.event_groups import event_groups_of
from ab_pipeline.metrics.filters import EventFilter, alias_of
from ab_pipeline.metrics.metric import Metric
from ab_pipeline.metrics.timing import Timing
from ab_pipeline.metrics.totals import PRE_PERIOD, Catalog, Totals, Window, field_of
from ab_pipeline.tables.internal import BEGINNING, DAY_LENGTH, MOMENT_VARIABLES
from ab_pipeline.tables.schema import Column

MOST_WEEKS = 52

Growth = Literal["at_once", "by_sums", "by_firsts", "by_user"]
"""How a metric's daily results are found, from the quickest way to the most general."""


@dataclass(frozen=True)
class UserColumn:
    sql: str
    column: Column


@dataclass(frozen=True)
class EventUse:
    """A metric's use of some events."""

    metric: "MetricPlan"
    measure: Measure
    filter: EventFilter
    field: str | None
    window: Window
    place: int
    """Among the metric's measures, from 1."""

    @property
    def is_subtracted(self) -> bool:
        """What `minus` names comes right after the measure that it is taken from."""
        return self.place > 1 and bool(self.metric.metric.measures[self.place - 2].minus)


class MetricPlan:
    def __init__(
        self, key: int, name: str, metric: Metric, catalog: Catalog, timing: Timing
    ) -> None:
        self.key, self.name, self.metric = key, name, metric
        self.window = replace(metric.window, until=timing.stops.get(name, 0))
        totals = Totals(catalog, self.window)
        self.value = value = metric.user_value(totals)
        self.cap, self.ranked = value.cap, value.ranked
        self.totals, self.outcomes = dict(totals.used), list(totals.outcomes)
        self.event_uses = [
            EventUse(self, measure, totals.filter(measure), field_of(measure), self.window, at)
            for at, measure in enumerate(metric.measures, start=1)
            if measure.event
        ]
        self.event_groups = event_groups_of(metric.measures, totals)
        self._until = totals.events_until
        self.counts = self._counts(totals, name in timing.with_blanks)
        """What is counted for each arm beside the value, as SQL for one user."""

        sql = {"x": value.numerator, "y": value.denominator, **self._pre_period(catalog)}
        self.columns = {v: f"{v}_{key}" if sql.get(v) else None for v in MOMENT_VARIABLES}
        self.formulas = {f"{v}_{key}": formula for v, formula in sql.items() if formula}
        """Each of its columns in `user_values`, as SQL over the user's totals."""

    def _pre_period(self, catalog: Catalog) -> dict[str, str | None]:
        if self.metric.history:
            return {"px": f"coalesce({alias_of('attribute', 'number', self.metric.history)}, 0)"}
        if any(measure.column for measure in self.metric.measures):
            return {}
        before = self.metric.pre_period_value(Totals(catalog, PRE_PERIOD))
        return {"px": before.numerator, "py": before.denominator} if before else {}

    def _counts(self, totals: Totals, has_blanks: bool) -> dict[str, str]:
        counts = {f"step_{at}": step.counts for at, step in enumerate(self.value.steps, start=1)}
        if self.value.blanks:
            counts["blanks"] = self.value.blanks.count
        subtracted = filter(None, (measure.subtracted for measure in self.metric.measures))
        for at, measure in enumerate(subtracted):
            counts[f"sign_of_minus_{at}"] = f"sign({totals.gross(measure)})"
        if self.event_groups:
            counts["events"] = " + ".join(totals.count(each.events) for each in self.event_groups)
            counts["usable"] = counts["events"]
        if has_blanks and self.event_groups:
            usable = (totals.counter(group.usable) for group in self.event_groups)
            counts["usable"] = " + ".join(map(totals.count, usable))
        return counts

    @property
    def changes_on(self) -> list[str]:
        """SQL for the instants on whose days a user's value changes with no event."""
        own = [f"{self.value.changes_at} - 1"] if self.value.changes_at else []
        return [f"entered_at + {max(self.window.wait - 1, 0)}", *own]

    @property
    def capped_columns(self) -> dict[str | None, str | None]:
        """Each numerator that the cap applies to, and its denominator."""
        columns = self.columns
        return {columns["x"]: columns["y"], columns["px"]: columns["py"]} if self.cap else {}

    @property
    def conditions(self) -> list[str]:
        """What must hold for a user to count at all. Other users' values are NULL."""
        conditions = [] if self.ranked else [f"has_{alias}" for alias in self.outcomes]
        if self.window.wait:
            conditions.append(f"entered_at > {BEGINNING}")
            conditions.append(f"entered_at + {self.window.wait} <= {self._until}")
        return conditions

    @property
    def growth(self) -> Growth | None:
        if self.ranked:
            return None
        if self.window.within or not self.totals:
            return "at_once"
        if self.cap:
            return "by_user"
        are_sums = all(total.function == "sum" for total in self.totals.values())
        if self.value.is_linear and are_sums and not self.outcomes:
            return "by_sums"
        return "by_firsts" if self.value.turns_one_at else "by_user"

    @property
    def weeks(self) -> range:
        """The weeks since entry that have results: those inside its window, if two or more."""
        week = 7 * DAY_LENGTH
        last = min(self.window.within // week, MOST_WEEKS) if self.window.within else MOST_WEEKS
        weeks = range(-(-self.window.after // week) + 1, last + 1)
        has_weeks = self.metric.is_weekly and self.totals and not self.outcomes and len(weeks) > 1
        return weeks if has_weeks else range(0)

    @property
    def growing(self) -> list[str]:
        """The columns of its numerator and its denominator."""
        return list(filter(None, (self.columns["x"], self.columns["y"])))

    @property
    def users(self) -> str:
        """The column that counts its users in a bucket. Metrics that count everyone share one."""
        return f"users_{self.key}" if self.conditions else "users"

    @property
    def user_count(self) -> str:
        return "count(*)" if self.users == "users" else f"count({self.columns['x']})"

    @property
    def sizes(self) -> dict[str, str]:
        """For each of its variables, the sum that tells how much of it a unit decides."""
        after = self.columns["x" if self.ranked else "y"] or self.users
        before = self.columns["py"] or self.users
        return {"x": after, "y": after, "px": before, "py": before}

    @property
    def resampled(self) -> tuple[str, str]:
        """Its numerator and its denominator in `bucket_sums`."""
        return f"x_{self.key}", self.columns["y"] or self.users

    @property
    def daily_increments(self) -> dict[str, str]:
        """What a row of its growth's daily model adds to its numerator and its denominator."""
        if self.growth == "by_firsts":
            return dict(zip(self.growing, self.value.turns_one_at, strict=True))
        return {c: self.formulas[c] if self.growth == "by_sums" else c for c in self.growing}

    @property
    def user_columns(self) -> list[UserColumn]:
        """Its columns in `user_metrics`."""
        x, y, blanks = f"x_{self.key}", self.columns["y"], self.value.blanks
        if self.metric.skips_users:
            outputs = [(f"case when {y} > 0 then {x} end", "", "value")]
        elif y:
            outputs = [(x, "_numerator", "numerator"), (y, "_denominator", "denominator")]
        elif self.ranked:
            column = self.ranked.column
            outputs = [(column, "", "value") if column else (x, "_events", "number of events")]
        else:
            outputs = [(f"case when {blanks.count} = 0 then {x} end" if blanks else x, "", "value")]
        may_be_null = self.window.wait or self.metric.skips_users
        null = " NULL if the user is left out of it." if may_be_null else ""
        return [
            UserColumn(
                sql,
                Column(self.name + suffix, "DOUBLE", f"The user's {what} for {self.name}.{null}"),
            )
            for sql, suffix, what in outputs
        ]
