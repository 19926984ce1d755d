"""`event_days` is the one pass over all events, so only the days of changed files are recounted."""

import pandas as pd

from ab_pipeline.files import fingerprint
from ab_pipeline.pipeline.build import Build
from ab_pipeline.pipeline.reach import FileSpans, code_digest
from ab_pipeline.tables.internal import DAY_LENGTH

FileDays = dict[str, list[int]]
"""For each file of events, as this release reads it: its first and last UTC day."""


def file_days(build: Build) -> FileDays:
    events = build.loaded["events"]
    files = FileSpans(events.files)
    analysis_windows = zip(events.readings, files.first.tolist(), files.last.tolist(), strict=True)
    return {
        fingerprint(code_digest(), reading): [first // DAY_LENGTH, last // DAY_LENGTH]
        for (reading, first, last), has_rows in zip(
            analysis_windows, files.of("events"), strict=True
        )
        if has_rows
    }


def changed_days(before: FileDays, now: FileDays) -> range | None:
    """None where all must be counted."""
    days = [day for key in before.keys() ^ now.keys() for day in before.get(key) or now[key]]
    if not days:
        return range(1, 1)
    # SQL rounds the days before 1970 towards 0, so they do not begin where Python's do.
    return range(min(days), max(days) + 1) if min(days) > 0 else None


def with_unchanged_days(counted: pd.DataFrame, last: pd.DataFrame, changed: range) -> pd.DataFrame:
    kept = last[~last["utc_day"].between(changed.start, changed.stop - 1)]
    return pd.concat([kept, counted], ignore_index=True) if len(counted) else kept
