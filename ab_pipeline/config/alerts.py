"""The `alerts:` block."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from ab_pipeline.config.base import Names, Section


class Alerts(Section):
    """Who is told when a verdict changes, a check fails, a guardrail breaks or a run fails."""

    to: Names = Field((), repr=False)
    """Apprise URLs, such as slack://... or mailto://... ${NAME} reads the environment."""
    link: str | None = None
    """Where the team reads the report. It ends each message."""


def _as_alerts(value: Any) -> Any:
    return {"to": value} if isinstance(value, str | list) else value


AlertsOrUrls = Annotated[
    Alerts, BeforeValidator(_as_alerts, json_schema_input_type=Alerts | str | list[str])
]
