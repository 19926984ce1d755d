"""What an experiment's page says of who entered and when, and of the effect over everyone."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import pandas as pd

from ab_pipeline.report.comparisons import COMPARISON, Comparisons
from ab_pipeline.report.display import View, changes, count, levels, share, unmarked, view
from ab_pipeline.report.embedding import keys
from ab_pipeline.report.intervals import lifts
from ab_pipeline.wording import duration

_METHODS = {
    "diluted": "The triggered users' difference, spread over everyone",
    "direct": "Everyone compared directly",
}


def entry_views(comparisons: Comparisons) -> dict[str, View]:
    experiments = comparisons.tables["experiments"].itertuples()
    rules = pd.DataFrame(
        [(row.experiment, rule) for row in experiments for rule in _rules(row)],
        columns=["experiment", "rule"],
    )
    return {"entry_rules": keys(rules) | view(rules, "rule"), "overall": _overall(comparisons)}


def _rules(experiment: Any) -> Iterator[str]:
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
            f"Entries stop on {experiment.end_day.day} {experiment.end_day:%b %Y}, and users are"
            f" followed for {duration(timedelta(days=days))} more."
        )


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
        "users": list(map(count, frame["control_users"] + frame["variant_users"])),
        "has_rivals": frame.duplicated(["experiment", "metric"], keep=False).tolist(),
        "control_value": levels(frame, "control_value"),
        "difference": changes(frame, "difference"),
    }
