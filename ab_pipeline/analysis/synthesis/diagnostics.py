"""How far a synthesis rests on one test, on its latest tests, or on its small ones."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ab_pipeline.analysis.synthesis.fit import ABSYNTHESIS, CALIBRATED, Columns, Fit, Model
from ab_pipeline.analysis.synthesis.scale import bounded, interval_columns
from ab_pipeline.stats.meta.regression import calibrated_regression, egger, is_estimable
from ab_pipeline.stats.meta.subsets import cumulative, leave_one_out

ENOUGH_FOR_ASYMMETRY = 10


def leave_one_out_rows(fit: Fit) -> Iterator[Columns]:
    for model in fit.fitted(ABSYNTHESIS, CALIBRATED):
        if model.k > 1:
            rows = fit.subset_columns(model, leave_one_out)
            whole = fit.side(model.pooled.mean.estimate, model.pooled.mean.p_value)
            changes = fit.side(rows["ssmu"], rows["p_value"]) != whole
            yield rows | {"experiment": model.sample.experiments, "changes_conclusion": changes}


def cumulative_rows(fit: Fit, last_day: pd.Series) -> Iterator[Columns]:
    for model in fit.fitted(ABSYNTHESIS, CALIBRATED):
        names = model.sample.experiments
        days = last_day.reindex(names).to_numpy()
        yield fit.subset_columns(model, cumulative) | {"experiment": names, "day": days}


def asymmetry_rows(fit: Fit) -> Iterator[Columns]:
    for model in fit.fitted(ABSYNTHESIS, CALIBRATED):
        name = "egger" if model.name == ABSYNTHESIS else CALIBRATED
        yield {"model": name, "k": model.k, **_asymmetry(fit, model)}


def _asymmetry(fit: Fit, model: Model) -> Columns:
    std_error = np.sqrt(model.variance)[:, None]
    if not is_estimable(std_error):
        return {"note": "The test needs three or more experiments of different precision."}
    if model.name == CALIBRATED:
        variance = fit.calibrated.variance
        terms = calibrated_regression(model.effect, variance, std_error, fit.alpha).terms
    else:
        terms = egger(model.effect, model.variance, fit.alpha)
    limit, slope = terms[0], terms[1]
    return {
        "slope": slope.estimate,
        "statistic": slope.estimate / slope.std_error,
        "p_value": slope.p_value,
        **interval_columns("limit_smu", bounded(limit)),
        "note": _asymmetry_note(fit, model.k, float(slope.estimate), float(slope.p_value)),
    }


def _asymmetry_note(fit: Fit, k: int, slope: float, p_value: float) -> str | None:
    if np.isnan(p_value):
        return "The effects lie exactly on a line, so the slope has no standard error."
    if p_value < fit.alpha:
        return (
            f"Small tests show {'higher' if slope > 0 else 'lower'} effects than large ones. "
            "Some tests may be missing, have been stopped on a good day, or try other things."
        )
    return "With so few tests, asymmetry is easily missed." if k < ENOUGH_FOR_ASYMMETRY else None
