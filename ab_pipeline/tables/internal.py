"""Tables that steps hand to each other. They stay in the working database."""

from collections.abc import Iterable
from itertools import combinations_with_replacement

from ab_pipeline.tables.experiments import POPULATIONS
from ab_pipeline.tables.schema import (
    ARM,
    CONTROL,
    DAY,
    EXPERIMENT,
    EXPERIMENT_KEY,
    METRIC,
    NOTE,
    VARIANT,
    Column,
    InternalTable,
)

DAY_LENGTH = 86_400_000_000
"""Instants are microseconds since 1970 in UTC, and days are counted from then too."""
BEGINNING = -(2**60)
"""The entry time of a user who has none: before every event."""

EVERYONE = 0
FIRST_VARIANTS = -1
"""The dimension that keeps users who saw several variants, each in their first."""
TRIGGERED = -2
"""The dimension of `assigned_statistics` that holds the users who reached the trigger."""
FIRST_INTERACTION = 10_000
"""From here on, a dimension is the variant in another experiment."""
NOT_ENTERED, SEVERAL_VARIANTS = "(not entered)", "(several variants)"
"""Its segments that are no variant."""

MOMENT_VARIABLES = ("x", "y", "px", "py")
MOMENT_COLUMNS = (
    *(f"mean_{variable}" for variable in MOMENT_VARIABLES),
    *(f"cov_{one}_{other}" for one, other in combinations_with_replacement(MOMENT_VARIABLES, 2)),
)

_DESIGN = (
    Column("randomised_units", "DOUBLE", "With `unit` or `phases`: the units that count."),
    Column("freedom", "DOUBLE", "The degrees of freedom of their variance."),
    Column("slope_xy", "DOUBLE", "The sum of products for CUPED's slope between units."),
    Column("slope_xx", "DOUBLE", "The pre-period's sum of squares for it."),
    Column("balanced_users", "DOUBLE", "What the users are worth under the phases' weights."),
    Column("design_effect", "DOUBLE", "The value's variance over that of so many lone users."),
    Column("effective_users", "DOUBLE", "The independent users who would tell as much."),
    Column("effective_variance", "DOUBLE", "The variance for each of those."),
)
DESIGN_COLUMNS = [column.name for column in _DESIGN]
"""All are NULL for an arm of a plain design."""

_VARIANT_KEY = Column("variant_key", "SMALLINT", "A number for the arm within its experiment.")
_IS_CONTROL = Column("is_control", "BOOLEAN", "Whether this arm is the control.")
_IS_IGNORED = Column("is_ignored", "BOOLEAN", "Whether `split` leaves the variant out.")
_DIMENSION_KEY = Column(
    "dimension_key", "SMALLINT", "0 for everyone, above 0 for a segment, -1 for first variants."
)
_SEGMENT = Column("segment", "VARCHAR", "The attribute's value, or empty.")
_SHARE_P = Column(
    "share_p_value", "DOUBLE", "Percentiles: the proportion Z-test against the control."
)
_GROUP = (
    _DIMENSION_KEY,
    Column("dimension", "VARCHAR", "The attribute that divides the users, if any."),
    _SEGMENT,
    Column("metric_type", "VARCHAR", "The kind of metric."),
    Column("better", "VARCHAR", "`higher` or `lower`."),
)

ANALYSIS_WINDOWS = InternalTable(
    "analysis_windows",
    "One row per experiment in the logs: the instants and days that count.",
    (
        EXPERIMENT_KEY,
        EXPERIMENT,
        Column("control_key", "SMALLINT", "The control's variant_key, or -1."),
        Column("entries_from", "BIGINT", "The first instant at which users enter."),
        Column("entries_until", "BIGINT", "Users enter before this instant."),
        Column("variants_until", "BIGINT", "A change of variant counts before this instant."),
        Column("triggers_until", "BIGINT", "A trigger lets a user in before this instant."),
        Column("trigger_key", "INTEGER", "A number for its `trigger` in this run, or -1."),
        Column("entry_lag", "BIGINT", "How long before their assignment users enter."),
        Column("events_until", "BIGINT", "Events count, and windows close, before this instant."),
        Column("complete_until", "BIGINT", "No more data are to come from before this instant."),
        Column("lookback", "BIGINT", "The length of the pre-period."),
        Column("longest_window", "BIGINT", "The longest that a user waits to count for a metric."),
        Column("first_day", "INTEGER", "Whatever is earlier counts on this day."),
        Column("last_day", "INTEGER", "The last day that counts."),
        Column("has_entry_times", "BOOLEAN", "Whether assignments or triggers have times."),
        Column("is_dated", "BOOLEAN", "Whether its assignments or its metrics' events have any."),
        Column("has_ended", "BOOLEAN", "Whether the data reach its end."),
        Column("far_rows", "BIGINT", "Rows dated far after the rest, which are set aside."),
        Column("missing_events", "VARCHAR", "Its metrics' events that never occur, in words."),
        Column("merged_names", "VARCHAR", "Names that differ only in letter case, in words."),
    ),
)

ARMS = InternalTable(
    "arms",
    "One row per experiment and arm that is in the logs or in the planned split.",
    (EXPERIMENT_KEY, _VARIANT_KEY, EXPERIMENT, ARM, _IS_CONTROL, _IS_IGNORED),
)

ARM_KEYS = InternalTable(
    "arm_keys",
    "One row per spelling of an experiment and variant in the logs: the arm that it means.",
    (
        Column("experiment_spelling", "VARCHAR", "The experiment, as the file has it."),
        Column("variant_spelling", "VARCHAR", "The variant, as the file has it."),
        EXPERIMENT_KEY,
        _VARIANT_KEY,
        _IS_IGNORED,
    ),
)

COVARIATE_ARMS = InternalTable(
    "covariate_arms", "One row per arm of an experiment with `covariates`.", ARMS.columns
)

CLOCK_CHANGES = InternalTable(
    "clock_changes",
    "One row per change of the project's offset from UTC, the first offset included.",
    (
        Column("since", "BIGINT", "The instant from which the shift applies."),
        Column("shift", "BIGINT", "What is added to the offset."),
    ),
)

USER_DAYS = InternalTable(
    "user_days",
    "One row per user and day with events, and a column for each thing that metrics add up.",
    (
        Column("user_id", "VARCHAR", "The id that the events are logged under."),
        Column("day_number", "INTEGER", "Days since 1970, in the project's time zone."),
        Column("first_at", "BIGINT", "The instant of the day's first event."),
        Column("last_at", "BIGINT", "The instant of its last."),
    ),
)

KEPT_PIECES = InternalTable(
    "kept_pieces",
    "One row per entry of a running experiment and piece of a cut day, with the same sums.",
    (Column("batch", "INTEGER", "Stands for the experiment and the day."), *USER_DAYS.columns[::2]),
)

FIRST_COPIES = InternalTable(
    "first_copies",
    "One row per event that may have been logged more than once: its first row in `events`.",
    (Column("id_hash", "BIGINT", "The same for all of its copies."),),
)

LOG_POPULATIONS = InternalTable(
    "log_populations",
    "One row per experiment in the logs and arm: who was assigned, and who was left out.",
    (EXPERIMENT_KEY, _VARIANT_KEY, _IS_CONTROL, _IS_IGNORED, *POPULATIONS.columns),
)

SUMMARY_POPULATIONS = InternalTable(
    "summary_populations", "One row per experiment in the summaries and arm.", POPULATIONS.columns
)

DIMENSIONS = InternalTable(
    "dimensions",
    "One row per experiment and further way to divide its users.",
    (EXPERIMENT_KEY, _DIMENSION_KEY),
)

_ADJUSTED = (
    Column("adjustment", "DOUBLE", "What regression on all covariates adds to the value."),
    Column("variance_left", "DOUBLE", "The share of the value's variance that it leaves."),
    Column("common_variance", "DOUBLE", "What the covariates' mean adds to each arm's."),
    Column("adjusted_skewness", "DOUBLE", "Of the adjusted value."),
    Column("has_covariates", "BOOLEAN", "Whether any besides the pre-period value helped."),
)
ADJUSTED_COLUMNS = [column.name for column in _ADJUSTED]

_CRITICAL = (
    Column("low_critical", "DOUBLE", "The standard errors to the lower end of the day's interval."),
    Column("high_critical", "DOUBLE", "Those to its upper end."),
    Column("look", "DOUBLE", "The days on the test's clock."),
    Column("progress", "DOUBLE", "The share of its plan that is done."),
)
LOOK_COLUMNS = [column.name for column in _CRITICAL]

_ARM = (
    EXPERIMENT,
    METRIC,
    ARM,
    *_GROUP,
    _IS_CONTROL,
    Column("users", "DOUBLE", "The users who count."),
    Column("units", "DOUBLE", "What the moments are taken over: users, buckets or units."),
    Column("value", "DOUBLE", "The rate, mean, ratio or percentile."),
    Column("variance", "DOUBLE", "The variance per user."),
    *_DESIGN,
    *_ADJUSTED,
)

_ARM_STATISTICS = (
    *_ARM,
    Column("entered", "DOUBLE", "The users, with those whose window is open."),
    *(
        Column(name, "DOUBLE", "A sample moment. The metric is x over y; p is before entry.")
        for name in MOMENT_COLUMNS
    ),
    Column("skewness", "DOUBLE", "Of the users' numerators."),
    Column("top_user_share", "DOUBLE", "The most extreme user's share of the arm's variance."),
    Column("cap", "DOUBLE", "The cap, if any."),
    _SHARE_P,
    NOTE,
)

PERCENTILE_ARMS = InternalTable(
    "percentile_arms",
    "One row per percentile metric, experiment, segment, phase and arm: its value and variances.",
    (
        Column("metric_key", "INTEGER", "A number for the metric in this run."),
        EXPERIMENT_KEY,
        _DIMENSION_KEY,
        _SEGMENT,
        Column("phase", "INTEGER", "The phase of entry, from 0."),
        _VARIANT_KEY,
        Column("percentile", "DOUBLE", "The arm's percentile."),
        Column("outer_variance", "DOUBLE", "Its variance, from the outer interval."),
        Column("bootstrap_variance", "DOUBLE", "Its variance over resamples. NULL in segments."),
        _SHARE_P,
        NOTE,
    ),
)

LOG_STATISTICS = InternalTable(
    "log_statistics",
    "One row per experiment in the logs, metric, segment and arm.",
    _ARM_STATISTICS,
)

SUMMARY_STATISTICS = InternalTable(
    "summary_statistics",
    "One row per experiment in the summaries, metric and arm.",
    _ARM_STATISTICS,
)

DAILY_STATISTICS = InternalTable(
    "daily_statistics",
    "One row per experiment, metric, arm and day, cumulative, over buckets.",
    (
        DAY,
        *_ARM,
        Column("adjusted_variance", "DOUBLE", "The variance of the adjusted value."),
        Column("bucket_freedom", "DOUBLE", "Its degrees of freedom."),
        Column("alike_variance", "DOUBLE", "That variance, were the arms' users alike."),
        Column("alike_cube", "DOUBLE", "The adjusted value's third moment, were they alike."),
        *_CRITICAL,
    ),
)

BOOTSTRAP_VARIANCES = InternalTable(
    "bootstrap_variances",
    "One row per experiment, metric and arm: the variance of its value over resamples of users.",
    (EXPERIMENT, METRIC, ARM, Column("bootstrap_variance", "DOUBLE", "The value's variance.")),
)

ESTIMATES = InternalTable(
    "estimates",
    "One row per experiment, metric, segment, treatment and method, before any level is chosen.",
    (
        EXPERIMENT,
        METRIC,
        VARIANT,
        *_GROUP,
        Column("method", "VARCHAR", "The method."),
        CONTROL,
        Column("all_users", "DOUBLE", "The users of all arms."),
        Column("control_users", "DOUBLE", "The control's users."),
        Column("variant_users", "DOUBLE", "The treatment's users."),
        Column("control_value", "DOUBLE", "The control's value."),
        Column("variant_value", "DOUBLE", "The treatment's value."),
        Column("control_part", "DOUBLE", "The control's part of the difference's variance."),
        Column("variant_part", "DOUBLE", "The treatment's part of it."),
        Column("control_variance", "DOUBLE", "The variance of the control's value."),
        Column("covariance", "DOUBLE", "Of the difference and the control's value."),
        Column("control_units", "DOUBLE", "The control's independent units: its users, if plain."),
        Column("variant_units", "DOUBLE", "The treatment's."),
        Column("control_freedom", "DOUBLE", "The degrees of freedom of the control's part."),
        Column("variant_freedom", "DOUBLE", "Those of the treatment's part."),
        Column("skewness", "DOUBLE", "Of the difference, where the test allows for it."),
        Column("pooled_variance", "DOUBLE", "Its variance, were both arms' users alike."),
        Column("low_alpha", "DOUBLE", "The level of the interval's lower end."),
        Column("high_alpha", "DOUBLE", "That of its upper end."),
        *_CRITICAL,
        Column("control_effective_users", "DOUBLE", "What an exact test takes for the users."),
        Column("variant_effective_users", "DOUBLE", "The same for the treatment."),
        Column("is_designed", "BOOLEAN", "Whether the experiment has `unit` or `phases`."),
        Column("control_numerator", "DOUBLE", "Sequential rows: the control's numerator per user."),
        Column("variant_numerator", "DOUBLE", "Sequential rows: the treatment's."),
        Column("numerator_p_value", "DOUBLE", "Of their difference, if the denominators differ."),
        Column("is_adjusted", "BOOLEAN", "Whether the values are CUPED's."),
        Column("is_sparse", "BOOLEAN", "Too few conversions for a normal approximation."),
        _SHARE_P,
        NOTE,
    ),
)

DAILY_ESTIMATES = InternalTable(
    "daily_estimates",
    "One row per experiment, metric, treatment and day: the verdict's test up to that day.",
    (DAY, *ESTIMATES.columns),
)


def user_covariates(attributes: Iterable[str], outcomes: Iterable[str]) -> InternalTable:
    return InternalTable(
        "user_covariates",
        "One row per analysed user of an experiment with `covariates`.",
        (
            EXPERIMENT,
            ARM,
            Column("user_id", "VARCHAR", "The user's id."),
            Column("user_hash", "BIGINT", "A salted hash of it."),
            *(Column(name, "VARCHAR", "An attribute.") for name in attributes),
            *(Column(name, "DOUBLE", "A metric's value.") for name in outcomes),
        ),
    )
