"""Whether the primary metric's lift changes with the time since entry."""

from collections.abc import Iterator

import pandas as pd

from ab_pipeline.analysis.frames import setting_of
from ab_pipeline.analysis.health.evidence import Evidence, findings
from ab_pipeline.wording import lift_span, p_value, percent

NOVELTY_ALPHA = 0.005
"""Low enough that looking every day for two months stays under 5% of false alarms."""
_WIDEST = 4
"""A week whose interval is so many times the narrowest one has too few users to stand alone."""


def novelty(evidence: Evidence) -> pd.DataFrame:
    changes = changing_lifts(evidence.experiments, evidence.lift_trends, evidence.exposure_results)
    p_values = _adjusted(evidence.lift_trends).groupby(evidence.lift_trends["experiment"]).min()
    details: dict[str, list[str]] = {}
    for (name, _), sentence in changes.items():
        details.setdefault(name, []).append(sentence)

    def rows() -> Iterator[tuple[str, bool, float, str]]:
        weekly = {plan.name for plan in evidence.context.weekly_metrics}
        for name, primary in evidence.primaries.items():
            if name in p_values:
                p = p_values[name]
                steady = f"The lift shows no trend with the time since entry ({p_value(p)})."
                yield name, name not in details, p, " ".join(details.get(name, [steady]))
            elif name in evidence.logged:
                cause = "too few users have had two full weeks since a known time of entry"
                if primary not in weekly:
                    cause = f"'{primary}' has no value for a single week, as it is {_NOT_WEEKLY}"
                yield name, True, float("nan"), f"Not tested: {cause}."

    return findings(rows(), "Judge by the late weeks, or run the experiment until they settle.")


_NOT_WEEKLY = "a funnel, a percentile, a time to an event, a column, or within less than two weeks"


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
