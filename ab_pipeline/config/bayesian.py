"""The experiment keys for priors and economics."""

from typing import Annotated

from pydantic import Field

from ab_pipeline.config.base import Fraction, Name, NoSeparators, Section


class BetaPrior(Section):
    """As if each arm had already shown `alpha` conversions and `beta` users without one."""

    alpha: float = Field(ge=0.1, le=1e9)
    beta: float = Field(ge=0.1, le=1e9)


class LogOddsPrior(Section):
    """A normal prior on the scale of log odds."""

    mean: float = Field(0.0, ge=-20, le=20)
    sd: float = Field(1.0, ge=0.001, le=10)


class ValuePrior(Section):
    """A normal prior in the metric's own unit."""

    mean: float
    sd: float = Field(gt=0)


class Priors(Section):
    """What is believed of one metric before the experiment."""

    rate: BetaPrior = BetaPrior(alpha=1, beta=1)
    """Conversions: each arm's rate. It moves `prob_better`, the losses and the lift."""
    log_odds_ratio: LogOddsPrior = LogOddsPrior()
    """Conversions: the effect, if there is one. It moves the Bayes factors."""
    log_odds: LogOddsPrior = LogOddsPrior()
    """Conversions: the two arms' average log odds. It moves the Bayes factors."""
    no_effect: Fraction = Field(0.5, gt=0, lt=1)
    """Conversions: the chance that the variant changes nothing."""
    value: ValuePrior | None = None
    """Other metrics: each arm's value. Default: flat."""


class Economics(Section):
    """What a change in one metric is worth."""

    value: float = Field(gt=0)
    """What one unit better is worth for one user: a conversion, say, or 1 of revenue."""
    users: Annotated[float, Field(gt=0), NoSeparators]
    """The users who will get the change, over the period that the cost is to be earned back in."""
    cost: float = 0.0
    """The cost of shipping, in the currency of `value`. A saving is negative."""


class BayesianSettings(Section):
    priors: dict[Name, Priors] = Field(default_factory=dict)
    """For each of these metrics, priors in place of the default ones."""
    economics: dict[Name, Economics] = Field(default_factory=dict)
    """For each of these metrics, what is needed to turn its change into `expected_profit`."""
    bart_users: int = Field(20_000, ge=1_000, le=500_000)
    """The most users that per-user effects are learnt from. All users get a prediction."""
