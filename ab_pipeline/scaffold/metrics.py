"""Proposes metrics from the events and the outcome columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import duckdb
import pyarrow.compute as pc

from ab_pipeline.scaffold import vocabulary as usual
from ab_pipeline.scaffold.blocks import Block
from ab_pipeline.scaffold.profiles import Column
from ab_pipeline.sources.columns import is_id

MOST_EVENTS = 10
_FEW = 0.02

_EVENTS_AFTER_ENTRY = """
    with entries as (
        select cast(user_id as varchar) as user_id, min(timestamp) as entered_at
        from assignments group by all
    )
    select min(event) as name, count(distinct entries.user_id) as users, count(*) as events
    from events join entries on cast(events.user_id as varchar) = entries.user_id
    where entered_at is null or timestamp >= entered_at
    group by lower(event) order by users desc, name"""


@dataclass(frozen=True)
class Proposal:
    name: str
    settings: dict[str, str]
    is_active: bool = True


def propose_metrics(
    connection: duckdb.DuckDBPyConnection, blocks: Sequence[Block]
) -> list[Proposal]:
    """The likeliest goal comes first, because the first metric decides."""
    events = connection.sql(_EVENTS_AFTER_ENTRY).fetchall()
    events = [row for row in events if row[0] not in usual.EXPOSURE] or events
    most_users = events[0][1] if events else 0
    events.sort(key=lambda row: not _is_goal(row[0], row[1] / most_users))
    proposals = [
        Proposal(name, settings, place < MOST_EVENTS)
        for place, (event, users, count) in enumerate(events[: 5 * MOST_EVENTS])
        for name, settings in _of_event(event, count > users, blocks)
    ]
    outcomes = list(_outcomes(blocks, any_column=not events))
    proposals += sorted(outcomes, key=lambda p: (p.name not in usual.GOAL, p.settings["type"]))
    unique: dict[str, Proposal] = {}
    for proposal in proposals:
        name, settings = proposal.name, proposal.settings
        while name in unique:
            name += "_"
        direction = {"better": "lower"} if name in usual.HARM else {}
        unique[name] = Proposal(name, settings | direction, proposal.is_active)
    return list(unique.values())


def _is_goal(event: str, share: float) -> bool:
    """Where few sign up after their assignment, the test was on people who had an account."""
    return event in usual.GOAL and (event not in usual.BEFORE_THE_TEST or share >= _FEW)


def _plain(name: str) -> str:
    return "_".join(usual.words(name)) or "metric"


def _of_event(
    event: str, repeats: bool, blocks: Sequence[Block]
) -> Iterator[tuple[str, dict[str, str]]]:
    yield f"{_plain(event)}_rate", {"type": "conversion", "event": event}
    if repeats:
        yield f"{_plain(event)}_per_user", {"type": "mean", "event": event}
    amounts = {
        c.name for block in blocks if block.source == "events" for c in _amounts(block, event)
    }
    for column in sorted(amounts):
        name = f"{_plain(event)}_{_plain(column.rpartition('.')[2])}_per_user"
        yield name, {"type": "mean", "event": event, "value": column}


def _amounts(block: Block, event: str) -> Iterator[Column]:
    """Money, and any other number that only some events carry."""
    names = block.roles.get("event")
    for column in _spare(block):
        if column.numbers is None or column.name in usual.HARM:
            continue
        if names:
            is_this_event = pc.equal(pc.utf8_lower(names.cells), pc.utf8_lower(event))
            values = column.numbers.filter(is_this_event)
        else:
            values = column.numbers if block.constants["event"] == event else column.numbers[:0]
        is_amount = column.name in usual.MONEY or not column.is_whole or column.filled < 0.9
        if is_amount and pc.any(pc.not_equal(values, 0)).as_py():
            yield column


def _spare(block: Block) -> list[Column]:
    taken = {column.name for column in block.roles.values()}
    spare = [c for c in block.profile.columns if c.name not in taken and not is_id(c.name)]
    return [c for c in spare if c.name not in usual.ATTRIBUTE or c.name in usual.GOAL]


def _outcomes(blocks: Sequence[Block], any_column: bool) -> Iterator[Proposal]:
    """Beside a log of events, a table's columns mostly describe the users, so only goals count."""
    logs = {block.profile.path for block in blocks if block.source == "events"}
    seen = set()
    for block in blocks:
        is_per_user = block.source in ("assignments", "users") and block.profile.path not in logs
        for column in _spare(block) if is_per_user else ():
            is_outcome = any_column or column.name in usual.GOAL
            if is_outcome and column.content in ("flag", "number") and column.name not in seen:
                seen.add(column.name)
                kind = "conversion" if column.content == "flag" else "mean"
                yield Proposal(_plain(column.name), {"type": kind, "column": column.name})


def propose_segments(blocks: Sequence[Block]) -> list[str]:
    names = {
        column.name: None
        for block in blocks
        if block.source in ("assignments", "users")
        for column in block.profile.columns
        if column.content == "text" and 2 <= len(column.distinct) <= 12
    }
    taken = {column.name for block in blocks for column in block.roles.values()}
    return [name for name in names if name not in taken]
