"""The rows of `synthesis`, and of the tables that list its tests."""

from collections.abc import Iterator

import numpy as np

from ab_pipeline.analysis.synthesis.fit import CALIBRATED, MODELS, Columns, Fit, Model
from ab_pipeline.analysis.synthesis.scale import bounded, interval_columns
from ab_pipeline.analysis.synthesis.verdict import model_note, verdict_columns
from ab_pipeline.stats.arrays import Floats
from ab_pipeline.stats.meta.inference import Inference, wald


def model_rows(fit: Fit, margin: float) -> Iterator[Columns]:
    for name in MODELS:
        yield {
            "model": name,
            "metric": fit.settings.metric,
            "scale": fit.scale.name,
            "better": fit.evidence.better,
            "k": 0,
            "note": model_note(fit, name),
            **(_estimates(fit, fit.models[name]) if name in fit.models else {}),
            **(verdict_columns(fit, margin) if name == CALIBRATED else {}),
        }


def experiment_rows(fit: Fit) -> Iterator[Columns]:
    for model in fit.models.values():
        sample = model.sample
        yield {
            "model": model.name,
            "experiment": sample.experiments,
            "position": np.arange(model.k) + 1,
            "users": sample.users,
            "baseline": sample.baseline,
            "weight": model.pooled.weight,
            **effect_columns(
                fit, model.effect, model.variance, model.pooled.shrunk, sample.baseline
            ),
        }


def left_out_rows(fit: Fit) -> Iterator[Columns]:
    for name in MODELS:
        if reasons := fit.left_out(name):
            yield {"model": name, "experiment": list(reasons), "reason": list(reasons.values())}


def effect_columns(
    fit: Fit, effect: Floats, variance: Floats, shrunk: Inference, baseline: Floats
) -> Columns:
    observed = wald(effect, np.sqrt(variance), fit.alpha)
    return {
        "smu": effect,
        "smu_var": variance,
        **interval_columns("lift", fit.scale.lifts(observed, baseline), "lift_ci"),
        **interval_columns("shrunk_smu", bounded(shrunk)),
        **interval_columns("shrunk_lift", fit.scale.lifts(shrunk, baseline)),
    }


def _estimates(fit: Fit, model: Model) -> Columns:
    pooled = model.pooled
    next_lift = fit.scale.lift(pooled.prediction, fit.baseline)
    return {
        "k": model.k,
        "baseline": fit.baseline,
        **fit.mean_columns(pooled.mean),
        **interval_columns("odds_ratio", fit.scale.odds_ratio(bounded(pooled.mean))),
        **interval_columns("tau2", np.r_[pooled.tau2, pooled.tau2_interval]),
        **interval_columns("i2", np.r_[pooled.i2, pooled.i2_interval]),
        "q": pooled.q,
        "q_p_value": pooled.q_p_value,
        "prediction_low": pooled.prediction[0],
        "prediction_high": pooled.prediction[1],
        "prediction_lift_low": next_lift[0],
        "prediction_lift_high": next_lift[1],
    }
