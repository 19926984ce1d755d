"""What `exposure_results` and `interactions` are made from."""

from ab_pipeline.tables.internal import LOG_STATISTICS
from ab_pipeline.tables.schema import EXPERIMENT, EXPERIMENT_KEY, VARIANT, Column, InternalTable

EXPOSURE_WINDOWS = InternalTable(
    "exposure_windows",
    "One row per experiment that has had a full week: whose weeks count, and until when.",
    (
        EXPERIMENT_KEY,
        Column("last_day", "INTEGER", "The last day of its primary metric's data."),
        Column("buckets", "INTEGER", "The users of so many buckets count: all, or a sample."),
    ),
)

WEEKLY_STATISTICS = InternalTable(
    "weekly_statistics",
    "One row per experiment, metric, arm and week since entry, over buckets.",
    (Column("week", "INTEGER", "The week since entry, from 1."), *LOG_STATISTICS.columns),
)

LIFT_TRENDS = InternalTable(
    "lift_trends",
    "One row per experiment and treatment: whether the primary lift changes with the weeks.",
    (
        EXPERIMENT,
        VARIANT,
        Column("statistic", "DOUBLE", "Above 0 where the lift rises."),
        Column("p_value", "DOUBLE", "Two-sided, for one look."),
    ),
)

_OTHER = Column("dimension_key", "SMALLINT", "A number for the other experiment in this run.")

INTERACTION_ARMS = InternalTable(
    "interaction_arms",
    "One row per experiment, other experiment in its `interactions`, and spelling of its arms.",
    (
        EXPERIMENT,
        EXPERIMENT_KEY,
        _OTHER,
        Column("other", "VARCHAR", "The other experiment."),
        Column("segment", "VARCHAR", "Its arm."),
        Column("experiment_spelling", "VARCHAR", "The other experiment, as the file has it."),
        Column("variant_spelling", "VARCHAR", "Its arm, as the file has it."),
        Column("entries_from", "BIGINT", "The first instant at which users enter it."),
        Column("entries_until", "BIGINT", "An entry into it counts before this instant."),
        Column("variants_until", "BIGINT", "A change of variant in it counts before this one."),
    ),
)

UNEVEN_ENTRIES = InternalTable(
    "uneven_entries",
    "One row per treatment that changes how many users go on to enter another experiment.",
    (
        EXPERIMENT,
        VARIANT,
        _OTHER,
        Column("control_share", "DOUBLE", "The share of the control's users who do."),
        Column("variant_share", "DOUBLE", "The share of the treatment's."),
    ),
)
