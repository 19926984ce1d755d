"""The events by local day: which files each day depends on, and how to read a few days at once."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ab_pipeline.files import fingerprint
from ab_pipeline.incremental.fingerprints import FileTimes
from ab_pipeline.sources import LoadedSource
from ab_pipeline.tables.internal import BEGINNING, DAY_LENGTH

EVENTS_PER_SLICE = 750_000
EVENTS_PER_OPENING = 20_000
"""Every slice opens every file, which takes as long as reading far fewer events than this."""


@dataclass(frozen=True)
class Days:
    numbers: list[int]
    instants: tuple[int, int]
    """Their events lie from the first of these up to the second."""
    has_others: bool
    """Whether events of other days may lie there too."""


class EventDays:
    def __init__(
        self, events: LoadedSource, counts: pd.DataFrame, clock_changes: pd.DataFrame, has_ids: bool
    ) -> None:
        self._files, self._readings = FileTimes(events.files), np.array(events.readings)
        self._file_rows = events.files["rows"].to_numpy(np.int64)
        self._day_rows = counts.groupby("utc_day")["row_count"].sum().to_dict()
        self._has_ids = has_ids
        offsets = [0, *clock_changes["shift"].cumsum()]
        # A zone has no offset of 0 unless it starts with that.
        offsets = offsets[int((clock_changes["since"] == BEGINNING).any()) :]
        self._lowest_offset, self._highest_offset = int(min(offsets)), int(max(offsets))

    def span(self, days: Iterable[int]) -> Days:
        numbers = sorted(map(int, days))
        first, last = (numbers[0], numbers[-1]) if numbers else (1, 0)
        first -= first <= 0  # SQL rounds the days before 1970 towards 0.
        since, until = first * DAY_LENGTH, (last + 1) * DAY_LENGTH
        instants = since - self._highest_offset, until - self._lowest_offset
        is_exact = first > 0 and instants[1] - instants[0] == len(numbers) * DAY_LENGTH
        return Days(numbers, instants, not is_exact)

    def fingerprints(self, days: Iterable[int], recipe: str) -> dict[int, str]:
        """With event ids, an event of any earlier day can make one of this day a repeat."""
        found = {}
        for day in days:
            since, until = self.span([day]).instants
            files = self._files.events(BEGINNING if self._has_ids else since, until)
            found[day] = fingerprint(recipe, str(day), *sorted(self._readings[files]))
        return found

    def slices(self, days: Collection[int], copies: int) -> list[Days]:
        """A few days' sums fit in little memory. None where each slice would read all files, or
        very many `copies`, which are the rows of `first_copies`."""
        numbers = np.array(sorted(days), int)
        rows = np.cumsum([self._day_rows.get(day, 0) for day in numbers])
        size = max(EVENTS_PER_SLICE, EVENTS_PER_OPENING * len(self._readings))
        if not len(rows):
            return []
        firsts = np.flatnonzero(np.diff(np.append(0, rows[:-1]) // size)) + 1
        slices = [self.span(part) for part in np.split(numbers, firsts)]
        read = sum(map(self._rows_of_files, slices)) + copies * len(slices)
        return slices if read <= 3 * self._rows_of_files(self.span(days)) else []

    def _rows_of_files(self, days: Days) -> int:
        return int(self._file_rows[self._files.events(*days.instants)].sum())
