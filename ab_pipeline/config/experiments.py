"""The `experiments:` and `defaults:` blocks."""

import re
from datetime import timedelta
from itertools import pairwise
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from ab_pipeline.config.base import (
    Duration,
    Fraction,
    Moment,
    Name,
    Names,
    NoSeparators,
    Section,
    is_after,
    short_for,
)
from ab_pipeline.config.bayesian import BayesianSettings
from ab_pipeline.config.metrics import Events


def _as_split(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: share and str(share).removesuffix("%") for name, share in value.items()}
    if str(value).strip().lower() == "equal":
        return {}
    raise ValueError("write `equal`, or each variant's share, as {old: 90, new: 10}")


Split = Annotated[dict[Name, Annotated[float, Field(gt=0)]], BeforeValidator(_as_split)]
"""Each variant's weight. Empty for an equal split."""


class Phase(Section):
    """A period of a ramp. It lasts until the next one starts."""

    start: Moment
    split: Split
    """Each variant's planned share of the users who enter in this phase, or `equal`."""


class Trigger(Events):
    """The event at which users reach the change."""

    @model_validator(mode="after")
    def _names_an_event(self) -> Self:
        if not self.event:
            raise ValueError("name the `event` at which users enter, as {event: view_checkout}")
        return self


class Decision(Section):
    """What the team really did, whatever the verdict was."""

    shipped: Name
    """The variant that was shipped, or the control's name if the team kept it."""
    date: Moment | None = None
    note: str | None = None


RECORD_KEYS = frozenset({"description", "holdout", "owner", "hypothesis", "decision"})
"""They change no result or verdict, so they can be edited at any time, even after archiving."""


class Experiment(BayesianSettings):
    """The settings of one experiment, or the defaults for all."""

    control: Name | None = None
    """Default: the variant named control."""
    start: Moment | None = None
    end: Moment | None = None
    """The whole of this day counts."""
    follow_up: Duration = timedelta(0)
    """Entries stop at `end`, and events count for this much longer."""
    entry_lag: Duration = timedelta(0)
    """Assignments are logged up to this late, so entry is that much earlier."""
    trigger: Annotated[Trigger, short_for("event")] | None = None
    """Users enter at their first such event at or after their assignment."""
    unit: Name | None = None
    """What was randomised, such as an account: a column of assignments or users."""
    split: Split | None = None
    """Each variant's planned share, or `equal`: the default for logs. Totals have no default."""
    phases: tuple[Phase, ...] = ()
    """A ramp, in place of `split`: when each split began."""
    metrics: Names | None = Field(None, min_length=1)
    """Default: all."""
    primary: Name | None = None
    """The metric that decides. Default: the first."""
    alpha: Fraction = Field(0.05, gt=0, lt=0.5)
    margin: Fraction = Field(0.01, ge=0)
    """A lift smaller than this does not matter."""
    duration: Duration | None = Field(None, gt=timedelta(0))
    """How long users are to enter, set before the start. Verdicts save their alpha for its end."""
    planned_users: Annotated[int, NoSeparators] | None = Field(None, gt=0)
    """The users of all arms together, set in advance."""
    guardrails: dict[Name, Fraction] = {}
    """For each of these metrics, the worst change that is tolerated."""
    segments: Names = ()
    """Columns of users or assignments to break the results down by."""
    interactions: Names = ()
    """Other experiments. The results are broken down by each user's variant in them."""
    covariates: Names = ()
    """Columns of users or assignments, known before entry: for CUPED and per-user effects."""
    cuped: bool = True
    """Reduce the variance with what is known of each user at entry."""
    lookback: Duration = timedelta(days=14)
    """How much history counts."""
    accept: Names = ()
    """Failed checks that the team has looked into. They show, but hold no verdict back."""
    tags: dict[Name, Name] = {}
    description: str | None = None
    holdout: bool = False
    """It measures other launches together, so it is not pooled and is no winner of its own."""
    owner: Name | None = None
    hypothesis: str | None = None
    decision: Annotated[Decision, short_for("shipped")] | None = None
    """What was really done, as {shipped: new, date: 2026-03-20}. It can be set after archiving."""

    @property
    def named_metrics(self) -> list[str]:
        return [*(self.metrics or ()), *filter(None, [self.primary]), *self.guardrails]

    @property
    def named_variants(self) -> list[str]:
        """Those of `split` or `phases`. Empty where the arms are whatever the data hold."""
        splits = [phase.split for phase in self.phases] or [self.split or {}]
        return list({variant: None for split in splits for variant in split})

    @property
    def trigger_events(self) -> tuple[str, ...]:
        return self.trigger.event if self.trigger else ()

    def ignores(self, variant: str, control: str | None) -> bool:
        """A control that `split` forgot stays an arm, so that the sample ratio tells of it."""
        named = self.named_variants
        return bool(named) and variant not in (*named, control)

    def over(self, defaults: "Experiment") -> "Experiment":
        """These settings, and the defaults for the rest. A ramp starts with its first phase."""
        own = {key: getattr(self, key) for key in self.model_fields_set}
        if own.keys() & {"split", "phases"}:
            own = {"split": None, "phases": ()} | own
        if self.phases:
            own.setdefault("start", self.phases[0].start)
        return defaults.model_copy(update=own | {"tags": defaults.tags | self.tags})

    @model_validator(mode="after")
    def _phases_fit(self) -> Self:
        if not self.phases:
            return self
        if self.split is not None:
            raise ValueError("use `split` or `phases`, not both: each phase has its own `split`")
        if any(not is_after(b.start, a.start) for a, b in pairwise(self.phases)):
            raise ValueError("list the `phases` in order, each with a later `start` than the last")
        if self.start and is_after(self.phases[0].start, self.start):
            raise ValueError("the first phase begins after `start`. Give it that day, too")
        return self

    @field_validator("covariates")
    @classmethod
    def _covariates_describe_users(cls, covariates: tuple[str, ...]) -> tuple[str, ...]:
        if own := {"user_id", "variant", "outcome"}.intersection(covariates):
            raise ValueError(f"'{min(own)}' cannot be a covariate; rename that column with `query`")
        return covariates

    @field_validator("margin")
    @classmethod
    def _margin_is_a_share(cls, margin: float) -> float:
        return _checked_share(margin)

    @field_validator("guardrails")
    @classmethod
    def _tolerances_are_sizes(cls, guardrails: dict[str, float]) -> dict[str, float]:
        # `better` gives the direction, so -5% and 5% are the same tolerance.
        return {metric: _checked_share(abs(size)) for metric, size in guardrails.items()}


def is_named_as_holdout(name: str) -> bool:
    """As q1_holdout, GlobalHoldback or hold-out 2026, and not household_outreach."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    return bool(re.search(r"(?<![a-z])(hold|held)[-_ ]?(out|back)s?(?![a-z])", words))


def _checked_share(share: float) -> float:
    if share >= 1:
        raise ValueError(f"{share:g} is {share:.0%}; write a share below 100%, such as 5% or 0.05")
    return share
