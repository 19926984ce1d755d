"""Experiments that were randomised by a larger unit than the user, or ramped up in phases."""

from ab_pipeline.tables.schema import Column, InternalTable

ENTRY_PHASES = InternalTable(
    "entry_phases",
    "One row per phase of an experiment with `unit` or `phases`. A steady split is one phase.",
    (
        Column("experiment_key", "INTEGER", "A number for the experiment in this run."),
        Column("phase", "INTEGER", "The phase's place, from 0."),
        Column("starts_at", "BIGINT", "Its first instant."),
        Column("ends_at", "BIGINT", "The first instant of the next."),
        Column("unit_field", "VARCHAR", "The column that holds the `unit`, if there is one."),
    ),
)
