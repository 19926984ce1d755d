"""What the logs' times mean for the metrics. Only the day counts can tell."""

from pydantic import BaseModel


class Timing(BaseModel, frozen=True):
    stops: dict[str, int] = {}
    """For each metric whose data stop before the others, that instant."""
    dated: tuple[str, ...] = ()
    """The events that have a date and no time, in small letters."""
    midnights: tuple[int, ...] = ()
    """The microseconds into a UTC day at which their dates begin."""
