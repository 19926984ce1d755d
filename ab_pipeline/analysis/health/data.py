"""Checks that the data suit the methods."""

import pandas as pd

from ab_pipeline.analysis.arms import conversions_of
from ab_pipeline.analysis.frames import setting_of
from ab_pipeline.analysis.health.evidence import Evidence, findings
from ab_pipeline.wording import counted

FEWEST_USERS = 100
FEWEST_CONVERSIONS = 10
LARGEST_SHARE_OF_VARIANCE = 0.5
LONGEST_PAUSE_DAYS = 14


def enough_data(evidence: Evidence) -> pd.DataFrame:
    """Each arm has enough users and conversions for the primary metric."""
    cells = evidence.cells
    primary = cells[cells["metric"] == setting_of(cells, evidence.experiments, "primary_metric")]
    arms = primary.assign(conversions=conversions_of(primary), unknown=primary["variance"].isna())
    least = arms.groupby(["experiment", "metric"], as_index=False).agg(
        arms=("users", "size"),
        users=("users", "min"),
        conversions=("conversions", "min"),
        unknown=("unknown", "any"),
    )

    def shortage(arms: int, users: float, conversions: float, unknown: bool) -> str | None:
        if arms < 2:
            return "there is only one variant"
        if users < FEWEST_USERS:
            return f"the smallest arm has {counted(users, 'user')}, and {FEWEST_USERS} are needed"
        if conversions < FEWEST_CONVERSIONS:
            return f"an arm has {conversions:.0f} of the {FEWEST_CONVERSIONS} conversions needed"
        return "an arm's variance cannot be estimated" if unknown else None

    return findings(
        (
            row.experiment,
            not (short := shortage(row.arms, row.users, row.conversions, row.unknown)),
            row.users,
            f"Too little to go on for {row.metric}: {short}."
            if short
            else f"The smallest arm has {counted(row.users, 'user')} for {row.metric}.",
        )
        for row in least.itertuples()
    )


def dominant_user(evidence: Evidence) -> pd.DataFrame:
    """No one user accounts for most of a metric's variance."""
    cells = evidence.cells.dropna(subset="top_user_share")
    cells = cells[(cells["metric_type"] != "conversion") & (cells["users"] >= FEWEST_USERS)]
    worst = cells.sort_values("top_user_share", ascending=False, kind="stable").drop_duplicates(
        "experiment"
    )
    return findings(
        (
            name,
            share <= LARGEST_SHARE_OF_VARIANCE,
            share,
            f"One user of '{variant}' accounts for {share:.0%} of the variance of {metric}."
            + (share > LARGEST_SHARE_OF_VARIANCE)
            * " Find them in user_metrics; leave out a bot with `query`, or set a `cap`.",
        )
        for name, metric, variant, share in worst[
            ["experiment", "metric", "variant", "top_user_share"]
        ].to_numpy()
    )


def entries_stopped(evidence: Evidence) -> pd.DataFrame:
    """An experiment with no `end` still gets users."""
    rows = evidence.experiments.dropna(subset="last_entry_day")
    rows = rows[rows["end_day"].isna()]
    pauses = (rows["last_day"] - rows["last_entry_day"]).dt.days
    return findings(
        (
            name,
            pause <= LONGEST_PAUSE_DAYS,
            pause,
            f"The last user entered on {day:%Y-%m-%d}, {counted(pause, 'day')} before the"
            " data stop."
            + (pause > LONGEST_PAUSE_DAYS)
            * " If the experiment is over, set `end`: later events dilute its effect.",
        )
        for name, day, pause in zip(rows["experiment"], rows["last_entry_day"], pauses, strict=True)
    )


def far_dates(evidence: Evidence) -> pd.DataFrame:
    """No rows are dated far after all the others."""
    spans = evidence.spans[evidence.spans["far_rows"] > 0]
    return findings(
        (
            name,
            False,
            rows,
            f"Set aside as wrong clocks: {counted(rows, 'row')} dated months after the rest of the"
            " logs. If they are real, set `as_of` to their last day.",
        )
        for name, rows in zip(spans["experiment"], spans["far_rows"], strict=True)
    )
