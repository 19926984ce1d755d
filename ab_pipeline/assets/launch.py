"""Runs the assets in this process, and records the run where the project's UI shows it."""

import dagster as dg

from ab_pipeline.assets.jobs import JOB, definitions_for
from ab_pipeline.assets.project import Project
from ab_pipeline.pipeline.workspace import dagster_home


def materialize(project: Project) -> None:
    job = definitions_for(project).resolve_job_def(JOB)
    quiet = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
    with dg.DagsterInstance.from_config(str(dagster_home(project.folder))) as instance:
        try:
            job.execute_in_process(run_config=quiet, instance=instance)
        except dg.Failure as failure:
            raise failure.__cause__ or failure from None
