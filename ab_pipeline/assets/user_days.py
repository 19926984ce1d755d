"""Events added up by user and day, and within the days that an entry or a window's edge cuts.

These are the two passes over single events. Both keep their sums, so a refresh reads few days.
"""

from collections.abc import Collection
from itertools import count

import numpy as np
import pandas as pd

from ab_pipeline.assets.step import step
from ab_pipeline.assets.workspace import Workspace
from ab_pipeline.files import fingerprint
from ab_pipeline.incremental.days import EventDays
from ab_pipeline.tables.internal import DAY_LENGTH, FIRST_COPIES, KEPT_PIECES, USER_DAYS
from ab_pipeline.tables.runs import EVENT_DAYS, FINGERPRINTS
from ab_pipeline.tables.schema import Table

FEWEST_EVENTS_A_USER_DAY = 3
"""With fewer, adding them up costs more time than it saves."""
SMALL_LOGS = 500_000
"""So many events take no time either way."""


@step(USER_DAYS, after=["analysis_windows", FINGERPRINTS.name], group="logs", kind="sql")
def user_days(work: Workspace) -> None:
    """Adds up the days that are new or whose files have changed, and keeps the others."""
    name, needed = USER_DAYS.name, _needed_days(work)
    held, work.state.user_days = work.state.user_days, {}
    if not (needed and work.context.day_columns and _is_worth_adding_up(work)):
        if work.config.sources.assignments:
            _forget_pieces(work)
            work.engine.keep(work.database, USER_DAYS, None, ())
        else:
            work.save(USER_DAYS, USER_DAYS.empty())
        return
    days = _event_days(work)
    now = days.fingerprints(needed, _recipe(work))
    carried = {day for day, _ in held.items() & now.items()} if work.restore(name) else set()
    if not carried == held.keys() == now.keys():
        work.drop()
        work.context.adds_up_days = True
        find_copies(work)
        _build_for_days(work, name, days, now.keys() - carried)
        work.engine.keep_where(work.database, name, name, "day_number", carried)
    work.state.user_days = now


def find_copies(work: Workspace) -> None:
    """Builds `first_copies`. That reads every event's id, so it is kept until a file changes."""
    name, state = FIRST_COPIES.name, work.state
    if not work.context.has_event_ids:
        state.first_copies = ""
        _forget(work, FIRST_COPIES)
        return
    recipe, columns = work.text_of(name), work.engine.read("events", 0).dtypes.to_dict()
    made_from = fingerprint(recipe, repr(columns), *work.sources["events"].readings)
    if not (state.first_copies == made_from and work.restore(name)):
        state.first_copies = ""
        work.drop(name)
        work.build(name)
        work.engine.keep_where(work.database, name, name, "id_hash", ())
        state.first_copies = made_from


def cut_the_days(work: Workspace, *, keeps_pieces: bool) -> None:
    """Builds `sorted_pieces`. One experiment's pieces of one day are a batch.

    A batch is kept while its experiment runs, and serves until its events or its cuts change.
    """
    cuts, state = work.select("cut_checksums"), work.state
    if cuts is None:
        return
    held = state.batches if work.restore(KEPT_PIECES.name) else {}
    cuts = cuts.merge(work["analysis_windows"][["experiment_key", "experiment", "has_ended"]])
    described = zip(cuts["experiment"], cuts["cuts_hash"], cuts["day_number"], strict=True)
    hashes = [fingerprint(name, str(cut), state.user_days[day]) for name, cut, day in described]
    # The table may still have batches that are not held, so no number is used twice.
    unused = count(state.next_batch)
    cuts["batch"] = pd.Series([held.get(each) or next(unused) for each in hashes], dtype="int32")
    state.next_batch = next(unused)
    cuts = cuts.assign(hash=hashes, is_new=np.array([each not in held for each in hashes], bool))
    work.put("batches", cuts[["experiment_key", "day_number", "batch", "is_new"]])
    days = set(cuts.loc[cuts["is_new"], "day_number"])
    _build_for_days(work, "cut_day_pieces", _event_days(work), days)
    work.drop("cut_days")
    work.build("sorted_pieces", has_kept_pieces=not cuts["is_new"].all())
    work.drop(KEPT_PIECES.name)
    running = cuts[~cuts["has_ended"]]
    if keeps_pieces and work.is_lasting:
        if running.empty:
            _forget_pieces(work)
        else:
            _keep_pieces(work, running)
    work.drop("cut_day_pieces")


def _keep_pieces(work: Workspace, batches: pd.DataFrame) -> None:
    work.state.batches, carried = {}, batches.loc[~batches["is_new"], "batch"]
    work.engine.keep_where(work.database, KEPT_PIECES.name, "cut_day_pieces", "batch", carried)
    work.state.batches = dict(zip(batches["hash"], map(int, batches["batch"]), strict=True))


def _forget_pieces(work: Workspace) -> None:
    work.state.batches = {}
    _forget(work, KEPT_PIECES)


def _forget(work: Workspace, table: Table) -> None:
    if work.restore(table.name):
        work.drop(table.name)
        work.engine.keep(work.database, table, None, ())


def _event_days(work: Workspace) -> EventDays:
    events, has_ids = work.sources["events"], work.context.has_event_ids
    return EventDays(events, work[EVENT_DAYS.name], work["clock_changes"], has_ids)


def _build_for_days(work: Workspace, model: str, days: EventDays, chosen: Collection[int]) -> None:
    copies = work.engine.count(FIRST_COPIES.name) if work.context.has_event_ids else 0
    slices = [{"days": part} for part in days.slices(chosen, copies)]
    work.build(model, slices, days=days.span(chosen))


def _needed_days(work: Workspace) -> list[int]:
    """Those that may have events, and that an experiment which is not archived could read."""
    bounds = work[FINGERPRINTS.name].query("uses_events")
    if bounds.empty:
        return []
    first, last = (
        bounds["events_from"].min() // DAY_LENGTH,
        bounds["events_until"].max() // DAY_LENGTH,
    )
    logged = {int(day) for day in work[EVENT_DAYS.name]["utc_day"].unique()}
    # A local day lies within a day of its UTC namesake.
    near = {day + shift for day in logged for shift in (-1, 0, 1)}
    return sorted(day for day in near if first - 1 <= day <= last + 1)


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
    days, measures = map(work.text_of, ("dated_events", "measured_events"))
    functions = [column.function for column in context.day_columns]
    work.build("events")
    ids = work.engine.read("events", 0)["user_id"].dtype
    # Which rows are copies of one event depends on the links, and on which `as_of` knows.
    links = (*work.sources["identities"].readings, repr(context.links_until))
    return fingerprint(
        *(links if context.has_event_ids else ()),
        days,
        measures,
        repr((functions, context.has_event_ids, context.event_fields, str(ids))),
    )
