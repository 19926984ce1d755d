"""What the checks of ids read."""

from ab_pipeline.tables.schema import EXPERIMENT, METRIC, Column, InternalTable

STRAY_IDS = InternalTable(
    "stray_ids",
    "One row per experiment, metric and way in which its events' ids miss the assigned ones.",
    (
        EXPERIMENT,
        METRIC,
        Column("fault", "VARCHAR", "`spelling`, `placeholder`, or another `kind` of id."),
        Column("kind", "VARCHAR", "That kind."),
        Column("strays", "BIGINT", "The events or, for a kind, the ids summed over the days."),
        Column("total", "BIGINT", "For a kind, the same of all kinds. For spelling, the users."),
    ),
)

LINK_COUNTS = InternalTable(
    "link_counts",
    "One row per experiment, where there are `identities`: what its links did.",
    (
        EXPERIMENT,
        Column("users", "BIGINT", "The users analysed."),
        Column("linked", "BIGINT", "Those with a link."),
        Column("active", "BIGINT", "Those with a new link, to an id that has events."),
        Column("active_before", "BIGINT", "Those with events from before that link."),
        Column("p_value", "DOUBLE", "Of the arms' having one share of users with a new link."),
        Column("lowest_share", "DOUBLE", "That share, in the arm where it is lowest."),
        Column("highest_share", "DOUBLE", "And where it is highest."),
        Column("several_ids", "BIGINT", "The people who were assigned under several ids."),
        Column("several_variants", "BIGINT", "Those whose ids got different variants."),
    ),
)
