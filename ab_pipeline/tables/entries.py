"""Triggers, and users who changed their variant."""

from ab_pipeline.tables.internal import LOG_STATISTICS
from ab_pipeline.tables.schema import (
    ARM,
    CONTROL,
    EXPERIMENT,
    METRIC,
    NOTE,
    VARIANT,
    Column,
    InternalTable,
    Table,
)

OVERALL_RESULTS = Table(
    "overall_results",
    "One row per experiment with a `trigger`, metric, variant and method: the effect over everyone"
    " who was assigned.",
    (
        EXPERIMENT,
        METRIC,
        VARIANT,
        Column(
            "method",
            "VARCHAR",
            "`direct` compares everyone. `diluted` spreads the triggered users' difference over"
            " everyone, for means and rates per user.",
        ),
        CONTROL,
        Column("control_users", "BIGINT", "The control's users who count, triggered or not."),
        Column("variant_users", "BIGINT", "The same for the variant."),
        Column("trigger_rate", "DOUBLE", "The share of those users who reached the trigger."),
        Column("control_value", "DOUBLE", "Of all of the control's users, from their assignment."),
        Column("difference", "DOUBLE", "What the variant adds to that."),
        Column("ci_low", "DOUBLE", "The lower end of the difference's interval, for one look."),
        Column("ci_high", "DOUBLE", "The upper end of the difference's interval."),
        Column("p_value", "DOUBLE", "Two-sided, for one look. It decides no verdict."),
        Column("lift", "DOUBLE", "The difference over the control's absolute value."),
        Column("lift_ci_low", "DOUBLE", "The lower end of the lift's interval. NULL if unbounded."),
        Column("lift_ci_high", "DOUBLE", "The upper end of the lift's interval."),
        NOTE,
    ),
)

ASSIGNED_STATISTICS = InternalTable(
    "assigned_statistics",
    "One row per experiment with a `trigger`, metric and arm, for everyone and for the triggered"
    " users, measured from their assignment.",
    LOG_STATISTICS.columns,
)

TRIGGER_RATES = InternalTable(
    "trigger_rates",
    "One row per experiment with a `trigger` and arm: how many reached it.",
    (
        EXPERIMENT,
        ARM,
        Column("users", "BIGINT", "The users who were assigned, and saw no other variant."),
        Column("triggered", "BIGINT", "Those of them who reached the trigger."),
        Column("p_value", "DOUBLE", "Of the arm's rate against that of the other arms."),
    ),
)

VARIANT_CHANGES = InternalTable(
    "variant_changes",
    "One row per experiment with many users in several variants: when most of them changed.",
    (
        EXPERIMENT,
        Column("changed_at", "BIGINT", "The first instant at which one of them is seen changed."),
        Column("earlier_users", "BIGINT", "The users who were assigned before then."),
        Column("returned", "BIGINT", "Those of them who were assigned again after it."),
        Column("changed", "BIGINT", "Those of them who came back in another variant."),
        Column("other_returns", "BIGINT", "The repeated assignments at all other times."),
        Column("other_changes", "BIGINT", "Those of them with another variant than before."),
    ),
)
