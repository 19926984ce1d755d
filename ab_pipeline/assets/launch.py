"""Runs the assets in this process, and records the run where the project's UI shows it."""

import shutil
from dataclasses import replace
from pathlib import Path

import dagster as dg
import yaml
from filelock import FileLock
from sqlalchemy.exc import DatabaseError

from ab_pipeline.assets.jobs import JOB, definitions_for
from ab_pipeline.assets.project import Project
from ab_pipeline.errors import UserError
from ab_pipeline.pipeline.run import Outcome
from ab_pipeline.pipeline.workspace import dagster_home
from ab_pipeline.warehouse.engine import shortages_explained
from ab_pipeline.warehouse.models import shipped

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def open_instance(folder: Path) -> dg.DagsterInstance:
    """With its own dagster.yaml: Dagster reads no other, and would turn telemetry on."""
    home = dagster_home(folder)
    # Dagster can neither finish a history that a killed run began, nor make one twice at once.
    with FileLock(home.with_suffix(".lock")):
        if not (home / "complete").exists():
            shutil.rmtree(home, ignore_errors=True)
            home.mkdir()
        if not (home / "dagster.yaml").exists():
            shutil.copyfile(shipped("dagster.yaml"), home / "dagster.yaml")
        # Dagster takes the file's path for a glob, and finds nothing in `Q3 [draft]`.
        settings = yaml.safe_load((home / "dagster.yaml").read_bytes())
        instance = dg.DagsterInstance.local_temp(str(home), overrides=settings)
        (home / "complete").touch()
    return instance


def materialize(project: Project) -> Outcome:
    published: list[Outcome] = []
    job = definitions_for(replace(project, on_published=published.append)).resolve_job_def(JOB)
    try:
        with shortages_explained(project.folder), open_instance(project.folder) as instance:
            job.execute_in_process(run_config=_QUIET, instance=instance)
    except dg.Failure as failure:
        raise failure.__cause__ or failure from None
    except dg.DagsterExecutionInterruptedError:
        raise KeyboardInterrupt from None
    except DatabaseError as error:
        trouble = (
            f"{dagster_home(project.folder)}: Dagster's history cannot be written ({error.orig})."
            " If the disk is full, free some space; if not, delete that folder."
        )
        if not published:
            raise UserError(trouble) from error
        published[0].notices.append(trouble)
    return published[0]
