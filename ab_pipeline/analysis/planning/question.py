"""What a plan is asked."""

from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from ab_pipeline.analysis.planning.baselines import MOST_DAYS
from ab_pipeline.config.base import Fraction, Names, Section

MOST_USERS = 10**12


class Question(Section):
    """Give an effect, a size, or both; the plan finds the size, the effect, or the power."""

    metric: Names = ()
    lift: Fraction | None = Field(None, gt=-1, le=100)
    difference: float | None = None
    users: int | None = Field(None, ge=10, le=MOST_USERS)
    days: int | None = Field(None, ge=1, le=MOST_DAYS)
    power: Fraction = Field(0.8, ge=0.5, lt=1)
    alpha: Fraction = Field(0.05, gt=0, lt=0.5)
    variants: int = Field(2, ge=2, le=100)
    control_share: Fraction | None = Field(None, gt=0, lt=1)
    like: Names = ()
    baseline: Fraction | None = None
    variance: float | None = Field(None, gt=0)
    daily_users: float | None = Field(None, gt=0, le=MOST_USERS)

    @field_validator("lift", mode="before")
    @classmethod
    def _lift_is_unambiguous(cls, lift: Any) -> Any:
        if isinstance(lift, str | int | float) and "%" not in str(lift) and abs(float(lift)) >= 1:
            raise ValueError(f"that is {float(lift):.0%}. Write it with a % sign, such as 5%")
        return lift

    @model_validator(mode="after")
    def _asks_one_thing(self) -> Self:
        if self.lift is not None and self.difference is not None:
            raise ValueError("Give a lift or a difference, not both")
        if self.users and self.days:
            raise ValueError("Give the users or the days, not both")
        if 0 in (self.lift, self.difference):
            raise ValueError("No test can detect an effect of 0. Give the smallest that matters")
        return self
