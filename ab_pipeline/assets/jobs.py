"""The definitions for one project: the job, and what starts it."""

import time

import dagster as dg

from ab_pipeline.assets.project import Project
from ab_pipeline.assets.specs import file_specs
from ab_pipeline.assets.tables import tables
from ab_pipeline.config.operations import Schedule
from ab_pipeline.pipeline.watching import Watch, schedule_of

JOB = "analyse_experiments"
_MOST_SECONDS_BETWEEN_LOOKS = 10


def definitions_for(project: Project) -> dg.Definitions:
    schedule = schedule_of(project.folder)
    job = dg.define_asset_job(
        JOB, description="Materializes every asset and publishes the results."
    )
    return dg.Definitions(
        assets=[*file_specs(), tables],
        jobs=[job],
        schedules=[_timer(schedule.cron, schedule.timezone)] if schedule.cron else [],
        sensors=[_sensor(project, schedule)],
        resources={"project": project},
        executor=dg.in_process_executor,
    )


def _timer(cron: str, timezone: str | None) -> dg.ScheduleDefinition:
    return dg.ScheduleDefinition(
        name="daily",
        description="Runs at the times of `schedule.cron` in ab.yaml.",
        job_name=JOB,
        cron_schedule=cron,
        execution_timezone=timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )


def _sensor(project: Project, schedule: Schedule) -> dg.SensorDefinition:
    seconds = min(max(1, int(schedule.settle.total_seconds())), _MOST_SECONDS_BETWEEN_LOOKS)

    @dg.sensor(
        job_name=JOB,
        minimum_interval_seconds=seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def new_files(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Runs when files or ab.yaml have changed, and have then stayed the same for a while."""
        watch = Watch.model_validate_json(context.cursor or "{}")
        reason = watch.reason_to_wait(project.folder, time.time())
        context.update_cursor(watch.model_dump_json())
        return dg.SkipReason(reason) if reason else dg.RunRequest()

    return new_files
