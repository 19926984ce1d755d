"""The winner's curse: what the shipped variants claimed, beside what to expect of them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ab_pipeline import wording
from ab_pipeline.analysis.synthesis.fit import CALIBRATED, Columns, Fit
from ab_pipeline.analysis.synthesis.pooled import effect_columns
from ab_pipeline.analysis.synthesis.scale import interval_columns
from ab_pipeline.metrics.types import PER_USER
from ab_pipeline.stats.arrays import Bools, Floats

_KEYS = ["experiment", "variant"]


def winners(decisions: pd.DataFrame, arm_statistics: pd.DataFrame) -> dict[str, str]:
    """For each experiment with a `ship` verdict, the variant with the best primary metric."""
    directions = arm_statistics[["metric", "better"]].drop_duplicates("metric")
    shipped = decisions[decisions.verdict == "ship"].merge(directions, on="metric")
    gain = shipped.lift.where(shipped.better == "higher", -shipped.lift)
    best = shipped.loc[gain.sort_values(ascending=False, kind="stable").index]
    best = best.drop_duplicates("experiment")
    return dict(zip(best.experiment, best.variant, strict=True))


def variant_rows(fit: Fit, shipped: dict[str, str], odds_ratios: pd.DataFrame) -> Iterator[Columns]:
    if CALIBRATED not in fit.models:
        return
    contrasts, names = fit.separate.contrasts, fit.separate.treatments[_KEYS]
    observed = names.merge(odds_ratios[odds_ratios.metric == fit.settings.metric], "left", _KEYS)
    shrunk, baseline = fit.calibrated.shrinkage.treatments(), fit.separate.baseline[contrasts.test]
    yield {
        **{column: observed[column].array for column in (*_KEYS, "odds_ratio")},
        "shipped": _is_shipped(fit, shipped),
        **effect_columns(fit, contrasts.effect, contrasts.variance, shrunk, baseline),
    }


def impact_rows(fit: Fit, shipped: dict[str, str]) -> Iterator[Columns]:
    is_shipped = _is_shipped(fit, shipped)
    count = int(is_shipped.sum())
    row = {"metric": fit.settings.metric, "winners": count}
    if not count:
        yield row | {"note": " ".join(["No variant was shipped.", *_not_found(fit, is_shipped)])}
        return
    tests, test = fit.separate, fit.separate.contrasts.test
    difference = tests.treatments.value.to_numpy() - tests.control_value
    claimed = np.sum((difference / tests.baseline[test])[is_shipped])
    corrected = _corrected_total(fit, is_shipped.astype(float))
    row |= {"claimed_lift": claimed, **interval_columns("corrected_lift", corrected)}
    if fit.evidence.metric_type in PER_USER:
        users = is_shipped * tests.users[test]
        impact = _corrected_total(fit, users * tests.baseline[test])
        row |= {
            "claimed_impact": users @ difference,
            **interval_columns("corrected_impact", impact),
        }
    expected, low, high = map(wording.percent, corrected)
    yield row | {
        "reason": f"{wording.counted(count, 'shipped winner')} claimed a total lift of "
        f"{wording.percent(claimed)}. Corrected for luck, expect {expected} ({low} to {high})"
        + (f": {corrected[0] / claimed:.0%} of the claim." if claimed * corrected[0] > 0 else "."),
        "note": " ".join(_not_found(fit, is_shipped)) or None,
    }


def _corrected_total(fit: Fit, factor: Floats) -> Floats:
    """The sum of factor times shrunk lift, with a delta-method interval."""
    shrunk, step = fit.calibrated.shrinkage.treatments().estimate, 1e-6
    baseline = fit.separate.baseline[fit.separate.contrasts.test]
    lift = fit.scale.lift(shrunk, baseline)
    slope = (fit.scale.lift(shrunk + step, baseline) - lift) / step
    linear = fit.calibrated.shrinkage.total(factor * slope)
    return factor @ lift + np.array([linear.estimate, linear.low, linear.high]) - linear.estimate


def _is_shipped(fit: Fit, shipped: dict[str, str]) -> Bools:
    treatments = fit.separate.treatments
    if fit.settings.shipped is None:
        return (treatments.experiment.map(shipped) == treatments.variant).to_numpy(bool)
    folded = {name.casefold(): variant.casefold() for name, variant in fit.settings.shipped.items()}
    chosen = treatments.experiment.str.casefold().map(folded)
    return (chosen == treatments.variant.str.casefold()).to_numpy(bool)


def _not_found(fit: Fit, is_shipped: Bools) -> list[str]:
    found = set(fit.separate.treatments.experiment[is_shipped].str.casefold())
    missing = [name for name in fit.settings.shipped or () if name.casefold() not in found]
    sentence = f"`shipped` names no pooled treatment of {wording.listed(missing)}."
    return [sentence] if missing else []
