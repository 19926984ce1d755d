"""A time zone's rules as a table, which the staging model joins on either engine."""

from bisect import bisect_left
from datetime import datetime, timedelta
from functools import cache
from itertools import pairwise

import numpy as np
import pyarrow as pa

from ab_pipeline.config.zones import zone_named

WEEK = 7 * 86_400
EARLIEST, LATEST = -2_208_988_800, 7_258_118_400  # 1900 and 2200, in seconds since 1970.


@cache
def weekly_offsets(name: str) -> pa.Table:
    """For each week of a zone's clock, its offset before and after a change, in microseconds.

    An hour that the clocks show twice is read as the second.
    """
    zone, start = zone_named(name), datetime(1970, 1, 1, tzinfo=zone_named(name))

    def offset(second: int) -> int:
        shift = zone.fromutc(start + timedelta(0, second)).utcoffset() or timedelta()
        return int(shift.total_seconds())

    weeks = range(EARLIEST, LATEST + WEEK, WEEK)
    offsets, changes = [offset(weeks[0])], []
    for before, after in pairwise(weeks):
        if (new := offset(after)) != offsets[-1]:
            instant = before + bisect_left(
                range(before, after), True, key=lambda s: offset(s) == new
            )
            changes.append(instant + new)
            offsets.append(new)
    since = np.searchsorted(changes, weeks)
    microseconds = {
        "changes_at": np.array([*changes, LATEST])[since],
        "earlier": np.array(offsets)[since],
        "later": np.array([*offsets, offsets[-1]])[since + 1],
    }
    keys = {"zone": pa.repeat(name, len(weeks)), "week": np.arange(len(weeks))}
    return pa.table(keys | {column: values * 10**6 for column, values in microseconds.items()})
