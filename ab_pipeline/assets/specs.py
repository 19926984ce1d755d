"""Each table as a Dagster asset, named after it, with its lineage."""

import dagster as dg

from ab_pipeline.analysis.health import CHECKS
from ab_pipeline.pipeline.graph import PUBLISHED, SOURCES, STEP_OF, TABLES, inputs, order
from ab_pipeline.tables.schema import Table
from ab_pipeline.warehouse.models import models

PUBLICATION = "published_results"

GROUPS = (
    *("loading", "entries", "users", "statistics", "results"),
    *("verdicts", "synthesis", "bayesian", "publishing"),
)
"""The groups in the order of a run. Dagster sorts them by name, so each gets its number."""

_SOURCE_GRAINS = {
    "assignments": "One row each time that a user was given a variant.",
    "events": "One row per thing that a user did.",
    "users": "One row per user, with attributes for segments and covariates.",
    "summaries": "One row per experiment, metric and arm, for tests known only by their totals.",
}


def file_specs() -> list[dg.AssetSpec]:
    return [
        dg.AssetSpec(
            f"{source}_files",
            description=f"The files that `sources.{source}` names in ab.yaml.",
            group_name=_group("loading"),
            kinds={"file"},
        )
        for source in SOURCES
    ]


def table_specs() -> list[dg.AssetSpec]:
    publication = dg.AssetSpec(
        PUBLICATION,
        deps=[*(table.name for table in PUBLISHED), "user_metrics"],
        description="`output/ab.duckdb` and `output/report.html`, swapped in whole at the end.",
        group_name=_group("publishing"),
        kinds={"duckdb"},
        skippable=True,
    )
    return [*map(_spec, order()), publication]


def check_specs() -> list[dg.AssetCheckSpec]:
    return [dg.AssetCheckSpec(c.__name__, asset="health", description=c.__doc__) for c in CHECKS]


def _schema_of(table: Table) -> dg.TableSchema:
    return dg.TableSchema([dg.TableColumn(c.name, c.type, c.comment) for c in table.columns])


def _group(name: str) -> str:
    return f"{GROUPS.index(name) + 1}_{name}"


def _spec(name: str) -> dg.AssetSpec:
    spec = dg.AssetSpec(name, deps=inputs()[name], skippable=True)
    if name in SOURCES:
        return spec.replace_attributes(
            deps=[f"{name}_files"],
            description=_SOURCE_GRAINS[name],
            group_name=_group("loading"),
            kinds={"duckdb"},
        )
    if name in TABLES:
        return spec.replace_attributes(
            description=TABLES[name].comment,
            group_name=_group(STEP_OF[name].group if name in STEP_OF else "loading"),
            kinds={"python"},
            metadata={"dagster/column_schema": _schema_of(TABLES[name])},
        )
    model = models()[name]
    return spec.replace_attributes(
        description=f"{model.grain}\n\n```sql\n{model.template}\n```",
        group_name=_group(model.group),
        kinds={"sql"},
    )
