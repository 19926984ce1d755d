"""The step that adds events up by user and day, once for all experiments."""

import pandas as pd

from ab_pipeline.assets.step import step
from ab_pipeline.assets.workspace import Workspace
from ab_pipeline.files import fingerprint
from ab_pipeline.incremental.fingerprints import FileDays, days_of_files
from ab_pipeline.tables.internal import DAY_LENGTH, USER_DAYS
from ab_pipeline.tables.runs import EVENT_DAYS, FINGERPRINTS
from ab_pipeline.warehouse.models import models

FEWEST_EVENTS_A_USER_DAY = 3
"""With fewer, adding them up costs more time than it saves."""
SMALL_LOGS = 500_000
"""So many events take no time either way."""


@step(USER_DAYS, after=["analysis_windows", FINGERPRINTS.name], group="logs", kind="sql")
def user_days(work: Workspace) -> None:
    """Adds up the days that are new or whose files have changed, and keeps the others."""
    state, name = work.state, USER_DAYS.name
    held, state.user_days = state.user_days, None
    files_before, needed = state.event_files.pop(name, None), _needed_days(work)
    if not (needed and work.context.day_columns and _is_worth_adding_up(work)):
        if work.config.sources.assignments:
            work.engine.keep(work.database, USER_DAYS, None, ())
        else:
            work.save(USER_DAYS, USER_DAYS.empty())
        return
    recipe, files = _recipe(work), days_of_files(work.sources["events"])
    stale, carried = needed, None
    if held and held[0] == recipe and files_before is not None and work.restore(name):
        changed = _changed_days(files_before, files, needed, work.context.has_event_ids)
        stale = _spanning(changed | (set(needed) - set(range(*held[1:]))))
        carried = f"{_among(needed)} and not ({_among(stale)})"
    work.drop()
    # A local day lies within a day of its UTC namesake.
    window = (stale.start - 1) * DAY_LENGTH, (stale.stop + 1) * DAY_LENGTH
    work.context.days_to_add, work.context.event_window = stale, window
    work.context.adds_up_days = True
    try:
        work.build(name)
    finally:
        work.context.days_to_add = work.context.event_window = None
    work.engine.keep_where(work.database, name, carried)
    state.user_days, state.event_files[name] = (recipe, needed.start, needed.stop), files


def _needed_days(work: Workspace) -> range:
    """Those that an experiment which is not archived could read."""
    days, bounds = work[EVENT_DAYS.name]["utc_day"], work[FINGERPRINTS.name]
    bounds = bounds[bounds["uses_events"]]
    if days.empty or bounds.empty:
        return range(0)
    first = max(days.min(), bounds["events_from"].min() // DAY_LENGTH)
    last = min(days.max(), bounds["events_until"].max() // DAY_LENGTH)
    return range(int(first) - 1, int(last) + 2)


def _is_worth_adding_up(work: Workspace) -> bool:
    """Judged by the busiest day."""
    events: pd.Series = work[EVENT_DAYS.name].groupby("utc_day")["row_count"].sum()
    if events.sum() <= SMALL_LOGS:
        return True
    users = work.ask("active_users", utc_day=int(events.idxmax()))["users"].item()
    return events.max() >= FEWEST_EVENTS_A_USER_DAY * users


def _recipe(work: Workspace) -> str:
    """A hash of how a day's events become its rows: the measures, the clock and the ids' type."""
    context = work.context
    days = work.render(models()["dated_events"]).readable()
    measures = work.render(models()["measured_events"]).readable()
    functions = [column.function for column in context.day_columns]
    ids = work.engine.read("events", 0)["user_id"].dtype
    # Which rows are copies of one event depends on the links.
    links = work.sources["identities"].readings if context.has_event_ids else ()
    return fingerprint(
        *links,
        days,
        measures,
        repr((functions, context.has_event_ids, context.event_fields, str(ids))),
    )


def _changed_days(before: FileDays, now: FileDays, needed: range, has_ids: bool) -> set[int]:
    """With event ids, a change on one day can make an event of any later day a repeat."""
    changed: set[int] = set()
    for first, last in {tuple(before.get(key) or now[key]) for key in before.keys() ^ now.keys()}:
        stop = needed.stop if has_ids else min(last + 2, needed.stop)
        changed.update(range(max(first - 1, needed.start), stop))
    return changed


def _spanning(days: set[int]) -> range:
    return range(min(days), max(days) + 1) if days else range(0)


def _among(days: range) -> str:
    return f"day_number >= {days.start} and day_number < {days.stop}"
