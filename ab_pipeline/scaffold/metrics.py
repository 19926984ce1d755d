"""Proposes metrics from the events and the outcome columns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import duckdb
import pyarrow.compute as pc

from ab_pipeline.scaffold import vocabulary as usual
from ab_pipeline.scaffold.blocks import Block
from ab_pipeline.scaffold.profiles import Column
from ab_pipeline.sources.columns import is_id

MOST_EVENTS = 10
MOST_AMOUNTS = 5
"""Of one event."""
_FEW = 0.02

_EVENTS_AFTER_ENTRY = """
    with entries as (
        select cast(user_id as varchar) as user_id, min(timestamp) as entered_at
        from assignments group by all
    ),
    ids as (
        select user_id as logged_id, user_id from entries
        union select anonymous_id, user_id from identities
        union select user_id, anonymous_id from identities
    )
    select min(event) as name,
        count(distinct entries.user_id) / (select count(*) from entries) as share,
        count(*) > count(distinct entries.user_id) as repeats
    from events join ids on cast(events.user_id as varchar) = ids.logged_id
    join entries on ids.user_id = entries.user_id
    where entered_at is null or timestamp >= entered_at
    group by lower(event) order by share desc, name"""


Settings = dict[str, Any]


@dataclass(frozen=True)
class Proposal:
    name: str
    settings: Settings
    is_active: bool = True


def propose_metrics(
    connection: duckdb.DuckDBPyConnection, blocks: Sequence[Block]
) -> list[Proposal]:
    """The likeliest goal comes first, because the first metric decides."""
    events = connection.sql(_EVENTS_AFTER_ENTRY).fetchall()
    events = [row for row in events if not _is_entry(row[0], row[1])] or events
    most = events[0][1] if events else 0
    events.sort(key=lambda row: not _is_goal(row[0], row[1] / most))
    events = events[: 5 * MOST_EVENTS]
    amounts = {name: _likeliest(dict(_amounts(blocks, name))) for name, *_ in events}
    proposals = [
        Proposal(name, settings, place < MOST_EVENTS)
        for place, (event, _, repeats) in enumerate(events)
        for name, settings in _of_event(event, repeats, amounts)
    ]
    outcomes = list(_outcomes(blocks, any_column=not events))
    proposals += sorted(
        outcomes, key=lambda p: (_is_harm(p.name), p.name not in usual.GOAL, p.settings["type"])
    )
    unique: dict[str, Proposal] = {}
    for proposal in proposals:
        name = proposal.name
        while name in unique:
            name += "_"
        unique[name] = replace(proposal, name=name)
    return list(unique.values())


def _is_entry(event: str, share: float) -> bool:
    """`enroll` is the entry where everyone does it, and otherwise a goal."""
    return event in usual.EXPOSURE or (event in usual.ENTRY and share >= 0.9)


def _is_goal(event: str, share: float) -> bool:
    """Where few sign up after their assignment, the test was on people who had an account."""
    is_for_newcomers = event in usual.BEFORE_THE_TEST and share < _FEW
    return event in usual.GOAL and not is_for_newcomers and not _is_harm(event)


def _is_harm(name: str) -> bool:
    return name in usual.HARM or bool(usual.WAIT.search(_plain(name)))


def _better(name: str, total: float = 1) -> Settings:
    """Refunds that are logged below 0 are better when higher."""
    return {"better": "lower" if total >= 0 else "higher"} if _is_harm(name) else {}


def _plain(name: str) -> str:
    return "_".join(usual.words(name)) or "metric"


def _of_event(
    event: str, repeats: bool, amounts: Mapping[str, Mapping[str, float]]
) -> Iterator[tuple[str, Settings]]:
    """`amounts` has each event's columns of numbers, with their totals."""
    yield f"{_plain(event)}_rate", {"type": "conversion", "event": event} | _better(event)
    if repeats:
        yield f"{_plain(event)}_per_user", {"type": "mean", "event": event} | _better(event)
    for column, total in sorted(amounts[event].items()):
        amount = _plain(column.rpartition(".")[2]).removeprefix(f"{_plain(event)}_")
        name = f"{_plain(event)}_{amount}"
        measure = {"event": event, "value": column} | _better(name, total)
        if column not in usual.PER_EVENT:
            yield f"{name}_per_user", {"type": "mean"} | measure
        if event not in usual.REFUND:
            yield f"average_{name}", {"type": "average"} | measure
        refunds = [(e, own) for e, own in amounts.items() if e in usual.REFUND and column in own]
        if refunds and column in usual.MONEY and _is_goal(event, 1):
            refund, own = refunds[0]
            minus = {"minus": {"event": refund, "value": column}}
            net = minus if own[column] > 0 else {"event": [event, refund]}
            yield f"net_{name}_per_user", {"type": "mean"} | measure | net


def _amounts(blocks: Sequence[Block], event: str) -> Iterator[tuple[str, float]]:
    """Money, ratings, and any other number that only some events carry."""
    for block in blocks:
        names = block.roles.get("event")
        if block.source != "events" or not (names or block.constants["event"] == event):
            continue
        rows = pc.equal(pc.utf8_lower(names.cells), pc.utf8_lower(event)) if names else None
        for column in _spare(block):
            if column.numbers is None:
                continue
            values = column.numbers.filter(rows) if names else column.numbers
            is_named = column.name in usual.MONEY or column.name in usual.PER_EVENT
            is_amount = is_named or not column.is_whole or column.filled < 0.9
            if is_amount and pc.any(pc.not_equal(values, 0)).as_py():
                yield column.name, pc.sum(values).as_py()


def _likeliest(amounts: Mapping[str, float]) -> dict[str, float]:
    """An export can have hundreds of numbers among its properties."""
    names = sorted(amounts, key=lambda name: (name not in usual.MONEY, name not in usual.PER_EVENT))
    return {name: amounts[name] for name in names[:MOST_AMOUNTS]}


def _spare(block: Block) -> list[Column]:
    taken = {column.name for column in block.roles.values()}
    spare = [c for c in block.profile.columns if c.name not in taken and not is_id(c.name)]
    return [c for c in spare if c.name not in usual.ATTRIBUTE or c.name in usual.GOAL]


def _outcomes(blocks: Sequence[Block], any_column: bool) -> Iterator[Proposal]:
    """Beside a log of events, a table's columns mostly describe the users, so only goals count."""
    logs = {block.profile.name for block in blocks if block.source == "events"}
    seen = set()
    for block in blocks:
        is_per_user = block.source in ("assignments", "users") and block.profile.name not in logs
        for column in _spare(block) if is_per_user else ():
            is_outcome = any_column or column.name in usual.GOAL
            if is_outcome and column.content in ("flag", "number") and column.name not in seen:
                seen.add(column.name)
                yield Proposal(_plain(column.name), _of_column(column))


def _of_column(column: Column) -> Settings:
    """No revenue is 0, but no rating or no time to buy is not."""
    if column.numbers is None:
        return {"type": "conversion", "column": column.name} | _better(column.name)
    adds_up = column.name in usual.MONEY or column.name in usual.LOG
    is_zero = (
        adds_up
        and column.name not in usual.PER_EVENT
        and not usual.WAIT.search(_plain(column.name))
    )
    missing = {"missing": "zero" if is_zero else "skip"} if column.filled < 1 else {}
    better = _better(column.name, pc.sum(column.numbers).as_py())
    return {"type": "mean", "column": column.name} | missing | better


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
