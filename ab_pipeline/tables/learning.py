"""What a team learns from its record: decisions, holdouts, and how its metrics move together."""

from ab_pipeline.tables.schema import EXPERIMENT, METRIC, NOTE, VARIANT, Column, Table
from ab_pipeline.tables.synthesis import SYNTHESIS_NAME, with_interval

_GOAL = Column("goal", "VARCHAR", "A metric that is some experiment's primary one.")
_REASON = Column("reason", "VARCHAR", "The finding in plain words.")

REVIEW = Table(
    "review",
    "One row per experiment with a verdict, holdouts aside: what it found, and what was done.",
    (
        EXPERIMENT,
        Column("owner", "VARCHAR", "Who answers for it, if ab.yaml says."),
        Column("variant", "VARCHAR", "Its treatment with the best verdict, and then lift."),
        Column("verdict", "VARCHAR", "That treatment's verdict."),
        Column(
            "days_to_verdict", "BIGINT", "From the first entry to its `decided_on`, both included."
        ),
        Column("shipped_variant", "VARCHAR", "The arm that `decision` records as shipped, if any."),
        Column("shipped_verdict", "VARCHAR", "That arm's verdict. NULL for the control."),
        Column(
            "agreement",
            "VARCHAR",
            "`against` if a harmful variant was shipped or a winner was not, `unsupported` if one"
            " was shipped with no sound verdict, else `followed`. NULL with no decision.",
        ),
    ),
)

SYNTHESIS_HOLDOUTS = Table(
    "synthesis_holdouts",
    "One row per synthesis, holdout and treatment: its lift, beside what was shipped while it ran.",
    (
        SYNTHESIS_NAME,
        EXPERIMENT,
        VARIANT,
        *with_interval("lift", "What the holdout measured, at the latest look.", "lift_ci"),
        Column("launches", "BIGINT", "The pooled variants that were shipped while it ran."),
        Column("claimed_lift", "DOUBLE", "Their claimed lifts, compounded."),
        *with_interval("corrected_lift", "Their corrected lifts, compounded."),
        Column("agrees", "BOOLEAN", "Whether chance explains its gap to `lift`."),
        _REASON,
        NOTE,
    ),
)

NOISE_CORRELATIONS = Table(
    "noise_correlations",
    "One row per experiment from logs, metric and goal: how far their sampling errors go together.",
    (
        EXPERIMENT,
        METRIC,
        _GOAL,
        Column("correlation", "DOUBLE", "Of the two estimates' errors. NULL if one does not vary."),
    ),
)

METRIC_RELATIONS = Table(
    "metric_relations",
    "One row per metric and goal: whether the tests that move the one also move the other.",
    (
        METRIC,
        _GOAL,
        Column("k", "BIGINT", "The experiments that it rests on. An estimate needs 8."),
        *with_interval(
            "correlation",
            "Of their true effects across experiments. NULL where the tests cannot tell.",
            "ci",
        ),
        Column("observed_correlation", "DOUBLE", "The same with the users' shared noise left in."),
        Column("slope", "DOUBLE", "The goal's true lift for each unit of the metric's, in logs."),
        _REASON,
        NOTE,
    ),
)

METRIC_RELATION_TESTS = Table(
    "metric_relation_tests",
    "One row per metric, goal and experiment that `metric_relations` rests on.",
    (
        METRIC,
        _GOAL,
        EXPERIMENT,
        Column("lift", "DOUBLE", "The metric's observed lift, with the treatments as one arm."),
        Column("goal_lift", "DOUBLE", "The same for the goal."),
    ),
)
