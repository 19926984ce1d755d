"""What the day counts tell of the logs, and the SQL models must allow for."""

from pydantic import BaseModel


class Timing(BaseModel, frozen=True):
    stops: dict[str, int] = {}
    """For each metric whose data stop before the others, that instant."""
    dated: tuple[str, ...] = ()
    """The events that have a date and no time, in small letters."""
    midnights: tuple[int, ...] = ()
    """The microseconds into a UTC day at which their dates begin."""
    dated_since: int = 0
    """No such event is before this instant."""
    with_blanks: tuple[str, ...] = ()
    """The metrics that have events with no value. Only these need them counted for each user."""

    def before(self, instant: int) -> list[object]:
        """All of it that bears on the events before an instant."""
        dates = [self.dated, self.midnights] if self.dated and self.dated_since < instant else []
        return [*dates, *(stop for stop in self.stops.items() if stop[1] < instant)]
