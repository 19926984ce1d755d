"""Comparisons, health and verdicts."""

from ab_pipeline.tables.schema import (
    CONTROL,
    DAY,
    EXPERIMENT,
    METRIC,
    NOTE,
    VARIANT,
    Column,
    Table,
)

_COMPARISON = (
    EXPERIMENT,
    METRIC,
    VARIANT,
    Column("method", "VARCHAR", "delta, bootstrap, proportion_z, cuped or sequential."),
)

_LIFT = (
    Column("lift", "DOUBLE", "The difference over the control's absolute value: 0.05 is +5%."),
    Column("lift_ci_low", "DOUBLE", "The lower end of the lift's interval. NULL if unbounded."),
    Column("lift_ci_high", "DOUBLE", "The upper end of the lift's interval. NULL if unbounded."),
)

_EFFECT = (
    CONTROL,
    Column("control_users", "BIGINT", "The control's users who count for this metric."),
    Column("variant_users", "BIGINT", "The variant's users who count for this metric."),
    Column("control_value", "DOUBLE", "The control's rate, mean per user, ratio or percentile."),
    Column("variant_value", "DOUBLE", "The same for the variant. CUPED adjusts both."),
    Column("difference", "DOUBLE", "Variant minus control."),
    Column("std_error", "DOUBLE", "The standard error of the difference, over users."),
    Column("ci_low", "DOUBLE", "The lower end of the difference's interval."),
    Column("ci_high", "DOUBLE", "The upper end of the difference's interval."),
    Column("p_value", "DOUBLE", "Two-sided. The sequential one allows for every day and arm."),
    Column("p_adjusted", "DOUBLE", "By Holm's method, over the experiment's rows of this method."),
    *_LIFT,
    Column("total_impact", "DOUBLE", "Sum metrics: the difference times the users of all arms."),
    Column("total_impact_low", "DOUBLE", "The lower end of the total impact's interval."),
    Column("total_impact_high", "DOUBLE", "The upper end of the total impact's interval."),
    NOTE,
)

RESULTS = Table(
    "results",
    "One row per experiment, metric, variant and method: the variant against the control.",
    (*_COMPARISON, *_EFFECT),
)

SEGMENT_RESULTS = Table(
    "segment_results",
    "One row per experiment, metric, variant, method and segment. Segments never decide.",
    (
        *_COMPARISON,
        Column("dimension", "VARCHAR", "An attribute, or `experiment:NAME` from `interactions`."),
        Column(
            "segment",
            "VARCHAR",
            "The attribute's value or `(missing)`; or the variant in the other experiment,"
            " `(not entered)` or `(several variants)`.",
        ),
        *_EFFECT,
        Column(
            "p_heterogeneity",
            "DOUBLE",
            "Cochran's Q test of whether the lift is the same in all of the segments.",
        ),
    ),
)

DAILY_RESULTS = Table(
    "daily_results",
    "One row per experiment, metric, variant, method and day, cumulative to that day.",
    (*_COMPARISON, DAY, *_EFFECT),
)

EXPOSURE_RESULTS = Table(
    "exposure_results",
    "One row per experiment, metric, variant and week since entry, among the users who have had"
    " that whole week. Funnels, percentiles, `time_to` and columns have no value for a week.",
    (
        *_COMPARISON,
        Column("week", "INTEGER", "Week 1 is a user's day of entry and the six days after it."),
        *_EFFECT,
    ),
)

HEALTH = Table(
    "health",
    "One row per experiment and check. A failed check never hides the numbers.",
    (
        EXPERIMENT,
        Column("check_name", "VARCHAR", "The check."),
        Column("passed", "BOOLEAN", "Whether the experiment passed it."),
        Column("invalidates", "BOOLEAN", "Whether failing it makes the verdict `invalid`."),
        Column("value", "DOUBLE", "What the check measured: a p-value, a count or a share."),
        Column("detail", "VARCHAR", "What was found and, on a failure, what to do."),
    ),
)

_DECIDING_ESTIMATE = (
    Column("control_value", "DOUBLE", "The control's value, after CUPED where that helps."),
    Column("variant_value", "DOUBLE", "The same for the variant."),
    Column("difference", "DOUBLE", "Variant minus control."),
    Column("ci_low", "DOUBLE", "The lower end of the difference's interval that decides."),
    Column("ci_high", "DOUBLE", "The upper end of the difference's interval that decides."),
    *_LIFT,
    Column(
        "prob_better",
        "DOUBLE",
        "The chance that the variant is better, allowing for looks and comparisons as the interval"
        " does. It passes 1 - alpha/2 when the interval shows a gain.",
    ),
    Column("level", "DOUBLE", "The intervals' confidence, for all days and comparisons together."),
)

DECISIONS = Table(
    "decisions",
    "One row per experiment and treatment: what to do, and why. The estimate is of `decided_on`.",
    (
        EXPERIMENT,
        VARIANT,
        Column(
            "verdict",
            "VARCHAR",
            "ship, do_not_ship, no_difference, keep_running, inconclusive or invalid.",
        ),
        Column("reason", "VARCHAR", "The reason, in plain words and with the numbers."),
        Column("metric", "VARCHAR", "The primary metric."),
        Column("test", "VARCHAR", "The test that decides: `sequential` or `fixed_sample`."),
        Column("decided_on", "DATE", "The day on which the verdict was reached, if it has one."),
        Column(
            "days_left",
            "BIGINT",
            "With keep_running: the likely days to a verdict. NULL if none is likely to come.",
        ),
        *_DECIDING_ESTIMATE,
    ),
)

GUARDRAIL_RESULTS = Table(
    "guardrail_results",
    "One row per experiment, treatment and guardrail, on the day that its verdict rests on.",
    (
        EXPERIMENT,
        VARIANT,
        METRIC,
        Column("tolerance", "DOUBLE", "The worst lift that is tolerated."),
        Column("status", "VARCHAR", "`held` inside the tolerance, `broken` beyond it, or `open`."),
        *_DECIDING_ESTIMATE,
    ),
)
