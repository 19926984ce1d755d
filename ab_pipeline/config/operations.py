"""The `schedule:`, `limits:` and `alerts:` blocks."""

import re
from datetime import timedelta
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, WithJsonSchema, field_validator

from ab_pipeline.config.base import Duration, Names, Section, short_for
from ab_pipeline.config.zones import TimeZone

LEAST_MEMORY = 100 * 10**6
_NAMED_CRONS = {"hourly": "0 * * * *", "daily": "0 0 * * *", "weekly": "0 0 * * 0"}
_SIZE = re.compile(r"(\d+(?:[.,]\d+)?) ?([mgt])(i?)b?")


def _as_bytes(value: Any) -> int:
    match = _SIZE.fullmatch(str(value).strip().lower())
    if not match:
        raise ValueError("write a number and a unit, such as 500MB or 4GB")
    unit = (1024 if match[3] else 1000) ** ("mgt".index(match[2]) + 2)
    size = int(float(match[1].replace(",", ".")) * unit)
    if not LEAST_MEMORY <= size <= 10**15:
        raise ValueError("it must be from 100MB to 1000TB")
    return size


Bytes = Annotated[int, BeforeValidator(_as_bytes), WithJsonSchema({"type": "string"})]


class Schedule(Section):
    """When `ab-pipeline ui` starts a run by itself."""

    cron: str | None = "0 6 * * *"
    """Minute, hour, day, month and weekday, or `off`."""
    timezone: TimeZone | None = None
    """The clock that `cron` is read on. Default: the project's time zone."""
    on_new_files: bool = True
    """Run when a file or `ab.yaml` is new, changed or gone."""
    settle: Duration = timedelta(seconds=30)
    """How long a file must stay the same before it counts as complete."""
    stale_after: Duration = timedelta(days=3)
    """The check `data_arriving` fails when a running experiment's data are silent for longer."""

    @field_validator("cron")
    @classmethod
    def _spelt_out(cls, cron: str | None) -> str | None:
        """Dagster judges the string, when a run starts and in `check`."""
        if cron is None or cron.strip().lower() in ("off", "no", "false", "never"):
            return None
        cron = " ".join(cron.split())
        return _NAMED_CRONS.get(cron.lower().removeprefix("@"), cron)


ScheduleOrCron = Annotated[Schedule, short_for("cron")]


class Limits(Section):
    """What a run may use."""

    memory: Bytes | None = None
    """Past this, the SQL engine spills to disk. Default: 80% of the machine's."""
    threads: int | None = Field(None, ge=1, le=1024)
    """Default: one for each core."""


class Alerts(Section):
    """Who is told when a verdict changes, a check fails, a guardrail breaks or a run fails."""

    to: Names = Field((), repr=False)
    """Apprise URLs, such as slack://... or mailto://... ${NAME} reads the environment."""
    link: str | None = None
    """Where the team reads the report. It ends each message."""


AlertsOrUrls = Annotated[Alerts, short_for("to")]
