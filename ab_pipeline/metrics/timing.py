"""What the day counts tell of the logs, and the SQL models must allow for."""

from pydantic import BaseModel


class Timing(BaseModel, frozen=True):
    stops: dict[str, int] = {}
    """For each metric whose data stop before the others, that instant."""
    dated: tuple[str, ...] = ()
    """The events that have a date and no time, in small letters."""
    midnights: tuple[int, ...] = ()
    """The microseconds into a UTC day at which their dates begin."""
    with_blanks: tuple[str, ...] = ()
    """The metrics that have events with no value. Only these need them counted for each user."""
