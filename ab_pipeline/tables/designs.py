"""Experiments that were randomised by a larger unit than the user, or ramped up in phases."""

from ab_pipeline.tables.internal import MOMENT_COLUMNS
from ab_pipeline.tables.schema import ARM, EXPERIMENT, EXPERIMENT_KEY, Column, InternalTable, Table

ENTRY_PHASES = InternalTable(
    "entry_phases",
    "One row per phase of an experiment with `unit` or `phases`. A steady split is one phase.",
    (
        EXPERIMENT_KEY,
        Column("phase", "INTEGER", "The phase's place, from 0."),
        Column("starts_at", "BIGINT", "Its first instant."),
        Column("ends_at", "BIGINT", "The first instant of the next."),
        Column("unit_field", "VARCHAR", "The column that holds the `unit`, if there is one."),
    ),
)

PHASE_ARMS = InternalTable(
    "phase_arms",
    "One row per metric, experiment with `unit` or `phases`, segment, phase and arm with users.",
    (
        *(Column(key, "INTEGER", "A key.") for key in ("metric_key", "experiment_key", "phase")),
        *(Column(key, "SMALLINT", "A key.") for key in ("dimension_key", "variant_key")),
        Column("segment", "VARCHAR", "The attribute's value, or empty."),
        Column("weight", "DOUBLE", "The phase's share in the arm's value."),
        Column("users", "DOUBLE", "The users, with those that the metric skips."),
        Column("units", "DOUBLE", "The units that they belong to."),
        Column("concentration", "DOUBLE", "The sum of the units' squared shares."),
        *(Column(name, "DOUBLE", "A mean, or a covariance of means.") for name in MOMENT_COLUMNS),
        *(Column(name, "DOUBLE", "For CUPED's slope.") for name in ("slope_xy", "slope_xx")),
    ),
)

UNIT_ENTRIES = InternalTable(
    "unit_entries",
    "One row per experiment with `unit` or `phases`, arm, phase and day: the units that entered.",
    (
        EXPERIMENT,
        ARM,
        Column("phase", "INTEGER", "The phase's place, from 0."),
        Column("day", "DATE", "The day on which their first user entered. NULL without dates."),
        Column("units", "BIGINT", "The units."),
        Column("users", "BIGINT", "Their analysed users, whenever those entered."),
        Column("users_without_unit", "BIGINT", "Of those, the ones who are a unit by themselves."),
    ),
)

PHASE_POPULATIONS = Table(
    "phase_populations",
    "One row per experiment with `unit` or `phases`, phase and arm: what was randomised to it.",
    (
        EXPERIMENT,
        Column("phase", "BIGINT", "The phase's place, from 1. A steady split is one phase."),
        Column("start", "VARCHAR", "The phase's `start` in ab.yaml. NULL without `phases`."),
        ARM,
        Column("unit", "VARCHAR", "The column that `unit` names, if any."),
        Column("planned_share", "DOUBLE", "The arm's share of the phase's units, as planned."),
        Column("units", "BIGINT", "The analysed units that were first assigned in this phase."),
        Column("users", "BIGINT", "Their analysed users, whenever those entered."),
    ),
)

UNIT_CANDIDATES = InternalTable(
    "unit_candidates",
    "One row per experiment and further column of assignments or users: whether it was randomised.",
    (
        EXPERIMENT,
        Column("column", "VARCHAR", "The column's name."),
        Column("labels", "BIGINT", "Its different values, counted in each phase and arm."),
        Column(
            "crossings", "DOUBLE", "The users whose variant parts from others with their value."
        ),
        Column("expected", "DOUBLE", "How many would, if each had been randomised alone."),
        Column("is_pure", "BOOLEAN", "Whether its values keep to one variant, beyond chance."),
        Column("alike_p_value", "DOUBLE", "Of the test that a value's users are no more alike."),
    ),
)
