"""`ab-pipeline ui`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from ab_pipeline.cli.options import ProjectFolder


def ui(
    project: ProjectFolder = Path(),
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port on 127.0.0.1.")] = 3000,
) -> None:
    """Serve the Dagster UI for a project, with the daemon that runs its schedule."""
    from ab_pipeline.assets.project import PROJECT_VARIABLE
    from ab_pipeline.config.loading import load_config
    from ab_pipeline.pipeline.workspace import dagster_home

    folder = project.resolve()
    load_config(folder)
    home = dagster_home(folder)
    environment = os.environ | {PROJECT_VARIABLE: str(folder), "DAGSTER_HOME": str(home)}
    # Dagster imports from its working folder, which must not be the user's.
    os.chdir(home)
    command = ["-m", "dagster", "dev", "-m", "ab_pipeline.definitions", "-h", "127.0.0.1"]
    os.execve(sys.executable, [sys.executable, *command, "-p", str(port)], environment)
