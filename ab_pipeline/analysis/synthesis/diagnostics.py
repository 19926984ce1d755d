"""How far a synthesis rests on one test, on its latest or its small ones, or on their tags."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from ab_pipeline.analysis.synthesis.effect_sizes import bounded, interval_columns
from ab_pipeline.analysis.synthesis.fit import ABSYNTHESIS, CALIBRATED, REML, Columns, Fit, Model
from ab_pipeline.analysis.synthesis.selection import as_numbers
from ab_pipeline.stats.arrays import Bools, Floats, Ints
from ab_pipeline.stats.meta.classic import cochran_q
from ab_pipeline.stats.meta.regression import (
    Regression,
    calibrated_regression,
    egger,
    is_estimable,
    knapp_hartung_regression,
)
from ab_pipeline.stats.meta.subsets import by_group, cumulative, leave_one_out

ENOUGH_FOR_ASYMMETRY = 10
MOST_VALUES = 20
Tags = dict[str, pd.Series]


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


def subgroup_rows(fit: Fit, tags: Tags) -> Iterator[Columns]:
    for tag in _moderators(fit, tags):
        for model in fit.fitted(ABSYNTHESIS, CALIBRATED):
            group, values = pd.factorize(tags[tag].reindex(model.sample.experiments), sort=True)
            tagged = int((group >= 0).sum())
            if 2 <= len(values) <= min(MOST_VALUES, tagged - 1):
                yield {"tag": tag, **_subgroups(fit, model, group, list(values))}


def regression_rows(fit: Fit, tags: Tags) -> Iterator[Columns]:
    """Each moderator alone, then the configured ones together."""
    names, were_asked_for = _moderators(fit, tags), bool(fit.settings.moderators)
    together = [names] if were_asked_for and len(names) > 1 else []
    for chosen in [*([name] for name in names), *together]:
        for model in fit.fitted(REML, CALIBRATED):
            traits = pd.DataFrame(
                {tag: tags[tag].reindex(model.sample.experiments) for tag in chosen}
            )
            rows = _regression(fit, model, traits)
            if were_asked_for or "term" in rows:
                yield {"model": model.name, "moderators": " + ".join(chosen), **rows}


def _moderators(fit: Fit, tags: Tags) -> list[str]:
    return [tag for tag in dict.fromkeys(fit.settings.moderators or tags) if tag in tags]


def _subgroups(fit: Fit, model: Model, group: Ints, values: list[str]) -> Columns:
    is_tagged = group >= 0
    rows = fit.subset_columns(model, by_group(np.where(is_tagged, group, len(values))))
    if model.name == CALIBRATED:
        indicators = np.eye(len(values))[group[is_tagged], 1:]
        p_difference = _regress(fit, model, is_tagged, indicators).p_value
    else:
        between = cochran_q(rows["ssmu"][: len(values)], rows["std_error"][: len(values)] ** 2)
        p_difference = chdtrc(len(values) - 1, between)
    notes = np.where(rows["k"] == 1, "One test says nothing of the spread.", np.array(None))
    untagged = [] if is_tagged.all() else ["(missing)"]
    return rows | {"value": values + untagged, "p_difference": p_difference, "note": notes}


def _regression(fit: Fit, model: Model, traits: pd.DataFrame) -> Columns:
    is_tagged = traits.notna().all(axis=1).to_numpy()
    k = int(is_tagged.sum())
    terms: dict[str, Floats] = {}
    for tag, values in traits[is_tagged].items():
        if as_numbers(values) is None and values.nunique() > MOST_VALUES:
            return {"k": k, "note": f"'{tag}' has more than {MOST_VALUES} values. Group them."}
        terms |= _terms(str(tag), values)
    moderators = np.array(list(terms.values())).reshape(len(terms), k).T
    if not is_estimable(moderators):
        note = "The tags do not vary, repeat each other, or have too many values for these tests."
        return {"k": k, "note": note}
    regression = _regress(fit, model, is_tagged, moderators)
    return {
        "term": ["intercept", *terms],
        "k": k,
        **interval_columns("coefficient", bounded(regression.terms), "ci"),
        "std_error": regression.terms.std_error,
        "p_value": regression.terms.p_value,
        "p_moderators": regression.p_value,
        "tau2": regression.tau2,
        "r2": regression.r2,
        "note": _regression_note(regression, model.k - k),
    }


def _regression_note(regression: Regression, untagged: int) -> str | None:
    if np.isnan(regression.p_value):
        return "The tags explain the effects exactly, so there is no standard error."
    return f"Tests without the tag are left out: {untagged:,}." if untagged else None


def _terms(tag: str, values: pd.Series) -> dict[str, Floats]:
    """A slope for numbers; else one indicator for each value but the alphabetically first."""
    if (numbers := as_numbers(values)) is not None:
        return {tag: numbers.to_numpy()}
    first, *others = sorted(values.unique())
    return {f"{tag}: {value} vs {first}": (values == value).to_numpy(float) for value in others}


def _regress(fit: Fit, model: Model, rows: Bools, moderators: Floats) -> Regression:
    if model.name == CALIBRATED:
        variance = fit.calibrated.variance
        return calibrated_regression(model.effect[rows], variance[rows], moderators, fit.alpha)
    return knapp_hartung_regression(model.effect[rows], model.variance[rows], moderators, fit.alpha)
