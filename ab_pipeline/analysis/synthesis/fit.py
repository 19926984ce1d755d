"""One synthesis under every model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ab_pipeline.analysis.synthesis.effect_sizes import (
    EffectSizes,
    Sample,
    bounded,
    interval_columns,
)
from ab_pipeline.analysis.synthesis.selection import Selection
from ab_pipeline.config.synthesis import Synthesis
from ab_pipeline.stats.arrays import Floats
from ab_pipeline.stats.meta import classic
from ab_pipeline.stats.meta.calibrated import Calibrated
from ab_pipeline.stats.meta.inference import Inference
from ab_pipeline.stats.meta.subsets import Total

ABSYNTHESIS, REML, CALIBRATED = "dersimonian_laird", "reml_knapp_hartung", "calibrated"
CLASSIC_MODELS = {
    ABSYNTHESIS: classic.dersimonian_laird,
    "fixed": classic.fixed,
    REML: classic.reml_knapp_hartung,
}
MODELS = (*CLASSIC_MODELS, CALIBRATED)

Columns = dict[str, Any]
"""Rows of a table, by column. A single value holds for all of the rows."""


@dataclass(frozen=True)
class Model:
    """A model that had tests to pool."""

    name: str
    sample: Sample
    effect: Floats
    variance: Floats
    pooled: classic.Pooled

    @property
    def k(self) -> int:
        return self.effect.size


class Fit:
    def __init__(self, settings: Synthesis, selection: Selection, alpha: float) -> None:
        self.settings, self.selection, self.alpha = settings, selection, alpha
        self.effects = EffectSizes(selection.arms)
        self.scale = self.effects.scale
        self.merged, self.separate = self.effects.merged(), self.effects.separate()
        self.models: dict[str, Model] = {}
        if self.merged.effect.size:
            tested = self.merged.effect, self.merged.variance
            for name, pool in CLASSIC_MODELS.items():
                self.models[name] = Model(name, self.merged, *tested, pool(*tested, alpha))
        if self.separate.users.size:
            tests, pooled = self.calibrated.tests, self.calibrated.pooled()
            self.models[CALIBRATED] = Model(
                CALIBRATED, self.separate, tests.effect, tests.sampling_variance, pooled
            )

    @cached_property
    def calibrated(self) -> Calibrated:
        return Calibrated(self.separate.contrasts, self.alpha)

    @cached_property
    def baseline(self) -> float:
        """One for all models, so that their lifts compare."""
        baselines = max(self.merged.baseline, self.separate.baseline, key=len)
        return float(np.median(baselines)) if baselines.size else np.nan

    def fitted(self, *names: str) -> list[Model]:
        return [self.models[name] for name in names if name in self.models]

    def left_out(self, model: str) -> dict[str, str]:
        sample = self.separate if model == CALIBRATED else self.merged
        return self.selection.left_out | sample.left_out

    def mean_columns(self, mean: Inference) -> Columns:
        return {
            **interval_columns("ssmu", bounded(mean), "ci"),
            **interval_columns("lift", self.scale.lifts(mean, self.baseline), "lift_ci"),
            "std_error": mean.std_error,
            "statistic": mean.estimate / mean.std_error,
            "p_value": mean.p_value,
        }

    def subset_columns(self, model: Model, total: Total) -> Columns:
        """ABSynthesis or the calibrated model, for each of the subsets that `total` sums over."""
        if model.name == CALIBRATED:
            mean, tau2 = self.calibrated.subsets(total)
        else:
            mean, tau2 = classic.dersimonian_laird_subsets(
                model.effect, model.variance, total, self.alpha
            )
        k = total(np.ones(model.k)).astype(int)
        return {"model": model.name, "k": k, "tau2": tau2, **self.mean_columns(mean)}

    def side(self, estimate: Floats, p_value: Floats) -> Floats:
        """1 or -1 for a significant effect, else 0."""
        return np.sign(estimate) * (p_value < self.alpha)
