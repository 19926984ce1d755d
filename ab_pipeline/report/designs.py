"""What an experiment's page says of its design: the unit, ramp, trigger and follow-up."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import pandas as pd

from ab_pipeline.report.comparisons import COMPARISON, Comparisons
from ab_pipeline.report.display import (
    Tables,
    View,
    changes,
    count,
    day,
    keys,
    levels,
    share,
    texts,
    unmarked,
    users_of_both,
    view,
)
from ab_pipeline.report.plots import lifts
from ab_pipeline.wording import counted, duration, number

_METHODS = {
    "diluted": "The triggered users' difference, spread over everyone",
    "direct": "Everyone compared directly",
}


def design_views(comparisons: Comparisons) -> dict[str, View]:
    tables = comparisons.tables
    entry_rules = [
        (row.experiment, rule)
        for row in tables["experiments"].itertuples()
        for rule in _entry_rules(row)
    ]
    rules = pd.DataFrame(
        [*_randomisation_rules(tables), *entry_rules], columns=["experiment", "rule"]
    )
    return {
        "design_rules": keys(rules) | view(rules, "rule"),
        "phases": _phases(tables["phase_populations"]),
        "overall": _overall(comparisons),
    }


def _randomisation_rules(tables: Tables) -> Iterator[tuple[str, str]]:
    primaries = tables["experiments"][["experiment", "primary_metric"]]
    arms = tables["arm_statistics"].merge(primaries).query("metric == primary_metric")
    design_effects = arms.groupby("experiment")["design_effect"].mean()
    designs = tables["phase_populations"].groupby("experiment")
    found = designs.agg(unit=("unit", "first"), units=("units", "sum"), phases=("start", "nunique"))
    for name, unit, units, phases in found.itertuples():
        if pd.notna(unit):
            rule = (
                f"It was randomised by {unit}, so the intervals and the sample ratio rest on"
                f" {counted(units, 'unit')}, and not on their users."
            )
            yield name, rule
            if (factor := design_effects.get(name, 1)) >= 1.05:
                yield name, f"That multiplies the primary metric's variance by {number(factor, 2)}."
        if phases:
            rule = (
                f"It was ramped in {counted(phases, 'phase')}. The arms are compared within"
                " each phase of entry, so their values are weighted means, not plain averages."
            )
            yield name, rule


def _entry_rules(experiment: Any) -> Iterator[str]:
    if pd.notna(trigger := experiment.trigger_event):
        yield (
            f"Users enter at their first {trigger} once assigned, so the verdict and the lifts are"
            " those of the users who reached this trigger."
        )
    if pd.notna(seconds := experiment.entry_lag_seconds):
        lag = duration(timedelta(seconds=seconds))
        yield f"Assignments are logged up to {lag} late, so each counts from that much earlier."
    if pd.notna(days := experiment.follow_up_days):
        yield (
            f"Entries stop on {day(experiment.end_day)}, and users are"
            f" followed for {duration(timedelta(days=days))} more."
        )


def _phases(rows: pd.DataFrame) -> View:
    units = rows["units"].astype(float)
    found = units / units.groupby([rows["experiment"], rows["phase"]]).transform("sum")
    columns = view(rows, "variant", planned_share=share, units=count, users=count)
    starts = texts(rows["start"].fillna("the start"))
    return keys(rows) | columns | {"start": starts, "share": texts(found, share)}


def _overall(comparisons: Comparisons) -> View:
    if comparisons.tables["overall_results"].empty:
        return {"experiment_key": []}
    frame = comparisons.described("overall_results")
    frame["tone"] = unmarked(frame)
    is_spare = (frame["method"] == "direct") & frame.duplicated(COMPARISON, keep=False)
    frame = frame[~is_spare].reset_index(drop=True)
    columns = view(
        frame, "metric", "variant", "tone", trigger_rate=share, method=_METHODS.__getitem__
    )
    return (keys(frame, "metric", "variant") | columns | lifts(frame, ["experiment"])) | {
        "users": texts(users_of_both(frame), count),
        "control_value": levels(frame, "control_value"),
        "difference": changes(frame, "difference"),
    }
