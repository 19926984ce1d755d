"""`ab-pipeline ui`."""

from pathlib import Path
from typing import Annotated

import typer

from ab_pipeline.cli.options import ProjectFolder


def ui(
    project: ProjectFolder = Path(),
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port on 127.0.0.1.")] = 3000,
) -> None:
    """Serve the Dagster UI for a project, with the daemon that runs its schedule and sensor."""
    from ab_pipeline.config.loading import load_config

    load_config(project)

    from ab_pipeline.assets.serving import serve

    serve(project.resolve(), port)
