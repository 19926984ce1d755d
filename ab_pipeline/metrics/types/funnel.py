"""`type: funnel`."""

from datetime import timedelta
from functools import cached_property
from typing import Annotated, ClassVar, Literal, Self

from pydantic import model_validator

from ab_pipeline.config.base import Duration, short_for
from ab_pipeline.config.metrics import Events, Measure
from ab_pipeline.metrics.metric import Blanks, Metric, Step, Value
from ab_pipeline.metrics.totals import Totals, flag, microseconds

MOST_STEPS = 20


class Funnel(Metric):
    """The share of users who do some steps in order."""

    is_rate: ClassVar[bool] = True
    is_weekly: ClassVar[bool] = False

    type: Literal["funnel"]
    steps: tuple[Annotated[Events, short_for("event")], ...] = ()
    """Each is an event's name, a list of names, or a block with `event` and `where`."""
    step_within: Duration | None = None
    """Each step must come sooner than this after the one before it."""
    per: Literal["user", "first_step"] = "user"
    """Whom the rate is of: all users, or those who did the first step."""

    def user_value(self, totals: Totals) -> Value:
        reached_at = totals.steps_at(self.measures, self.step_within)
        first, last = reached_at[0], reached_at[-1]
        reached = [f"{instant} is not null" for instant in reached_at]
        eligible = reached[0] if self.per == "first_step" else "true"
        if not self._time_to_finish:
            return Value(
                flag(reached[-1]),
                flag(eligible) if self.skips_users else None,
                steps=self._labelled(reached_at, reached),
                turns_one_at=(last, first)[: 1 + self.skips_users],
            )
        # Those who finish early wait too: to count only them would favour the faster arm.
        closes_at = f"{first} + {self._time_to_finish}"
        is_open = f"coalesce({closes_at} > {totals.events_until}, false)"
        reached = [f"{step} and not {is_open}" for step in reached]
        return Value(
            flag(reached[-1]),
            flag(f"{eligible} and not {is_open}"),
            changes_at=closes_at,
            blanks=Blanks(flag(is_open), "skipped", "user", cause="whose `step_within` is open"),
            steps=self._labelled(reached_at, reached),
        )

    def pre_period_value(self, totals: Totals) -> Value:
        first, *_, last = totals.steps_at(self.measures, self.step_within)
        per = flag(f"{first} is not null") if self.per == "first_step" else None
        return Value(flag(f"{last} is not null"), per)

    def _labelled(self, reached_at: list[str], reached: list[str]) -> list[Step]:
        return list(map(Step, (step.label for step in self.steps), reached_at, map(flag, reached)))

    @cached_property
    def measures(self) -> tuple[Measure, ...]:
        return tuple(Measure.of(step, self.where) for step in self.steps)

    @property
    def skips_users(self) -> bool:
        return self.per == "first_step" or bool(self._time_to_finish)

    @property
    def _time_to_finish(self) -> int:
        """From the first step. With `within`, no step is open once the window has closed."""
        return 0 if self.within else microseconds(self.step_within) * (len(self.steps) - 1)

    @model_validator(mode="after")
    def _has_steps(self) -> Self:
        if not 2 <= len(self.steps) <= MOST_STEPS:
            raise ValueError(f"a funnel needs 2 to {MOST_STEPS} `steps`, such as [cart, purchase]")
        if not all(step.event for step in self.steps):
            raise ValueError("name the `event` of each step")
        if self.step_within == timedelta():
            raise ValueError("`step_within` must be longer than 0")
        return self
