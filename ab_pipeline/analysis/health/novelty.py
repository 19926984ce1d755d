"""Whether the primary metric's lift changes with the time since entry."""

from collections import defaultdict

import numpy as np
import pandas as pd

from ab_pipeline.analysis.frames import setting_of
from ab_pipeline.analysis.health.evidence import Evidence, findings
from ab_pipeline.wording import lift_span, p_value, percent

NOVELTY_ALPHA = 0.005
"""Low enough that looking every day for eight weeks stays under 5% of false alarms."""
_WIDEST = 4
"""A week whose interval is so many times the narrowest one has too few users to stand alone."""
_NOT_WEEKLY = "Funnels, percentiles, `time_to`, columns and windows under two weeks have none."


def novelty(evidence: Evidence) -> pd.DataFrame:
    """The primary metric's lift is steady over the weeks since entry."""
    trends, failures = evidence.lift_trends, defaultdict(list)
    changes = changing_lifts(evidence.experiments, trends, evidence.exposure_results)
    for (name, _), sentence in changes.items():
        failures[name].append(sentence)
    p_values = _adjusted(trends).groupby(trends["experiment"]).min().to_dict()
    weekly, rows = {plan.name for plan in evidence.context.weekly_metrics}, []
    for name in sorted(evidence.logged):
        p, primary = p_values.get(name, np.nan), evidence.primaries.get(name)
        if name in p_values:
            detail = f"The lift shows no trend with the time since entry ({p_value(p)})."
        elif primary in weekly:
            detail = "Not tested: too few users have had two full weeks since a known entry."
        else:
            detail = f"Not tested: '{primary}' has no value for a single week. {_NOT_WEEKLY}"
        rows.append((name, not failures[name], p, " ".join(failures[name]) or detail))
    return findings(rows, "Judge by the late weeks, or run the experiment until they settle.")


def _adjusted(trends: pd.DataFrame) -> pd.Series:
    """By Bonferroni's method, over each experiment's treatments."""
    treatments = trends.groupby("experiment")["variant"].transform("size")
    return (trends["p_value"] * treatments).clip(upper=1)


def changing_lifts(
    experiments: pd.DataFrame, lift_trends: pd.DataFrame, exposure_results: pd.DataFrame
) -> dict[tuple[str, str], str]:
    """For each experiment and treatment that fails the check, a sentence with its latest lift."""
    failed = lift_trends[_adjusted(lift_trends) < NOVELTY_ALPHA]
    if failed.empty:
        return {}
    failed = failed.assign(metric=setting_of(failed, experiments, "primary_metric"))
    weeks = exposure_results.merge(failed, on=["experiment", "metric", "variant"])
    return {key: _sentence(own) for key, own in weeks.groupby(["experiment", "variant"])}


def _sentence(weeks: pd.DataFrame) -> str:
    weeks = weeks.sort_values("week")
    first = weeks.iloc[0]
    way = "rises" if first["statistic"] > 0 else "falls"
    opening = f"The lift of '{first['variant']}' {way} with the time since entry"
    known = weeks.dropna(subset="lift_ci_low")
    if known.empty:
        return f"{opening}."
    widths = known["lift_ci_high"] - known["lift_ci_low"]
    late = {known["week"][widths <= _WIDEST * widths.min()].max(), known["week"].max()}
    lifts = [
        f"{percent(row.lift)} in week {row.week} ({lift_span(row.lift_ci_low, row.lift_ci_high)})"
        for row in known[known["week"].isin(late)].itertuples()
    ]
    return f"{opening}: it is {', and among the few earliest users '.join(lifts)}."
