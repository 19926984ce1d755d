"""How many of each metric's events counted, and why the others did not."""

from ab_pipeline.tables.runs import EVENT, ROW_COUNT, UTC_DAY
from ab_pipeline.tables.schema import ARM, EXPERIMENT, METRIC, Column, InternalTable, Table

_COUNTED = Column("counted", "BIGINT", "By analysed users, inside the metric's window.")
_BLANK = Column("blank_values", "BIGINT", "Would have counted, but the metric's value is empty.")
_OUTCOMES = (
    _COUNTED,
    Column("before_entry", "BIGINT", "Before the user's entry, or before anyone's pre-period."),
    Column(
        "outside_window",
        "BIGINT",
        "After entry, but outside `after` and `within`, in an open window, or after the end.",
    ),
    Column("unassigned", "BIGINT", "In the experiment's days, by no user whom it analyses."),
    Column("duplicates", "BIGINT", "In those days, with an earlier row's user, name and event_id."),
    _BLANK,
)

EVENT_COUNTS = Table(
    "event_counts",
    "One row per experiment and metric of events: all rows that it picks, by what came of them.",
    (EXPERIMENT, METRIC, *_OUTCOMES),
)

WINDOW_EVENT_COUNTS = InternalTable(
    "window_event_counts",
    "One row per experiment and metric of events: the same, in the experiment's own days.",
    (
        *EVENT_COUNTS.columns,
        Column("on_entry_day", "BIGINT", "Those with no time that count on the day of entry."),
        Column("first_day", "BIGINT", "The first day of anyone's pre-period."),
        Column("last_day", "BIGINT", "The last day on which events count."),
    ),
)

ARM_COUNTS = InternalTable(
    "arm_counts",
    "One row per experiment, metric of events and arm: the events inside the window.",
    (EXPERIMENT, METRIC, ARM, _COUNTED, _BLANK),
)

DAILY_EVENT_COUNTS = InternalTable(
    "daily_event_counts",
    "One row per event name that a metric uses, day and condition: how many rows meet it.",
    (
        EVENT,
        UTC_DAY,
        Column("day_number", "BIGINT", "The day in the project's time zone."),
        Column("condition", "INTEGER", "Its number. -1 is all rows, and less is a midnight's."),
        ROW_COUNT,
    ),
)

EVENT_FAULTS = InternalTable(
    "event_faults",
    "One row per file, fault, event name, user and day: the events that were lost or cut short.",
    (
        Column("fault", "VARCHAR", "`rejected`, `no_id`, or `no_column` if the file lacks one."),
        Column("file", "VARCHAR", "The file."),
        Column("field", "VARCHAR", "The alias of the column that it lacks."),
        Column("is_in_block", "BOOLEAN", "Whether other files of its block have that column."),
        EVENT,
        Column("user_id", "VARCHAR", "Of a rejected row, if it could be read."),
        UTC_DAY,
        ROW_COUNT,
    ),
)
