"""The Bayesian answers in plain words."""

import math
from typing import Any

import pandas as pd

from ab_pipeline.wording import brief, listed, percent, signed

NO_USERS = "An arm has no users."


def chance(probability: float) -> str:
    """Never 0% or 100%, which no experiment can show."""
    if not 0.001 <= probability <= 0.999:
        return "above 99.9%" if probability > 0.5 else "below 0.1%"
    return f"{probability:.0%}" if 0.01 <= probability <= 0.99 else f"{probability:.1%}"


def interval(low: str, high: str, alpha: float) -> str:
    return f"{100 * (1 - alpha):g}% likely between {low} and {high}"


def warnings_of(health: pd.DataFrame) -> dict[str, str]:
    """How a sentence about each invalid experiment begins."""
    failed = health[(health["invalidates"] & ~health["passed"]).fillna(False)]
    return {
        experiment: f"Do not act on this, because the experiment failed {listed(checks)}: "
        for experiment, checks in failed.groupby("experiment")["check_name"]
    }


def opened(warning: str | None, clause: str) -> str:
    return f"{warning}{clause}." if warning else f"{clause[0].upper()}{clause[1:]}."


def comparison_sentences(results: pd.DataFrame, health: pd.DataFrame) -> list[str]:
    warnings = warnings_of(health)
    rows = results.astype(object).itertuples()
    return [opened(warnings.get(row.experiment), _comparison(row)) for row in rows]


def _comparison(row: Any) -> str:
    claim = f"'{row.variant}' is better than '{row.control}' on {row.metric}"
    if math.isnan(row.prob_better):
        return f"the data cannot say whether {claim}"
    if math.isnan(row.lift_low):
        change, low, high = map(signed, (row.difference, row.difference_low, row.difference_high))
    else:
        change, low, high = map(percent, (row.lift, row.lift_low, row.lift_high))
    answer = (
        f"the chance that {claim} is {chance(row.prob_better)},"
        f" with a change of about {change} ({interval(low, high, row.alpha)})"
    )
    if math.isnan(row.expected_profit):
        return answer
    outcome = "earn" if row.expected_profit >= 0 else "lose"
    amount = brief(abs(row.expected_profit))
    return (
        f"{answer}; shipping it should {outcome} about {amount} after costs,"
        f" and the chance of a loss is {chance(row.prob_loss)}"
    )
