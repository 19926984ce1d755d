"""From a question and a metric's past to users, days, detectable effects and chances."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ab_pipeline import wording
from ab_pipeline.analysis.planning.baselines import (
    FEWEST_USERS,
    MOST_DAYS,
    PLAN_BY_HAND,
    Baseline,
    Traffic,
    baseline_of,
    plannable_metrics,
)
from ab_pipeline.analysis.planning.question import MOST_USERS, Question
from ab_pipeline.analysis.synthesis.effect_sizes import Scale
from ab_pipeline.analysis.synthesis.learnt_priors import ENOUGH_TESTS
from ab_pipeline.config.project import Config
from ab_pipeline.errors import UserError
from ab_pipeline.stats.power import Design
from ab_pipeline.stats.sequential import DEFAULT_DAYS, confidence_sequence, one_look_equivalent

USUAL_LIFTS = (0.01, 0.02, 0.05, 0.1)
TESTS = ("fixed_sample", "verdict")
Row = dict[str, Any]


def plan_from_numbers(question: Question) -> pd.DataFrame:
    """With no project. A baseline without a variance is a conversion rate."""
    assert question.baseline is not None
    is_rate = question.variance is None
    blank = Baseline("rate" if is_rate else "mean", math.nan, math.nan, is_rate)
    return _plan([blank], question)


def plan_from_results(
    tables: Mapping[str, pd.DataFrame], config: Config, question: Question
) -> pd.DataFrame:
    names = question.metric or plannable_metrics(tables, question.like)
    if not names:
        raise UserError(f"No control has {FEWEST_USERS} users whose values vary. {PLAN_BY_HAND}")
    has_numbers = question.difference or question.variance or question.baseline is not None
    if len(names) > 1 and has_numbers:
        raise UserError(f"Name the one metric that the numbers are for: {wording.listed(names)}.")
    baselines = []
    for name in names:
        metric = config.metrics.get(name)
        window = metric and (metric.within or metric.after)
        window_days = math.ceil((window or timedelta()) / timedelta(days=1))
        past = baseline_of(tables, name, question.like, bool(metric and metric.skips_users))
        baselines.append(replace(past, window_days=window_days))
    return _plan(baselines, question)


def _plan(baselines: list[Baseline], question: Question) -> pd.DataFrame:
    with np.errstate(all="ignore"):
        rows = [row for past in baselines for row in _rows(_as_asked(past, question), question)]
    return pd.DataFrame(rows).astype(
        dict.fromkeys(["users", "users_per_treatment", "units", "days"], "Int64")
    )


def _as_asked(past: Baseline, question: Question) -> Baseline:
    """Numbers in the question take the place of the project's own."""
    if question.daily_users:
        past = replace(past, traffic=Traffic(np.array([question.daily_users])))
    baseline = past.baseline if question.baseline is None else question.baseline
    if past.is_rate and not 0 < baseline < 1:
        raise UserError(
            f"baseline '{baseline:g}': a conversion rate is between 0 and 1, such as 0.05 or 5%. "
            "For a mean, give the variance too."
        )
    usual = baseline * (1 - baseline) * past.design_effect if past.is_rate else past.variance
    return replace(past, baseline=baseline, variance=question.variance or usual)


def _rows(past: Baseline, question: Question) -> Iterator[Row]:
    users = _users_available(past, question)
    for difference in _differences(past, question):
        for test in TESTS:
            design = _design(past, question, test, DEFAULT_DAYS)
            solved = _solve(design, past, question.power, difference, users)
            if test == "verdict" and solved["days"]:
                design = _design(past, question, test, solved["days"] - past.window_days)
                solved = _solve(design, past, question.power, difference, users)
            days = question.days or solved["days"]
            yield {
                "metric": past.metric,
                "test": test,
                **solved,
                "duration": f"{days}d" if test == "verdict" and days and past.is_daily else None,
                "alpha": design.alpha,
                "baseline": past.baseline,
                "variance": past.variance,
                "cuped_gain": past.cuped_gain,
                "prior_tests": past.prior_tests,
                "based_on": wording.listed(past.based_on) or None,
            }


def _design(past: Baseline, question: Question, test: str, looks: int) -> Design:
    treatments = question.variants - 1
    alpha = question.alpha / treatments
    if test != "verdict":
        critical = -ndtri(alpha / 2)
    elif past.is_daily:
        critical = one_look_equivalent(looks, alpha)
    else:
        critical = confidence_sequence(np.ones(1), np.ones(1), np.array(alpha))[0]
    control_share = question.control_share or 1 / question.variants
    return Design(
        baseline=past.baseline,
        variance=past.variance * (1 - past.cuped_gain) / past.share_counted,
        is_rate=past.is_rate,
        alpha=alpha,
        control_share=control_share,
        treatment_share=(1 - control_share) / treatments,
        critical_value=float(critical),
        users_per_unit=past.users_per_unit,
    )


def _users_available(past: Baseline, question: Question) -> int | None:
    if not question.days:
        return question.users
    if not past.traffic:
        raise UserError(f"The traffic for {past.metric} is not known. Give the daily users.")
    if question.days <= past.window_days:
        raise UserError(
            f"{past.metric} follows each user for {past.window_days} days, "
            "so the test must run longer than that."
        )
    return int(past.traffic.users(question.days - past.window_days))


def _differences(past: Baseline, question: Question) -> list[float | None]:
    """The true differences to plan for; None where it is the answer."""
    if question.difference:
        return [question.difference]
    if question.lift:
        return [question.lift * abs(past.baseline)]
    if question.users or question.days:
        return [None]
    return [_direction(past) * lift * abs(past.baseline) for lift in USUAL_LIFTS]


def _direction(past: Baseline) -> int:
    return 1 if past.better == "higher" else -1


def _solve(
    design: Design, past: Baseline, power: float, difference: float | None, users: int | None
) -> Row:
    """Finds whichever of the difference, the users and the power was not given."""
    problem = None
    if difference is None:
        assert users is not None
        difference = design.detectable_difference(users, power, _direction(past))
        problem = "So few users can detect no effect." if math.isnan(difference) else None
    elif difference == 0:
        problem = "The baseline is 0, so a lift means nothing. Give a difference."
    elif past.is_rate and not 0 <= past.baseline + difference <= 1:
        problem = "That effect takes the rate outside 0% to 100%."
    elif users is not None:
        power = design.power(difference, users)
    elif design.power(difference, MOST_USERS) < power:
        problem = f"That effect needs more than {MOST_USERS:,} users."
    else:
        users = design.users_needed(difference, power)
    known_users = None if problem else users
    return {
        "lift": difference / abs(past.baseline) if past.baseline else math.nan,
        "difference": difference,
        "power": math.nan if problem else power,
        **_size(design, past, known_users),
        **_chances(design, past, known_users),
        "note": problem or " ".join(_cautions(past, users or 0)) or None,
    }


def _size(design: Design, past: Baseline, users: int | None) -> Row:
    days = past.traffic.days(users) if past.traffic and users else None
    return {
        "users": users,
        "users_per_treatment": users and math.ceil(users * design.treatment_share),
        "units": math.ceil(users / past.users_per_unit) if users and past.has_units else None,
        "days": days and days + past.window_days,
    }


def _chances(design: Design, past: Baseline, users: int | None) -> Row:
    """Of a significant result on each side, if the true effect is drawn from the learnt prior."""
    better = worse = math.nan
    if past.prior and users:
        prior, baseline = past.prior, np.array(past.baseline)
        slope = float(Scale(past.is_rate).per_log_lift(baseline) / baseline)
        std_error = abs(slope) * design.std_error(users)
        gain = (prior if past.better == "higher" else prior.mirrored()).widened(std_error**2)
        better, worse = (
            float(side.below(-design.critical_value * std_error)[0])
            for side in (gain.mirrored(), gain)
        )
    return {"chance_conclusive": better + worse, "chance_better": better, "chance_worse": worse}


def _cautions(past: Baseline, users: int) -> Iterator[str]:
    traffic = past.traffic
    if not traffic:
        yield "The traffic is not known: give the daily users to get the days."
    elif (days := traffic.days(users)) is None:
        reach = wording.counted(traffic.users(MOST_DAYS), "user")
        yield f"At this traffic, {MOST_DAYS} days bring only about {reach}. Aim at a larger effect."
    elif traffic.is_measured and days > 2 * traffic.seen.size:
        yield "That is over twice as long as the earlier tests, so the days are a rough guess."
    if past.has_units:
        yield (
            f"This is for a test with `unit`, of {past.users_per_unit:,.1f} users each, which needs"
            f" {past.design_effect:,.1f} times the users of one that is randomised by user."
        )
    if past.based_on and not past.prior:
        yield f"The chance of a conclusive result needs {ENOUGH_TESTS} finished tests."
