"""What was read."""

from ab_pipeline.tables.schema import Column, Table

_SOURCE = Column("source", "VARCHAR", "assignments, events, users or summaries.")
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
