"""The verdict of one comparison, and its reason in plain words."""

import math
from dataclasses import dataclass
from typing import Any

from ab_pipeline.metrics.types import RATES
from ab_pipeline.wording import counted, listed, number, p_value, percent, rate

Finding = Any
"""A row of `latest_findings`."""


@dataclass(frozen=True)
class Case:
    primary: Finding
    guardrails: list[Finding]
    unmeasured: list[str]
    """Guardrails that the experiment has no data for."""
    has_ended: bool

    @property
    def open_verdict(self) -> str:
        return "inconclusive" if self.has_ended else "keep_running"


def judge(case: Case) -> tuple[str, str]:
    """The first rule that matches."""
    primary = case.primary
    breached = [guardrail for guardrail in case.guardrails if guardrail.is_worse]
    unsettled = [guardrail for guardrail in case.guardrails if not guardrail.is_tolerated]
    is_in_doubt = primary.is_moved_by_denominator and (primary.is_better or primary.is_worse)
    if is_in_doubt and not breached:
        return case.open_verdict, _moved_by_denominator(primary)
    if primary.is_worse and not is_in_doubt:
        return "do_not_ship", f"{_change(primary)}, which is significantly worse."
    if breached:
        harms = "; ".join(
            f"{_change(g)}, beyond its tolerance of {_size(g.tolerance)}" for g in breached
        )
        return "do_not_ship", f"The guardrail {harms}. {_change(primary)}."
    if primary.is_better and not unsettled and not case.unmeasured:
        held = ", and every guardrail is within its tolerance" if case.guardrails else ""
        return "ship", f"{_change(primary)}, which is significantly better{held}."
    if primary.is_negligible:
        return (
            "no_difference",
            f"{_change(primary)}: inside the margin of ±{_size(primary.margin)}.",
        )
    if primary.is_better:
        doubts = [_doubt(guardrail) for guardrail in unsettled]
        doubts += [f"there are no data for {listed(case.unmeasured)}"] if case.unmeasured else []
        better = f"{_change(primary)}, which is significantly better"
        return case.open_verdict, f"{better}, but {'; and '.join(doubts)}."
    return case.open_verdict, _still_open(primary)


def _change(row: Finding) -> str:
    if math.isnan(row.difference):
        return f"{row.metric} cannot be compared"
    values = f"{row.metric} is {_value(row, row.variant_value)} against"
    values += f" {_value(row, row.control_value)}"
    values += " after CUPED" if row.is_adjusted else ""
    if math.isfinite(row.lift_ci_low + row.lift_ci_high):
        interval = f"{percent(row.lift_ci_low)} to {percent(row.lift_ci_high)}"
        return f"{values}, a lift of {percent(row.lift)} ({interval})"
    if math.isfinite(row.ci_low):
        interval = f"{number(row.ci_low)} to {number(row.ci_high)}"
        return f"{values}, a difference of {number(row.difference)} ({interval})"
    return values


def _moved_by_denominator(row: Finding) -> str:
    own, control = row.variant_numerator, row.control_numerator
    lift = f"{percent((own - control) / abs(control))}, " if control else ""
    return (
        f"{_change(row)}. But its numerator for each user moved the other way: {number(own)}"
        f" against {number(control)} ({lift}{p_value(row.numerator_p_value)}). The denominator"
        " changed, so make a metric over all users primary."
    )


def _value(row: Finding, value: float) -> str:
    return rate(value) if row.metric_type in RATES else number(value)


def _size(share: float) -> str:
    return f"{number(100 * share)}%"


def _doubt(guardrail: Finding) -> str:
    tolerance = _size(guardrail.tolerance)
    return f"the guardrail {_change(guardrail)}, not shown to be within {tolerance}"


def _still_open(primary: Finding) -> str:
    if not math.isfinite(primary.ci_low):
        why = primary.note if isinstance(primary.note, str) else "The users do not vary."
        return f"{_change(primary)}, with no interval. {why}"
    users = counted(primary.control_users + primary.variant_users, "user")
    if not primary.plain_p < primary.alpha:
        return f"{_change(primary)}: with {users}, it could be better or worse."
    side = "better" if (primary.difference > 0) == (primary.better == "higher") else "worse"
    allowance = "every variant and guardrail"
    allowance = allowance if primary.method == "fixed_sample" else "looking every day"
    return (
        f"{_change(primary)}: with {users} it looks {side}, but not by enough to allow for"
        f" {allowance}."
    )
