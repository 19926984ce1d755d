"""What an experiment's page shows, for all experiments at once. Each view is a list on the page."""

import numpy as np
import pandas as pd

from ab_pipeline.report.breakdowns import breakdowns
from ab_pipeline.report.comparisons import LIFT, Comparisons
from ab_pipeline.report.designs import design_views
from ab_pipeline.report.display import (
    View,
    arm_levels,
    chance,
    changes,
    count,
    day,
    interval,
    keys,
    percentage,
    prose,
    spans,
    texts,
    unmarked,
    view,
)
from ab_pipeline.report.overview import record
from ab_pipeline.report.plots import lifts, place_on_bell
from ab_pipeline.report.terms import METHODS, check_title, fault_title
from ab_pipeline.wording import bare_p_value, brief, counted, more_days, number, percent, signed

_UNITS = {"time_to": "hours", "active_days": "days"}
_DECISIVE = 1000


def experiment_views(comparisons: Comparisons) -> dict[str, View]:
    tables, failures = comparisons.tables, comparisons.failures
    is_grave = failures["invalidates"].astype(bool)
    return {
        "experiments": _experiments(comparisons),
        "tags": keys(tables["experiment_tags"]) | view(tables["experiment_tags"], "tag", "value"),
        "faults": _checks(failures[is_grave]),
        "warnings": _checks(failures[~is_grave]),
        "checks": _checks(tables["health"].sort_values("passed", kind="stable")),
        "verdicts": _verdicts(comparisons.verdicts, tables["experiments"]),
        "headlines": _headlines(comparisons.headlines),
        "methods": _methods(comparisons.results, comparisons.watched),
        "populations": _populations(tables["populations"]),
        "event_counts": _event_counts(tables["event_counts"]),
        "funnel_steps": _funnel_steps(tables["funnel_steps"], tables["experiments"]),
        **design_views(comparisons),
        **_bayesian(comparisons),
        **breakdowns(comparisons),
    }


def _experiments(comparisons: Comparisons) -> View:
    frame, verdicts = comparisons.tables["experiments"], comparisons.verdicts
    results, bayesian = comparisons.headlines, comparisons.tables["bayesian_results"]

    def has(rows: pd.DataFrame, condition: pd.Series) -> list[bool]:
        return frame["experiment"].isin(rows.loc[condition, "experiment"]).tolist()

    first = frame["first_entry_day"].fillna(frame["start_day"])
    columns = view(frame, "experiment", "control", users=count, planned_users=count)
    return (keys(frame) | columns | record(frame, comparisons.tables["review"])) | {
        "dates": spans(texts(first, day), texts(frame["last_day"], day)),
        "duration": texts(frame["duration_days"], lambda days: counted(days, "day")),
        "state": np.where(frame["has_ended"].astype(bool), "Ended", "Running").tolist(),
        "one_look_level": texts(1 - frame["alpha"], percentage),
        "has_economics": has(bayesian, bayesian["expected_profit"].notna()),
        "has_logs": (frame["source"] == "logs").tolist(),
        "has_days": frame["last_day"].notna().tolist(),
        "has_rivals": has(results, results.duplicated(["experiment", "metric"])),
        "uses_cuped": has(verdicts, verdicts["is_adjusted"]),
        "is_invalid": has(verdicts, verdicts["is_invalid"]),
    }


def _checks(frame: pd.DataFrame) -> View:
    passed, invalidates = frame["passed"].astype(bool), frame["invalidates"].astype(bool)
    return (keys(frame) | view(frame, detail=prose, check_name=check_title)) | {
        "health": np.select([passed, invalidates], ["ok", "failed"], "warning").tolist(),
        "fault": texts(frame["check_name"].mask(passed), fault_title),
        "outcome": np.select([passed, invalidates], ["Passed", "Failed"], "Warning").tolist(),
    }


def _verdicts(frame: pd.DataFrame, experiments: pd.DataFrame) -> View:
    shipped = frame["experiment"].map(experiments.set_index("experiment")["shipped_variant"])
    columns = view(frame, "variant", "verdict", "label", reason=prose, days_left=more_days)
    # Where something else overrules the primary metric, its chance would argue with the verdict.
    is_overruled = frame["side"].ne(frame["tone"]) | (
        frame["verdict"].eq("do_not_ship") & frame["tone"].ne("worse")
    )
    return (keys(frame, "variant") | columns) | {
        "prob_better": texts(frame["prob_better"].mask(is_overruled), chance),
        "needed": texts((1 + frame["level"]) / 2, percentage),
        "is_shipped": (frame["variant"] == shipped).tolist(),
    }


def _headlines(frame: pd.DataFrame) -> View:
    columns = view(frame, "metric", "variant", "tone", "status", note=prose, decided_on=day)
    users = view(frame, control_users=count, variant_users=count)
    flags = ("is_primary", "is_adjusted", "is_blocking", "has_moved")
    totals = frame.filter(like="total_impact").mask(frame["is_invalid"], axis=0)
    latest = frame[[f"{name}_latest" for name in LIFT]].set_axis(LIFT, axis=1)
    latest = latest.where(frame["has_moved"], axis=0)
    return (keys(frame, "metric", "variant") | columns | users | lifts(frame, ["experiment"])) | {
        **{name: frame[name].tolist() for name in flags},
        "level": texts(frame["level"].where(frame["is_primary"]), percentage),
        "tolerance": texts(frame["guardrail_tolerance"], percentage),
        "unit": texts(frame["metric_type"].map(_UNITS)),
        "lower_is_better": (frame["better"] == "lower").tolist(),
        **arm_levels(frame),
        "latest_lift": texts(latest["lift"], percent),
        "latest_interval": interval(latest, "lift_ci"),
        "total_impact": texts(totals["total_impact"], signed),
        "total_interval": interval(totals, "total_impact", signed),
    }


def _methods(frame: pd.DataFrame, watched: pd.Series) -> View:
    is_spare = (frame["method"] == "sequential") & ~frame["experiment"].isin(watched)
    frame = frame.assign(method=frame["method"].mask(is_spare, "confidence_sequence"))
    place = frame["method"].map({name: at for at, name in enumerate(METHODS)})
    frame = frame.iloc[np.argsort(place.to_numpy(), kind="stable")]
    tests = view(frame, p_value=bare_p_value, p_adjusted=bare_p_value)
    repeats_note = frame.duplicated(["experiment", "metric", "variant", "note"])
    return (keys(frame, "metric", "variant") | tests | lifts(frame, ["experiment"])) | {
        "tone": unmarked(frame),
        "method": texts(frame["method"], lambda method: METHODS[method][0]),
        "about": texts(frame["method"], lambda method: METHODS[method][1]),
        "difference": changes(frame, "difference"),
        "note": texts(frame["note"].mask(repeats_note), prose),
    }


def _funnel_steps(steps: pd.DataFrame, experiments: pd.DataFrame) -> View:
    """Each step of each treatment beside the control's."""
    steps = steps.merge(experiments[["experiment", "control"]])
    is_control = steps["variant"] == steps["control"]
    pairs = steps[~is_control].merge(
        steps[is_control], on=["experiment", "metric", "step"], suffixes=("", "_control")
    )
    forms = {"users": count, "rate": "{:.1%}".format, "step_rate": "{:.1%}".format}
    forms |= {f"{name}_control": form for name, form in forms.items()}
    later = pairs["step"] > 1
    pairs = pairs.assign(**{n: pairs[n].where(later) for n in ("step_rate", "step_rate_control")})
    return keys(pairs, "metric", "variant") | view(pairs, "event", step=count, **forms)


def _populations(frame: pd.DataFrame) -> View:
    counts = ["assigned", "outside_dates", "multiple_variants", "analysed", "window_open"]
    analysed = frame["analysed"].astype(float)
    part = analysed / analysed.groupby(frame["experiment"]).transform("sum")
    columns = view(frame, "variant", **dict.fromkeys(counts, count))
    for name in ("ignored", "not_triggered"):
        is_used = frame[name].fillna(0).groupby(frame["experiment"]).transform("any")
        columns[name] = texts(frame[name].where(is_used), count)
    return keys(frame) | columns | {"share": texts(part, "{:.1%}".format)}


def _event_counts(frame: pd.DataFrame) -> View:
    outcomes = frame.columns.drop(["experiment", "metric"])
    return keys(frame) | view(frame, "metric", **dict.fromkeys(outcomes, count))


def _bayesian(comparisons: Comparisons) -> dict[str, View]:
    """An invalid experiment gets none: a chance or a sum of money would be quoted all the same."""
    frame = comparisons.described("bayesian_results")
    frame = frame[~frame["is_invalid"]]
    drawn = frame["is_primary"] & frame[["prob_better", "lift"]].notna().all(axis=1)
    return {
        "chances": _chances(frame),
        "posteriors": _posteriors(frame[drawn]),
        "profits": _profits(frame[frame["expected_profit"].notna()]),
    }


def _chances(frame: pd.DataFrame) -> View:
    columns = view(frame, "metric", "variant", prob_better=chance, learnt_lift=percent)
    return (keys(frame, "metric", "variant") | columns) | {
        "note": texts(frame["note"].where(frame["prob_better"].isna()), prose),
        "loss": changes(frame, "expected_loss", _loss),
        "loss_of_control": changes(frame, "expected_loss_control", _loss),
        "bayes_factor": texts(frame["log_bf10"], _bayes_factor),
    }


def _posteriors(frame: pd.DataFrame) -> View:
    is_lower = frame["better"] == "lower"
    zero = place_on_bell(frame["prob_better"].where(is_lower, 1 - frame["prob_better"]))
    ends = place_on_bell(frame["alpha"] / 2)
    columns = view(frame, "variant", lift=percent, lift_low=percent, lift_high=percent)
    return (keys(frame, "metric", "variant") | columns | view(frame, prob_better=chance)) | {
        "places": [f"--zero:{z}%;--end:{e}%" for z, e in zip(zero, ends, strict=True)],
        "zero_place": np.select([zero == 0, zero == 100], ["below", "above"], "on").tolist(),
        "side": np.where(is_lower, "better-left", "better-right").tolist(),
    }


def _profits(frame: pd.DataFrame) -> View:
    columns = view(frame, "metric", "variant", expected_profit=signed, prob_loss=chance)
    return keys(frame, "variant") | columns | {"interval": interval(frame, "profit", signed)}


def _loss(value: float) -> str:
    return "< 0.0001" if 0 < value < 1e-4 else number(value, 2)


def _bayes_factor(log_factor: float) -> str:
    if abs(log_factor) > np.log(_DECISIVE):
        return f"> {_DECISIVE:,}" if log_factor > 0 else f"< {1 / _DECISIVE}"
    return brief(np.exp(log_factor))
