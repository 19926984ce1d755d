"""What the deciding test says of each primary metric and guardrail, now and when it first spoke."""

import numpy as np
import pandas as pd
from scipy import special

from ab_pipeline.analysis.estimates import estimate_of
from ab_pipeline.analysis.frames import COMPARISON, floats, setting_of
from ab_pipeline.analysis.intervals import infer
from ab_pipeline.analysis.levels import with_shared_alpha
from ab_pipeline.config.project import Config
from ab_pipeline.tables.internal import EVERYONE

TREATMENT = ["experiment", "variant"]
_SHOWN = ["is_better", "is_worse", "is_negligible", "is_tolerated"]


def latest_findings(
    config: Config, experiments: pd.DataFrame, estimates: pd.DataFrame
) -> pd.DataFrame:
    """One row per comparison and deciding metric. A primary metric has no `tolerance`."""
    roles = []
    for name, primary in experiments[["experiment", "primary_metric"]].to_numpy():
        roles.append((name, primary, np.nan))
        roles += [(name, *guardrail) for guardrail in config.experiment(name).guardrails.items()]
    rows = estimates[
        (estimates["method"] == "sequential") & (estimates["dimension_key"] <= EVERYONE)
    ]
    rows = with_shared_alpha(config, experiments, rows).merge(
        pd.DataFrame(roles, columns=["experiment", "metric", "tolerance"])
    )
    day = setting_of(rows, experiments, "last_day")
    # With no dates there is one look only.
    rows = rows.assign(day=day, method=rows["method"].mask(day.isna(), "fixed_sample"))
    unshared = dict.fromkeys(["low_critical", "high_critical", "low_alpha", "high_alpha"], np.nan)
    one_look = _findings(rows.assign(method="fixed_sample", **unshared), experiments)
    found = _findings(rows, experiments)
    is_opposed = (rows["variant_numerator"] - rows["control_numerator"]) * found["difference"] < 0
    return found.assign(
        is_moved_by_denominator=is_opposed & (rows["numerator_p_value"] < found["alpha"]),
        plain_p=one_look["p_value"],
        latest_lift=found["lift"],
        **{f"still_{name}": one_look[name] | found[name] for name in _SHOWN},
    )


def first_findings(
    latest: pd.DataFrame, experiments: pd.DataFrame, daily_estimates: pd.DataFrame
) -> pd.DataFrame:
    """The same on the first day with a verdict that the latest data still support at one look."""
    latest = latest[latest["dimension_key"] == EVERYONE]
    as_now = ["tolerance", "is_moved_by_denominator", "plain_p", "latest_lift"]
    as_now += [f"still_{name}" for name in _SHOWN]
    days = daily_estimates.merge(latest[[*COMPARISON, *as_now]], on=COMPARISON)
    days = _findings(days, experiments)
    days = days.assign(**{name: days[name] & days[f"still_{name}"] for name in _SHOWN})
    # A percentile has no earlier days. Its guardrail may hold on them, but it shows nothing more.
    undaily = latest[latest["look"].isna()].rename(columns={"day": "last_day"})
    undaily = undaily.merge(days[[*TREATMENT, "day"]].drop_duplicates())
    undaily.loc[undaily["day"] < undaily["last_day"], _SHOWN[:3]] = False
    days = pd.concat([days, undaily])

    is_primary = days["is_primary"]
    shown = days.assign(
        is_better=days["is_better"] & is_primary,
        is_negligible=days["is_negligible"] & is_primary,
        is_open=~days["is_tolerated"] & ~is_primary,
    )
    shown = shown.groupby([*TREATMENT, "day"])[[*_SHOWN[:3], "is_open"]].any()
    rules = [shown["is_worse"], shown["is_better"] & ~shown["is_open"], shown["is_negligible"]]
    rank = pd.Series(np.select(rules, range(len(rules)), np.nan), shown.index).dropna()
    first = rank.sort_values(kind="stable").index.to_frame(index=False).drop_duplicates(TREATMENT)
    return days.merge(first)[latest.columns]


def _findings(rows: pd.DataFrame, experiments: pd.DataFrame) -> pd.DataFrame:
    found, estimate = infer(rows, experiments), estimate_of(rows)
    alpha, margin = (setting_of(rows, experiments, name) for name in ("alpha", "margin"))
    tolerance = floats(rows, "tolerance")[0]
    is_primary, is_cost = np.isnan(tolerance), (rows["better"] == "lower").to_numpy()
    # From here on, more is better.
    worst, best = np.where(is_cost, [-found.high, -found.low], [found.low, found.high])
    lifts = np.array([found.lift_low, found.lift_high])
    worst_lift, best_lift = np.where(is_cost, -lifts[::-1], lifts)
    # With the control near 0 the lift is unbounded, but a large harm is still plain to see.
    harm_alpha = np.fmin(alpha, np.fmin(*floats(rows, "low_alpha", "high_alpha")))
    control_reach = -special.ndtri(harm_alpha / 2) * np.sqrt(estimate.control_variance)
    best_share = best / (np.abs(estimate.control_value) + control_reach)
    is_breached = np.where(np.isfinite(best_lift), best_lift, best_share) < -tolerance
    return rows.assign(
        alpha=alpha,
        level=1 - alpha,
        margin=margin,
        difference=estimate.difference,
        lift=estimate.lift,
        ci_low=found.low,
        ci_high=found.high,
        lift_ci_low=found.lift_low,
        lift_ci_high=found.lift_high,
        p_value=found.p_value,
        prob_better=np.where(is_cost, 1 - found.chance_higher, found.chance_higher),
        low_critical=found.criticals[0],
        high_critical=found.criticals[1],
        is_primary=is_primary,
        is_better=worst > 0,
        is_worse=np.where(is_primary, best < 0, is_breached),
        is_tolerated=worst_lift >= -tolerance,
        is_negligible=np.maximum(-found.lift_low, found.lift_high) < margin,
    )
