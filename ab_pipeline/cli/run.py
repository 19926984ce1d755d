"""`ab-pipeline run`."""

import gc
import sys
from pathlib import Path
from typing import Annotated

import typer

from ab_pipeline.cli.options import ProjectFolder
from ab_pipeline.errors import UserError


def run(
    project: ProjectFolder = Path(),
    json: Annotated[
        bool, typer.Option("--json", help="Print the verdicts and the failed checks as JSON.")
    ] = False,
    details: Annotated[
        bool, typer.Option("--details", help="Also print the reasons, all metrics and syntheses.")
    ] = False,
    accept_loss: Annotated[
        bool, typer.Option("--accept-loss", help="Go on without files that have vanished.")
    ] = False,
) -> None:
    """Analyse every experiment, publish the results, and print the verdicts."""
    from ab_pipeline.config.loading import alerts_of, load_config

    # A mistake in ab.yaml is reported before the slow imports, and leaves no files behind.
    is_attended = sys.stderr.isatty()
    try:
        load_config(project)
    except UserError as mistake:
        if not is_attended and alerts_of(project).to:
            from ab_pipeline.assets.definitions import START_FAILED, Project

            for problem in Project(project).alert_failure(START_FAILED, mistake):
                print(problem, file=sys.stderr)
        raise

    # The libraries make a million objects that live to the end. Walking them again and again,
    # while importing and on exit, took a third of a small run.
    gc.disable()
    from ab_pipeline.assets.launch import run_project
    from ab_pipeline.cli.summary import print_for_scripts, print_summary
    from ab_pipeline.cli.terminal import progress

    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()
    with progress() as on_start:
        outcome = run_project(
            project, accept_loss=accept_loss, is_attended=is_attended, on_start=on_start
        )
    gc.freeze()
    if json:
        print_for_scripts(outcome)
    else:
        print_summary(project, outcome, details=details)
