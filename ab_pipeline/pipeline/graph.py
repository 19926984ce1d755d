"""Every step of a run, and the order that they run in. To add a step, list it here."""

from functools import cache

from ab_pipeline.analysis import bayesian, synthesis
from ab_pipeline.analysis.arms import arm_statistics, daily_arms
from ab_pipeline.analysis.decisions import decisions
from ab_pipeline.analysis.estimates import estimates
from ab_pipeline.analysis.experiments import experiment_tags, experiments, populations
from ab_pipeline.analysis.health import health
from ab_pipeline.analysis.logs.arm_statistics import daily_statistics, log_statistics
from ab_pipeline.analysis.logs.bootstrap import bootstrap_variances
from ab_pipeline.analysis.logs.percentiles import percentile_arms
from ab_pipeline.analysis.logs.populations import dimensions, log_populations
from ab_pipeline.analysis.logs.windows import scope
from ab_pipeline.analysis.results import daily_results, results, segment_results
from ab_pipeline.analysis.step import Step
from ab_pipeline.analysis.summaries import summary_statistics
from ab_pipeline.config.sources import SourceName
from ab_pipeline.tables.files import REJECTED_ROWS, SOURCE_FILES
from ab_pipeline.tables.schema import InternalTable, Table
from ab_pipeline.warehouse.models import models

SOURCES: tuple[SourceName, ...] = ("assignments", "events", "users", "summaries")
FILE_TABLES = (SOURCE_FILES, REJECTED_ROWS)

LOG_STEPS = (
    scope,
    log_populations,
    dimensions,
    percentile_arms,
    log_statistics,
    daily_statistics,
    bootstrap_variances,
)
"""These and the SQL models have nothing to do in a project of totals alone."""

STEPS = (
    *LOG_STEPS,
    summary_statistics,
    populations,
    experiments,
    experiment_tags,
    arm_statistics,
    daily_arms,
    estimates,
    results,
    segment_results,
    daily_results,
    health,
    decisions,
    *synthesis.STEPS,
    *bayesian.STEPS,
)

STEP_OF: dict[str, Step] = {table.name: step for step in STEPS for table in step.tables}
TABLES: dict[str, Table] = {
    table.name: table for table in (*FILE_TABLES, *(t for step in STEPS for t in step.tables))
}
PUBLISHED = [table for table in TABLES.values() if not isinstance(table, InternalTable)]

# What a step may ask for besides tables, and the tables that it then depends on.
_SERVICES = {
    "config": [],
    "context": [],
    "clock": [],
    "read_users": ["user_values", "user_keys", "arms"],
}


@cache
def inputs() -> dict[str, list[str]]:
    """Each table's upstream tables."""
    found: dict[str, list[str]] = {source: [] for source in SOURCES}
    found |= {table.name: list(SOURCES) for table in FILE_TABLES}
    found |= {name: model.inputs for name, model in models().items()}
    for name, step in STEP_OF.items():
        found[name] = [table for given in step.inputs for table in _SERVICES.get(given, [given])]
    return found


@cache
def tables_read_by(name: str) -> frozenset[str]:
    """Its inputs and, since a view is computed where it is used, those of the views among them."""
    views = [given for given in inputs()[name] if given in models() and models()[given].is_view]
    return frozenset(inputs()[name]).union(*map(tables_read_by, views))


def order(*targets: str) -> list[str]:
    """The tables that some targets need, or all tables, each after its inputs."""
    ordered: dict[str, None] = {}

    def visit(name: str) -> None:
        if name not in ordered:
            for upstream in inputs()[name]:
                visit(upstream)
            ordered[name] = None

    # All SQL comes early, so that `user_metrics` can be written while the later steps run.
    logs = [table.name for step in LOG_STEPS for table in step.tables]
    for name in [
        *SOURCES,
        *(targets or [*(t.name for t in FILE_TABLES), *logs, *models(), *TABLES]),
    ]:
        visit(name)
    return list(ordered)
