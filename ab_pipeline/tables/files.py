"""What was read."""

from ab_pipeline.tables.schema import ARM, EXPERIMENT, METRIC, Column, InternalTable, Table

_SOURCE = Column("source", "VARCHAR", "assignments, events, users, identities or summaries.")
_FILE = Column("file", "VARCHAR", "The file, relative to the project.")

SOURCE_FILES = Table(
    "source_files",
    "One row per source and file that was loaded.",
    (
        _SOURCE,
        _FILE,
        Column("digest", "VARCHAR", "A hash of the file's bytes. Identical files load once."),
        Column("rows", "BIGINT", "The rows that were loaded."),
        Column("rejected", "BIGINT", "The rows that were rejected."),
        Column("first_at", "TIMESTAMP", "The earliest timestamp, in UTC."),
        Column("last_at", "TIMESTAMP", "The latest timestamp, in UTC."),
    ),
)

REJECTED_ROWS = Table(
    "rejected_rows",
    "One row per row of a file that could not be used.",
    (
        _SOURCE,
        _FILE,
        Column("line", "BIGINT", "The line in the file. NULL where the format has no lines."),
        Column("reason", "VARCHAR", "Why the row was rejected."),
    ),
)

_USER_ID = Column("user_id", "VARCHAR", "The user's id.")
_TIMESTAMP = Column("timestamp", "TIMESTAMP", "When it happened, in UTC.")
_SOURCE_VIEWS = (
    InternalTable(
        "assignments",
        "One row each time that a user was given a variant: the exposures.",
        (_USER_ID, EXPERIMENT, ARM, _TIMESTAMP),
    ),
    InternalTable(
        "events",
        "One row per thing that a user did.",
        (
            _USER_ID,
            Column("event", "VARCHAR", "What the user did."),
            _TIMESTAMP,
            Column("event_id", "VARCHAR", "With the user and the event, tells a repeated row."),
        ),
    ),
    InternalTable(
        "users", "One row per user, with attributes for segments and covariates.", (_USER_ID,)
    ),
    InternalTable(
        "identities",
        "One row each time that two ids were seen to be one person's.",
        (
            _USER_ID,
            Column("anonymous_id", "VARCHAR", "Another id of theirs, such as a cookie."),
            _TIMESTAMP,
        ),
    ),
    InternalTable(
        "summaries",
        "One row per experiment, metric and arm, for tests known only by their totals.",
        (
            EXPERIMENT,
            ARM,
            METRIC,
            Column("users", "DOUBLE", "The arm's users."),
            Column("conversions", "DOUBLE", "Those who converted."),
            Column("mean", "DOUBLE", "The mean of the users' values."),
            Column("variance", "DOUBLE", "Their variance."),
            Column("is_control", "BOOLEAN", "Whether the file marks this arm as the control."),
        ),
    ),
)
SOURCE_VIEWS = {view.name: view for view in _SOURCE_VIEWS}
"""The columns that each source always has. ab.yaml can ask for more."""
