"""The one computation behind all assets, so that a run holds one lock and one database."""

from collections.abc import Iterator

import dagster as dg

from ab_pipeline.assets.metadata import Metadata, check_result, describe
from ab_pipeline.assets.project import Project
from ab_pipeline.assets.specs import PUBLICATION, check_specs, table_specs
from ab_pipeline.assets.upkeep import tending_history
from ab_pipeline.errors import UserError
from ab_pipeline.pipeline.graph import order
from ab_pipeline.pipeline.run import Outcome, Run, open_run
from ab_pipeline.warehouse.published import database_path, report_path

Result = dg.MaterializeResult[None] | dg.AssetCheckResult

_WAITING = "Waiting for another run of this project"


@dg.multi_asset(specs=table_specs(), check_specs=check_specs(), can_subset=True)
def tables(
    context: dg.AssetExecutionContext, project: dg.ResourceParam[Project]
) -> Iterator[Result]:
    """Whatever is selected, all tables are brought up to date: results never mix two runs."""

    def on_wait() -> None:
        context.log.info(_WAITING)
        project.on_start(_WAITING)

    try:
        project.prepare()
        with (
            tending_history(context.instance, project.folder, context.run.run_id),
            open_run(project.folder, accept_loss=project.accept_loss, on_wait=on_wait) as run,
        ):
            made = _make_tables(project, run)
            outcome = run.publish()
    except UserError as mistake:
        raise dg.Failure(str(mistake), allow_retries=False) from mistake
    project.on_published(outcome)
    for message in [*outcome.notices, *(f"Changed: {c}" for c in outcome.changed_verdicts)]:
        context.log.warning(message)
    # Only now, so that the UI never calls a table materialized that no reader can see.
    yield from _materializations(context, made | {PUBLICATION: _publication(project, outcome)})
    for key in context.selected_asset_check_keys:
        yield check_result(key.name, outcome.tables["health"])


def _make_tables(project: Project, run: Run) -> dict[str, Metadata]:
    made = {}
    for name in order():
        project.on_start(f"Making {name}")
        run.make(name)
        made[name] = describe(run.build, name)
    project.on_start("Publishing")
    return made


def _publication(project: Project, outcome: Outcome) -> Metadata:
    run = outcome.tables["runs"].fillna("").iloc[-1]
    return {
        "path": dg.MetadataValue.path(database_path(project.folder)),
        "report": dg.MetadataValue.path(report_path(project.folder)),
        "run": int(run["run"]),
        "seconds": float(run["seconds"]),
        **{key: run[key] for key in ("changed_verdicts", "recomputed", "new_files")},
    }


def _materializations(
    context: dg.AssetExecutionContext, made: dict[str, Metadata]
) -> Iterator[Result]:
    selected = context.selected_asset_keys
    for name, metadata in made.items():
        if dg.AssetKey(name) in selected:
            yield dg.MaterializeResult(asset_key=name, metadata=metadata)
        else:
            context.log_event(dg.AssetMaterialization(name, metadata=metadata))
