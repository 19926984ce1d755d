"""The experiments, their users, and what is known of each arm."""

from ab_pipeline.tables.schema import ARM, CONTROL, DAY, EXPERIMENT, METRIC, NOTE, Column, Table

EXPERIMENTS = Table(
    "experiments",
    "One row per experiment: its settings, and the dates that its data cover.",
    (
        EXPERIMENT,
        Column(
            "source", "VARCHAR", "`logs` for one row per user or event, `summaries` for totals."
        ),
        CONTROL,
        Column("primary_metric", "VARCHAR", "The metric that decides the verdict."),
        Column("users", "BIGINT", "The users analysed, in all arms."),
        Column("alpha", "DOUBLE", "The false-positive rate. Intervals cover 1 - alpha."),
        Column("margin", "DOUBLE", "A lift smaller than this does not matter."),
        Column("planned_users", "BIGINT", "The size that was set in advance, if any."),
        Column("duration_days", "DOUBLE", "The length that was set in advance, if any."),
        Column("start_day", "DATE", "The configured start, if any."),
        Column("end_day", "DATE", "The configured end, if any."),
        Column("follow_up_days", "DOUBLE", "How long events count after the end, if at all."),
        Column("entry_lag_seconds", "DOUBLE", "How long before their assignment users enter."),
        Column("trigger_event", "VARCHAR", "The event at which users enter, if any."),
        Column(
            "ignored_variants",
            "BIGINT",
            "The variants that `split` leaves out, with over 1% of the users. They share alpha.",
        ),
        Column("first_entry_day", "DATE", "When the first user entered. NULL without dates."),
        Column("last_entry_day", "DATE", "When the last user entered. NULL without dates."),
        Column("last_day", "DATE", "The last day that counts. NULL without dates."),
        Column("has_ended", "BOOLEAN", "The data reach its end and follow-up, or have no dates."),
        Column("description", "VARCHAR", "The description in ab.yaml, if any."),
        Column("is_holdout", "BOOLEAN", "It measures other launches together, and is not pooled."),
        Column("owner", "VARCHAR", "Who answers for it, if ab.yaml says."),
        Column("hypothesis", "VARCHAR", "What the team expected, if ab.yaml says."),
        Column(
            "shipped_variant",
            "VARCHAR",
            "The arm that `decision` records as shipped: the control, if the team kept it.",
        ),
        Column("decision_day", "DATE", "The `date` of that decision, if any."),
        Column("decision_note", "VARCHAR", "The `note` of that decision, if any."),
    ),
)

EXPERIMENT_TAGS = Table(
    "experiment_tags",
    "One row per experiment and tag, from ab.yaml and from the summaries.",
    (
        EXPERIMENT,
        Column("tag", "VARCHAR", "The tag's name."),
        Column("value", "VARCHAR", "The experiment's value for the tag."),
    ),
)

POPULATIONS = Table(
    "populations",
    "One row per experiment and arm: who was assigned, and who was left out and why.",
    (
        EXPERIMENT,
        ARM,
        Column("assigned", "BIGINT", "Users assigned, each counted in their first variant."),
        Column("outside_dates", "BIGINT", "Left out: assigned only before `start` or too late."),
        Column(
            "ignored",
            "BIGINT",
            "Left out: `split` does not name the variant. Any who had an arm count there too.",
        ),
        Column("not_triggered", "BIGINT", "Left out: never reached the `trigger`."),
        Column("multiple_variants", "BIGINT", "Left out: seen in more than one variant."),
        Column("analysed", "BIGINT", "The users who remain."),
        Column(
            "window_open",
            "BIGINT",
            "Of those analysed, left out of a metric because its window has not begun or closed.",
        ),
    ),
)

DAILY_ENTRIES = Table(
    "daily_entries",
    "One row per experiment, arm and day: the analysed users who entered on that day.",
    (
        EXPERIMENT,
        ARM,
        Column("day", "DATE", "The day of entry, in the project's time zone."),
        Column("users", "BIGINT", "The users who entered."),
    ),
)

USER_METRICS = Table(
    "user_metrics",
    "One row per experiment and analysed user, with a column for each metric.",
    (
        EXPERIMENT,
        ARM,
        Column("user_id", "VARCHAR", "The user's id. Rows of a file with no ids are numbered."),
        Column("entered_at", "TIMESTAMP", "When the user entered, in UTC. NULL without a time."),
    ),
)

FUNNEL_STEPS = Table(
    "funnel_steps",
    "One row per experiment, funnel, arm and step: the users who came that far, in order.",
    (
        EXPERIMENT,
        METRIC,
        ARM,
        Column("step", "BIGINT", "The step's place, from 1."),
        Column("event", "VARCHAR", "The step's events, and its conditions."),
        Column("users", "BIGINT", "The users who reached it, of those who count for the funnel."),
        Column("rate", "DOUBLE", "Their share of those who count. The last step's is the metric."),
        Column("step_rate", "DOUBLE", "Their share of those who reached the step before it."),
    ),
)

_ARM_VALUES = (
    Column("metric_type", "VARCHAR", "The metric's `type` in ab.yaml."),
    Column("better", "VARCHAR", "`higher` or `lower`."),
    Column("is_control", "BOOLEAN", "Whether this arm is the control."),
    Column("users", "BIGINT", "The users who count for this metric."),
    Column("conversions", "BIGINT", "The users who converted. NULL for other kinds of metric."),
    Column("value", "DOUBLE", "The arm's rate, mean per user, ratio or percentile."),
    Column("variance", "DOUBLE", "The variance per user: that of `value` is this over `users`."),
    Column("units", "BIGINT", "With `unit` or `phases`: the randomised units that count."),
    Column("design_effect", "DOUBLE", "With either: the factor that it puts on the variance."),
    Column(
        "effective_users",
        "DOUBLE",
        "With either: the independent users who would tell as much. Odds ratios count these.",
    ),
    Column("effective_variance", "DOUBLE", "With either: the variance for each effective user."),
)

ARM_STATISTICS = Table(
    "arm_statistics",
    "One row per experiment, metric and arm: the statistics that later analyses start from.",
    (
        EXPERIMENT,
        METRIC,
        ARM,
        *_ARM_VALUES,
        Column("cuped_variance", "DOUBLE", "The variance per user that CUPED leaves, if any."),
        Column("numerator_mean", "DOUBLE", "The mean of the users' values. NULL for a percentile."),
        Column(
            "denominator_mean",
            "DOUBLE",
            "The mean denominator: 1, a ratio's, or the share not skipped.",
        ),
        Column("numerator_variance", "DOUBLE", "The sample variance of the users' values."),
        Column("denominator_variance", "DOUBLE", "The sample variance of the denominators."),
        Column("covariance", "DOUBLE", "The sample covariance of numerator and denominator."),
        Column("cap", "DOUBLE", "The cap that was applied to each user's value, if any."),
        Column("guardrail_tolerance", "DOUBLE", "A guardrail's worst tolerated lift, else NULL."),
        NOTE,
    ),
)

DAILY_ARMS = Table(
    "daily_arms",
    "One row per experiment, metric, arm and day, cumulative. No percentile metrics.",
    (EXPERIMENT, METRIC, ARM, DAY, *_ARM_VALUES),
)
