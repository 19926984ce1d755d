"""Checks that the data suit the methods."""

import pandas as pd

from ab_pipeline.analysis.arms import conversions_of
from ab_pipeline.analysis.health.evidence import Evidence, findings
from ab_pipeline.metrics.types import RATES
from ab_pipeline.wording import counted, number

FEWEST_USERS = 100
FEWEST_CONVERSIONS = 10
LARGEST_SHARE_OF_VARIANCE = 0.5
LONGEST_PAUSE_DAYS = 14


def enough_data(evidence: Evidence) -> pd.DataFrame:
    """Each arm has enough users and conversions for the primary metric."""
    primary = evidence.primary_statistics
    arms = primary.assign(conversions=conversions_of(primary), unknown=primary["variance"].isna())
    least = arms.groupby(["experiment", "metric"], as_index=False).agg(
        users=("users", "min"), conversions=("conversions", "min"), unknown=("unknown", "any")
    )
    rows = []
    for name, metric, users, conversions, unknown in least.itertuples(index=False):
        if shortage := _shortage(users, conversions, unknown):
            detail = f"Too little to go on for {metric}: {shortage}."
        else:
            detail = f"The smallest arm has {counted(users, 'user')} for {metric}."
        rows.append((name, not shortage, users, detail))
    return findings(rows)


def _shortage(users: float, conversions: float, is_variance_unknown: bool) -> str | None:
    if users < FEWEST_USERS:
        return f"the smallest arm has {counted(users, 'user')}, and {FEWEST_USERS} are needed"
    if conversions < FEWEST_CONVERSIONS:
        return f"an arm has {conversions:.0f} of the {FEWEST_CONVERSIONS} conversions needed"
    return "an arm's variance cannot be estimated" if is_variance_unknown else None


def dominant_user(evidence: Evidence) -> pd.DataFrame:
    """No one user accounts for most of a metric's variance."""
    statistics = evidence.statistics.dropna(subset="top_user_share")
    statistics = statistics[
        ~statistics["metric_type"].isin(RATES) & (statistics["users"] >= FEWEST_USERS)
    ]
    statistics = statistics.sort_values("top_user_share", ascending=False, kind="stable")
    worst = statistics[["experiment", "metric", "variant", "top_user_share", "cap"]]
    rows = []
    for name, metric, variant, share, cap in worst.drop_duplicates("experiment").to_numpy():
        detail = f"One user of '{variant}' accounts for {share:.0%} of the variance of {metric}."
        if not (passed := share <= LARGEST_SHARE_OF_VARIANCE):
            remedy = "set a `cap`" if pd.isna(cap) else f"lower its `cap`, which is {number(cap)}"
            detail += f" Find them in user_metrics; leave out a bot with `query`, or {remedy}."
        rows.append((name, passed, share, detail))
    return findings(rows)


def entries_stopped(evidence: Evidence) -> pd.DataFrame:
    """An experiment with no `end` still gets users."""
    dated = evidence.experiments.dropna(subset="last_entry_day")
    endless = dated.loc[dated["end_day"].isna(), ["experiment", "last_entry_day", "last_day"]]
    rows = []
    for name, last_entry, last_day in endless.itertuples(index=False):
        pause = (last_day - last_entry).days
        detail = (
            f"The last user entered on {last_entry:%Y-%m-%d},"
            f" {counted(pause, 'day')} before the data stop."
        )
        rows.append((name, pause <= LONGEST_PAUSE_DAYS, pause, detail))
    advice = (
        "If the experiment is over, set `end`: later events dilute its effect. If its users are"
        " still being followed, add `follow_up`."
    )
    return findings(rows, advice)


def far_dates(evidence: Evidence) -> pd.DataFrame:
    """No rows are dated far after all the others."""
    return findings(
        (
            name,
            False,
            rows,
            f"Set aside as wrong clocks or scheduled events: {counted(rows, 'row')} dated well"
            " after the rest of the logs. If they are real, set `as_of` to their last day.",
        )
        for name, rows in evidence.analysis_windows[["experiment", "far_rows"]].to_numpy(object)
        if rows
    )
