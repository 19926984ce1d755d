"""The log of a project's runs, and what a run remembers for the next."""

from ab_pipeline.tables.schema import EXPERIMENT, Column, InternalTable, Table

RUNS = Table(
    "runs",
    "One row per run that published results. The last row made this file.",
    (
        Column("run", "INTEGER", "The run's number, from 1."),
        Column("started_at", "TIMESTAMP", "When it started, in UTC."),
        Column("seconds", "DOUBLE", "How long it took, without start-up or waiting for its turn."),
        Column("version", "VARCHAR", "The release of ab-pipeline."),
        Column("config_digest", "VARCHAR", "A hash of the settings in ab.yaml."),
        Column("config", "VARCHAR", "The settings as JSON. NULL if the same as in the run before."),
        Column("files_digest", "VARCHAR", "A hash of the names and contents of the files."),
        Column("files", "BIGINT", "The files that were read. `source_files` lists the last run's."),
        Column("new_files", "VARCHAR", "The files that were new or changed, one on each line."),
        Column("removed_files", "VARCHAR", "The files that were no longer read, one on each line."),
        Column("rows", "BIGINT", "The rows of all files."),
        Column("rejected_rows", "BIGINT", "The rows that could not be used."),
        Column("experiments", "BIGINT", "The experiments in the results."),
        Column("archived", "BIGINT", "Of those, how many came from the archive."),
        Column("recomputed", "VARCHAR", "The experiments computed from logs, one on each line."),
        Column("changed_verdicts", "VARCHAR", "The verdicts that changed, one on each line."),
    ),
)

FINGERPRINTS = InternalTable(
    "experiment_fingerprints",
    "One row per unarchived experiment in the logs: which rows of the files can affect it.",
    (
        EXPERIMENT,
        Column("assignments_from", "BIGINT", "Its assignments lie at or after this instant."),
        Column("assignments_until", "BIGINT", "They lie before this one."),
        Column("events_from", "BIGINT", "Where its earliest user's pre-period begins."),
        Column("events_until", "BIGINT", "The end of the last day on which they count."),
        Column("uses_events", "BOOLEAN", "Whether any of its metrics names an event."),
        Column("uses_users", "BOOLEAN", "Whether it needs a column that describes users."),
        Column("fingerprint", "VARCHAR", "A hash of all that its statistics depend on."),
    ),
)

EVENT = Column("event", "VARCHAR", "The event's name.")
UTC_DAY = Column("utc_day", "BIGINT", "The day, counted from 1970. NULL for rows with no time.")
ROW_COUNT = Column("row_count", "BIGINT", "The number of rows.")

EXPERIMENT_DAYS = InternalTable(
    "experiment_days",
    "One row per experiment, variant and UTC day: how many assignments.",
    (EXPERIMENT, Column("variant", "VARCHAR", "As the files spell it."), UTC_DAY, ROW_COUNT),
)

EVENT_DAYS = InternalTable(
    "event_days",
    "One row per event name and UTC day: how many events, and the latest.",
    (
        EVENT,
        UTC_DAY,
        ROW_COUNT,
        Column("last_at", "BIGINT", "The latest instant."),
    ),
)

NOTES = InternalTable(
    "notes",
    "One row, for the next run.",
    (Column("notes", "VARCHAR", "The sources' paths and the archive's files, as JSON."),),
)
