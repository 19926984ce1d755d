"""`ab-pipeline ui`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from ab_pipeline.cli.options import ProjectFolder
from ab_pipeline.errors import UserError
from ab_pipeline.wording import printable


def ui(
    project: ProjectFolder = Path(),
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port on 127.0.0.1.")] = 3000,
) -> None:
    """Serve the Dagster UI for a project, with the daemon that runs its schedule and sensor."""
    from ab_pipeline.config.loading import CONFIG_NAME, load_config

    try:
        load_config(project)
    except UserError as mistake:
        if not (project / CONFIG_NAME).exists():
            raise
        print(printable(f"Runs will fail until this is mended: {mistake}"), file=sys.stderr)

    from ab_pipeline.assets.serving import serve

    serve(project.resolve(), port)
