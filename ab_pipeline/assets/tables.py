"""The one computation behind all assets, so that a run holds one lock and one database."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from ab_pipeline.assets.metadata import check_result, describe
from ab_pipeline.assets.project import Project
from ab_pipeline.assets.specs import PUBLICATION, check_specs, table_specs
from ab_pipeline.demo import write_demo
from ab_pipeline.errors import UserError
from ab_pipeline.pipeline.build import Build
from ab_pipeline.pipeline.graph import order
from ab_pipeline.pipeline.run import open_build, publish_build

Result = dg.MaterializeResult[None] | dg.AssetCheckResult


@dg.multi_asset(specs=table_specs(), check_specs=check_specs(), can_subset=True)
def tables(
    context: dg.AssetExecutionContext, project: dg.ResourceParam[Project]
) -> Iterator[Result]:
    """Whatever is selected, all tables are brought up to date: results never mix two runs."""
    try:
        if project.is_demo and not (project.folder / "ab.yaml").exists():
            write_demo(project.folder)
        with open_build(project.folder) as build:
            yield from _materialize(context, project, build)
    except UserError as mistake:
        raise dg.Failure(str(mistake), allow_retries=False) from mistake


def _materialize(
    context: dg.AssetExecutionContext, project: Project, build: Build
) -> Iterator[Result]:
    for name in [*order(), PUBLICATION]:
        project.on_start(name)
        if name == PUBLICATION:
            metadata: dict[str, Any] = {"path": dg.MetadataValue.path(publish_build(build))}
            project.on_published(build.frames)
        else:
            build.make(name)
            metadata = describe(build, name)
        if dg.AssetKey(name) in context.selected_asset_keys:
            yield dg.MaterializeResult(asset_key=name, metadata=metadata)
        else:
            context.log_event(dg.AssetMaterialization(name, metadata=metadata))
    for key in context.selected_asset_check_keys:
        yield check_result(key.name, build.frames["health"])
