"""The scale that a metric's effects are pooled on, and the way back to lifts."""

from dataclasses import dataclass

import numpy as np

from ab_pipeline.stats.arrays import Floats
from ab_pipeline.stats.meta.effects import SMU_PER_LOG_ODDS, lift_from_log_odds
from ab_pipeline.stats.meta.inference import Inference


@dataclass(frozen=True)
class Scale:
    """The standardized mean uplift for conversions, and the log ratio for other metrics."""

    is_conversion: bool

    @property
    def name(self) -> str:
        return "smu" if self.is_conversion else "log_ratio"

    def lift(self, effect: Floats, baseline: Floats | float) -> Floats:
        if self.is_conversion:
            return lift_from_log_odds(effect / SMU_PER_LOG_ODDS, np.asarray(baseline))
        return np.expm1(effect)

    def per_log_lift(self, baseline: Floats) -> Floats | float:
        """How far an effect moves with a small change in the log of 1 + lift."""
        return SMU_PER_LOG_ODDS / (1 - baseline) if self.is_conversion else 1.0

    def odds_ratio(self, effect: Floats) -> Floats:
        return np.exp(effect / SMU_PER_LOG_ODDS) if self.is_conversion else effect * np.nan

    def lifts(self, effect: Inference, baseline: Floats | float) -> Floats:
        """The estimate and its two bounds."""
        return self.lift(bounded(effect), baseline)


def bounded(effect: Inference) -> Floats:
    return np.array([effect.estimate, effect.low, effect.high])


def interval_columns(name: str, values: Floats, bounds: str = "") -> dict[str, Floats]:
    """An estimate and its two bounds, under the names that the tables give them."""
    names = (name, f"{bounds or name}_low", f"{bounds or name}_high")
    return dict(zip(names, values, strict=True))
