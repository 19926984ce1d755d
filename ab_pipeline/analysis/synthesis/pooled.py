"""The rows of `synthesis`, with its verdict in words, and of the tables that list its tests."""

from collections.abc import Iterator

import numpy as np

from ab_pipeline import wording
from ab_pipeline.analysis.synthesis.effect_sizes import bounded, interval_columns
from ab_pipeline.analysis.synthesis.fit import (
    ABSYNTHESIS,
    CALIBRATED,
    MODELS,
    REML,
    Columns,
    Fit,
    Model,
)
from ab_pipeline.stats.arrays import Floats
from ab_pipeline.stats.meta.classic import dersimonian_laird_subsets
from ab_pipeline.stats.meta.inference import Inference, wald
from ab_pipeline.stats.meta.subsets import all_tests

_NOTABLE_I2 = 0.25


def model_rows(fit: Fit, margin: float) -> Iterator[Columns]:
    for name in MODELS:
        yield {
            "model": name,
            "metric": fit.settings.metric,
            "scale": fit.scale.name,
            "better": fit.effects.better,
            "k": 0,
            "note": _model_note(fit, name),
            **(_estimates(fit, fit.models[name]) if name in fit.models else {}),
            **(_verdict_columns(fit, margin) if name == CALIBRATED else {}),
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


def _verdict_columns(fit: Fit, margin: float) -> Columns:
    if CALIBRATED not in fit.models:
        return {"verdict": "inconclusive", "reason": "There is no usable test to pool."}
    model, metric = fit.models[CALIBRATED], fit.settings.metric
    mean = model.pooled.mean
    lift, low, high = fit.scale.lifts(mean, fit.baseline)
    span, p_value = wording.lift_span(low, high), wording.p_value(float(mean.p_value))
    size = f"{wording.percent(lift)} ({span}, {p_value})"
    if model.k == 1:
        reason = f"One test cannot show what tests do in general. It moved {metric} by {size}."
        return {"verdict": "inconclusive", "reason": reason}
    if side := fit.side(mean.estimate, mean.p_value):
        verdict = "better" if (side > 0) == (fit.effects.better == "higher") else "worse"
        finding = f"the variants made {metric} {verdict} on average"
    elif -margin < low and high < margin:
        verdict = "no_difference"
        finding = f"the variants moved {metric} by less than {margin * 100:g}% on average"
    else:
        verdict = "inconclusive"
        finding = f"it is open whether the variants help or hurt {metric} on average"
    reason = f"Over {model.k:,} tests, {finding}: {size}. {_spread(fit, model)}"
    return {"verdict": verdict, "reason": reason}


def _model_note(fit: Fit, name: str) -> str | None:
    sentences = [*_limits(fit, name), *_left_out(fit.left_out(name)), *fit.selection.notes]
    return " ".join(sentences) or None


def _spread(fit: Fit, model: Model) -> str:
    pooled = model.pooled
    span = wording.lift_span(*fit.scale.lift(pooled.prediction, fit.baseline))
    if pooled.q_p_value < fit.alpha:
        differ = f"Their effects really differ (I² {pooled.i2:.0%})"
    elif pooled.i2 >= _NOTABLE_I2:
        differ = "Their effects may differ, though the tests are too few or too small to be sure"
    else:
        differ = "Their results differ no more than chance allows"
    return f"{differ}, and the next test's true lift should be from {span}."


def _limits(fit: Fit, name: str) -> Iterator[str]:
    if name not in fit.models:
        yield "There is no usable test to pool."
        return
    model = fit.models[name]
    if model.k == 1:
        yield "With one test this is that test's own result, and the spread among tests is unknown."
    elif name == "fixed":
        yield "This model assumes one true effect for all tests, so it predicts no spread."
    elif name == REML and np.isnan(model.pooled.mean.std_error):
        yield "The effects are identical, so Knapp and Hartung's method has no standard error."
    elif name == ABSYNTHESIS and model.pooled.tau2 == 0:
        yield "The tests differ no more than chance allows: tau² is 0, so this equals `fixed`."
    if name == CALIBRATED and ABSYNTHESIS in fit.models:
        yield from _disagreement(fit, fit.models[ABSYNTHESIS], model)


def _disagreement(fit: Fit, plain: Model, calibrated: Model) -> Iterator[str]:
    theirs, ours = plain.pooled.mean, calibrated.pooled.mean
    side = fit.side(theirs.estimate, theirs.p_value)
    if side == fit.side(ours.estimate, ours.p_value):
        return
    found = {1: "a rise", -1: "a fall", 0: "no clear effect"}[int(side)]
    yield f"ABSynthesis disagrees: it finds {found} ({wording.p_value(float(theirs.p_value))})."
    # ABSynthesis's formulas on the calibrated effects tell which of the two steps is the cause.
    tests = fit.calibrated.tests
    swapped, _ = dersimonian_laird_subsets(tests.effect, tests.variance, all_tests, fit.alpha)
    if fit.side(swapped.estimate, swapped.p_value)[0] != side:
        yield _bias_in_effects(tests.share.size > calibrated.k)
    else:
        yield _trust_in_tau2(plain)


def _bias_in_effects(has_rivals: bool) -> str:
    merging = ", and it merges the variants of a test" if has_rivals else ""
    return (
        f"It weighs each test by that test's own outcome{merging}. "
        "This tilts it when arms are unequal or counts are small."
    )


def _trust_in_tau2(plain: Model) -> str:
    weight = 1 / plain.variance
    heaviest = weight.max() / weight.sum()
    if plain.k > 2 and heaviest > 0.5:
        name = plain.sample.experiments[weight.argmax()]
        cause = f"'{name}' holds {heaviest:.0%} of the information, so the spread is hard to tell"
    elif plain.k < 30:
        cause = f"{plain.k} tests say little about it"
    else:
        cause = "its estimate of the spread is a rough one, and the result is near the threshold"
    return f"It treats the spread among tests as known exactly, but {cause}."


def _left_out(reasons: dict[str, str]) -> Iterator[str]:
    for reason in dict.fromkeys(reasons.values()):
        names = [name for name, why in reasons.items() if why == reason]
        yield f"Left out ({reason}): {wording.listed(names)}."
