"""The definitions for one project."""

import dagster as dg

from ab_pipeline.assets.project import Project
from ab_pipeline.assets.specs import file_specs
from ab_pipeline.assets.tables import tables

JOB = "analyse_experiments"


def definitions_for(project: Project) -> dg.Definitions:
    job = dg.define_asset_job(
        JOB, description="Materializes every asset and publishes the results."
    )
    daily = dg.ScheduleDefinition(
        name="daily",
        job=job,
        cron_schedule="0 6 * * *",
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    return dg.Definitions(
        assets=[*file_specs(), tables],
        jobs=[job],
        schedules=[daily],
        resources={"project": project},
        executor=dg.in_process_executor,
    )
