"""Runs the job in this process, and records the run where the project's UI shows it."""

from collections.abc import Callable
from pathlib import Path

import dagster as dg
from dagster._core.definitions.job_base import InMemoryJob
from dagster._core.execution.api import execute_run
from dagster._core.remote_origin import (
    RegisteredCodeLocationOrigin,
    RemoteJobOrigin,
    RemoteRepositoryOrigin,
)
from sqlalchemy.exc import DatabaseError

from ab_pipeline.assets.definitions import JOB, Project
from ab_pipeline.assets.publishing import Outcome
from ab_pipeline.assets.run_storage import recording
from ab_pipeline.errors import UserError
from ab_pipeline.warehouse.engine import shortages_explained
from ab_pipeline.warehouse.private_folder import dagster_home

CODE_LOCATION = "ab_pipeline.definitions"
_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def run_project(
    folder: Path,
    *,
    accept_loss: bool = False,
    is_attended: bool = False,
    on_start: Callable[[str], None] = lambda _: None,
) -> Outcome:
    published: list[Outcome] = []
    # The UI re-executes only a run that names its code location, and no public call sets that.
    location = RegisteredCodeLocationOrigin(CODE_LOCATION)
    origin = RemoteJobOrigin(RemoteRepositoryOrigin(location, "__repository__"), JOB)

    def on_step(doing: str) -> None:
        sync()
        on_start(doing)

    project = Project(
        folder.resolve(),
        accept_loss=accept_loss,
        is_attended=is_attended,
        on_start=on_step,
        on_published=published.append,
    )
    job = project.definitions(automation=False).resolve_job_def(JOB)
    try:
        with shortages_explained(folder), recording(folder) as (instance, sync):
            run = instance.create_run_for_job(job, run_config=_QUIET, remote_job_origin=origin)
            execute_run(InMemoryJob(job), run, instance, raise_on_error=True)
    except dg.Failure as failure:
        raise failure.__cause__ or failure from None
    except dg.DagsterExecutionInterruptedError:
        raise KeyboardInterrupt from None
    except DatabaseError as error:
        trouble = (
            f"{dagster_home(folder)}: Dagster's history cannot be written ({error.orig})."
            " If the disk is full, free some space; if not, delete that folder."
        )
        if not published:
            raise UserError(trouble) from error
        published[0].notices.append(trouble)
    return published[0]
