"""What starts a run by itself: the schedule, and the sensor that watches the files."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import dagster as dg
from pydantic import BaseModel, TypeAdapter

from ab_pipeline.config.loading import CONFIG_NAME, block_of, load_config
from ab_pipeline.config.operations import Schedule, ScheduleOrCron
from ab_pipeline.config.sources import SOURCES
from ab_pipeline.errors import UserError
from ab_pipeline.files import fingerprint, signature, written_whole
from ab_pipeline.incremental.archive import ARCHIVE_NAME
from ab_pipeline.sources import watched_files
from ab_pipeline.warehouse.private_folder import is_running, work_folder
from ab_pipeline.wording import listed

_MOST_SECONDS_BETWEEN_LOOKS = 10
_MEMORY = "automation.json"


class Settings(BaseModel):
    """The part of ab.yaml that Dagster's definitions hold."""

    cron: str | None = None
    timezone: str = "UTC"
    on_new_files: bool = False
    settle: float = 30
    paths: dict[str, list[str]] = {}


def settings_of(folder: Path) -> Settings:
    """A mistake in ab.yaml leaves them as they last were, so that a run starts and shows it."""
    if not (folder / CONFIG_NAME).exists():
        return Settings(cron=Schedule().cron)
    known = Settings()
    with suppress(OSError, ValueError, UserError):
        known = Settings.model_validate_json((work_folder(folder) / _MEMORY).read_bytes())
    try:
        config = load_config(folder)
        paths = {
            name: [p for block in blocks for p in block.path] for name, blocks in config.sources
        }
        found = _with_schedule(Settings(timezone=config.timezone, paths=paths), config.schedule)
    except UserError:
        found = known
        # The same edit may have turned them off.
        with suppress(UserError, ValueError):
            if (written := block_of(folder, "schedule")) is not None:
                found = _with_schedule(known, TypeAdapter(ScheduleOrCron).validate_python(written))
    if found != known:
        with suppress(OSError, UserError), written_whole(work_folder(folder) / _MEMORY) as draft:
            draft.write_text(found.model_dump_json(), "utf-8")
    return found


def _with_schedule(settings: Settings, schedule: Schedule) -> Settings:
    require_valid_cron(schedule.cron)
    return Settings(
        cron=schedule.cron,
        timezone=schedule.timezone or settings.timezone,
        on_new_files=schedule.on_new_files,
        settle=schedule.settle.total_seconds(),
        paths=settings.paths,
    )


def require_valid_cron(cron: str | None) -> None:
    """Dagster is the judge, since it is what reads the string."""
    try:
        dg.ScheduleDefinition(job_name="trial", cron_schedule=cron or "0 0 * * *")
    except dg.DagsterInvalidDefinitionError:
        raise UserError(
            f"Dagster cannot follow '{cron}'.",
            'Write minute, hour, day, month and weekday, as "0 6 * * mon-fri", or `off`.',
            key="schedule.cron",
        ) from None


def starters(
    folder: Path, job: str, named: Callable[[str], str]
) -> tuple[list[dg.ScheduleDefinition], list[dg.SensorDefinition]]:
    settings = settings_of(folder)

    @dg.sensor(
        name=named("new_files"),
        description="Runs when these have changed, and have then stayed the same for a while:"
        f" {_watched(settings)}.",
        job_name=job,
        minimum_interval_seconds=min(max(1, int(settings.settle)), _MOST_SECONDS_BETWEEN_LOOKS),
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        watch = Watch.model_validate_json(context.cursor or "{}")
        reason = watch.reason_to_wait(folder, time.time())
        context.update_cursor(watch.model_dump_json())
        return dg.SkipReason(reason) if reason else dg.RunRequest()

    if not settings.cron:
        return [], [sensor]
    schedule = dg.ScheduleDefinition(
        name=named("daily"),
        description="Runs at the times of `schedule.cron` in ab.yaml.",
        job_name=job,
        cron_schedule=settings.cron,
        execution_timezone=settings.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    return [schedule], [sensor]


class Watch(BaseModel):
    """What one look at the files' sizes and times hands to the next."""

    state: str = ""
    since: float = 0
    """When the files were first seen in that state."""
    handled: str = ""
    """The state for which a run was last started."""

    def reason_to_wait(self, folder: Path, now: float) -> str | None:
        """None if a run is due, which the caller then starts."""
        if not (folder / CONFIG_NAME).exists():
            return f"There is no {CONFIG_NAME} in {folder}."
        settings = settings_of(folder)
        if not settings.on_new_files:
            return (
                "`schedule.on_new_files` is off, or ab.yaml has never been read without a mistake."
            )
        if (state := _state(folder)) != self.state:
            self.state, self.since = state, now
        if state == self.handled:
            return f"Nothing is new or changed in {_watched(settings)}."
        if now - self.since < settings.settle:
            return "Files have changed. Waiting until they stay the same."
        if is_running(folder):
            return "Waiting for the run that is under way."
        self.handled = state
        return None


def _watched(settings: Settings) -> str:
    paths = (path for paths in settings.paths.values() for path in paths if "://" not in path)
    return listed(dict.fromkeys([CONFIG_NAME, ARCHIVE_NAME, *paths]))


def _state(folder: Path) -> str:
    paths = [folder / CONFIG_NAME, folder / ARCHIVE_NAME]
    with suppress(UserError):
        config = load_config(folder)
        paths += [path for source in SOURCES for path in watched_files(config, source)]
    found = []
    for path in paths:
        with suppress(FileNotFoundError):
            found += [os.fspath(path), signature(path.stat())]
    return fingerprint(*found)
