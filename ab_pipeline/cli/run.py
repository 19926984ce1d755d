"""`ab-pipeline run`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ab_pipeline.cli.options import ProjectFolder


def run(
    project: ProjectFolder = Path(),
    json: Annotated[bool, typer.Option("--json", help="Print the verdicts as JSON.")] = False,
) -> None:
    """Analyse every experiment, publish the results, and print the verdicts."""
    from ab_pipeline.config.loading import load_config

    # A mistake in ab.yaml is reported before the slow imports, and leaves no files behind.
    load_config(project)

    from ab_pipeline.assets.launch import materialize
    from ab_pipeline.assets.project import Project
    from ab_pipeline.cli.summary import print_summary
    from ab_pipeline.cli.terminal import print_json, progress

    tables: dict[str, Any] = {}
    with progress() as on_start:
        materialize(Project(project.resolve(), on_start, tables.update))
    if json:
        print_json(tables["decisions"])
    print_summary(project, tables, only_problems=json)
