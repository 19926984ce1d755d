"""The `experiments:` and `defaults:` blocks."""

from datetime import timedelta
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator

from ab_pipeline.config.base import Duration, Fraction, Moment, Name, Names, NoSeparators
from ab_pipeline.config.bayesian import BayesianSettings


def _as_split(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: share and str(share).removesuffix("%") for name, share in value.items()}
    if str(value).strip().lower() == "equal":
        return {}
    raise ValueError("write `equal`, or each variant's share, as {old: 90, new: 10}")


Split = Annotated[dict[Name, Annotated[float, Field(gt=0)]], BeforeValidator(_as_split)]
"""Each variant's weight. Empty for an equal split."""


class Experiment(BayesianSettings):
    """The settings of one experiment, or the defaults for all."""

    control: Name | None = None
    """Default: the variant named control."""
    start: Moment | None = None
    end: Moment | None = None
    """The whole of this day counts."""
    split: Split | None = None
    """Each variant's planned share, or `equal`: the default for logs. Totals have no default."""
    metrics: Names | None = Field(None, min_length=1)
    """Default: all."""
    primary: Name | None = None
    """The metric that decides. Default: the first."""
    alpha: Fraction = Field(0.05, gt=0, lt=0.5)
    margin: Fraction = Field(0.01, ge=0)
    """A lift smaller than this does not matter."""
    planned_users: Annotated[int, NoSeparators] | None = Field(None, gt=0)
    """The users of all arms together, set in advance."""
    guardrails: dict[Name, Fraction] = {}
    """For each of these metrics, the worst change that is tolerated."""
    segments: Names = ()
    """Columns of users or assignments to break the results down by."""
    covariates: Names = ()
    """Columns of users or assignments. Naming them turns on per-user effects."""
    cuped: bool = True
    """Reduce the variance with each user's history."""
    lookback: Duration = timedelta(days=14)
    """How much history counts."""
    tags: dict[Name, Name] = {}
    description: str | None = None

    @property
    def named_metrics(self) -> list[str]:
        return [*(self.metrics or ()), *filter(None, [self.primary]), *self.guardrails]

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


def _checked_share(share: float) -> float:
    if share >= 1:
        raise ValueError(f"{share:g} is {share:.0%}; write a share below 100%, such as 5% or 0.05")
    return share
