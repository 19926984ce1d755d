"""What stops a run: a column that is not there, and too many rows that cannot be read."""

from collections.abc import Collection, Sequence

import duckdb

from ab_pipeline.config.project import Config
from ab_pipeline.config.sources import Source
from ab_pipeline.errors import UserError, did_you_mean
from ab_pipeline.sources.columns import (
    OWN_COLUMNS,
    REQUIRED_COLUMNS,
    key,
    nested_like,
    spelt_like,
)
from ab_pipeline.sources.facts import ReadFile
from ab_pipeline.sources.formats.rows import at_line
from ab_pipeline.sources.plan import Plan, Wanted
from ab_pipeline.wording import counted, listed

MOST_OF_A_FILE = 20
"""A file with this many unreadable rows, and fewer readable ones, is not of the block's layout."""
_SHARED_EVENT_IDS = """
    with ids as (
        select event_id, least(count(distinct user_id), count(distinct timestamp)) as events
        from (from ({events}) limit 20000) where event_id is not null group by event_id
    )
    select max_by(event_id, events) from ids
    having sum(events - 1) >= greatest(10, sum(events) / 2)"""


def check_required_columns(
    plan: Plan, file: str, found: Collection[str], header: Sequence[str]
) -> None:
    for wanted in plan.wanted:
        is_required = wanted.alias in REQUIRED_COLUMNS[plan.source]
        if is_required and wanted.alias not in found and wanted.constant is None:
            raise _no_column(plan, file, wanted, header)


def check_block(config: Config, plan: Plan, block: Source, files: Sequence[ReadFile]) -> None:
    filled = [file for file in files if file.facts.header]
    if filled:
        _check_columns(plan, block, filled)
        _check_ids(config, plan, filled)
    _check_unreadable_rows(plan, block, files)


def check_event_ids(connection: duckdb.DuckDBPyConnection, select: str) -> None:
    """Amplitude's event_id is a counter on each device, and would make most events repeats."""
    for (example,) in connection.sql(_SHARED_EVENT_IDS.format(events=select)).fetchall():
        raise UserError(
            f"different users have the event_id '{example}' at different "
            "times, and only one of those events would count. Name a column that is unique to each "
            "event with `columns: {event_id: its name}`, or do without one, with "
            "`query: select *, null as event_id from source`.",
            key="sources.events",
        )


def _no_column(plan: Plan, file: str, wanted: Wanted, header: Sequence[str]) -> UserError:
    fix = f"name it under sources.{plan.source}, as `columns: {{{wanted.alias}: its name}}`"
    if wanted.alias in ("experiment", "event") and wanted.name == wanted.alias:
        fix += f", or give all rows one with `constants: {{{wanted.alias}: a name}}`"
    return UserError(
        f"{file}: there is no column '{wanted.name}'{' after the query' * bool(plan.query)}."
        f"{did_you_mean(wanted.name, header)} The columns are {listed(header)}.",
        f"If one of them is the {wanted.alias.replace('_', ' ')}, {fix}.",
        setting="columns",
    )


def _check_columns(plan: Plan, block: Source, files: Sequence[ReadFile]) -> None:
    name = files[0].file.name
    found = {alias for file in files for alias in file.facts.found}
    stored = list(dict.fromkeys(column for file in files for column in file.facts.header))
    made = list(dict.fromkeys(column for file in files for column in file.facts.made_by_query))
    header = list(dict.fromkeys([*made, *stored]))
    for column in plan.query.columns if plan.query else ():
        parents = [nested.rsplit(".", depth)[0] for nested in stored for depth in range(3)]
        if not spelt_like(column, parents) and not nested_like(column, stored):
            raise UserError(
                f"no file has a column '{column}'."
                f"{did_you_mean(column, stored)} The columns are {listed(stored)}.",
                key=f"sources.{plan.source}.query",
            )
    _check_our_names(plan, block, found, header)
    check_required_columns(plan, name, found, header)
    for wanted in plan.wanted:
        is_mapped = wanted.alias in OWN_COLUMNS[plan.source] and wanted.name != wanted.alias
        if is_mapped and wanted.alias not in found and wanted.constant is None:
            raise _no_column(plan, name, wanted, header)


def _check_our_names(plan: Plan, block: Source, found: set[str], header: list[str]) -> None:
    """A slip in `columns: {timestmp: at}` would otherwise mean "there are no timestamps"."""
    own = {key(name): name for name in OWN_COLUMNS[plan.source]}
    absent = [name for name in own.values() if name not in found]
    asked = {wanted.name for wanted in plan.wanted} | {wanted.constant for wanted in plan.wanted}
    for setting, pairs in {"columns": block.columns, "constants": block.constants}.items():
        for ours, theirs in pairs.items():
            if key(ours) in own or (theirs in asked and key(theirs) not in own):
                continue
            place = f"sources.{plan.source}.{setting}.{ours}"
            if key(theirs) in own and spelt_like(ours, header):
                raise UserError(f"our name comes first. Write `{theirs}: {ours}`.", key=place)
            if nearest := did_you_mean(ours, absent):
                raise UserError(f"{plan.source} have no such column.{nearest}", key=place)


def has_no_ids(plan: Plan, file: ReadFile) -> bool:
    return (
        plan.source == "assignments" and file.facts.rows > 0 and "user_id" not in file.facts.found
    )


def _check_ids(config: Config, plan: Plan, files: Sequence[ReadFile]) -> None:
    """Without ids every row is a user, which works only where there is nothing to join."""
    without = [file for file in files if has_no_ids(plan, file)]
    others_have_them = any("user_id" in file.facts.found for file in files)
    if without and (others_have_them or config.sources.events or config.sources.users):
        raise _no_column(plan, without[0].file.name, plan.wanted[0], without[0].facts.header)


def _check_unreadable_rows(plan: Plan, block: Source, files: Sequence[ReadFile]) -> None:
    faulty = [file for file in files if file.facts.first_fault]
    if not faulty:
        return
    worst = max(faulty, key=lambda file: file.facts.unreadable)
    line, reason = worst.facts.first_fault or (0, "")
    start = f"{at_line(worst.file.name, line)}: {reason}."
    if plan.source == "summaries":
        raise UserError(f"{start} Each row of totals is a whole arm, so mend it or remove it.")
    unreadable = sum(file.facts.unreadable for file in files)
    total = unreadable + sum(file.facts.rows + file.facts.incomplete for file in files)
    is_lone = unreadable == 1 and total > 2 and block.max_rejected > 0
    if unreadable > block.max_rejected * total and not is_lone:
        raise UserError(
            f"{start} Of {counted(total, 'row')} of {plan.source}, {unreadable:,} cannot be read "
            f"({unreadable / total:.1%}), and the limit is {100 * block.max_rejected:g}%. Mend "
            "them, or raise `max_rejected` beside the source's `path` to go on without them."
        )
    for file in faulty if "max_rejected" not in block.model_fields_set else ():
        if file.facts.unreadable >= max(MOST_OF_A_FILE, file.facts.rows + file.facts.incomplete):
            line, reason = file.facts.first_fault or (0, "")
            raise UserError(
                f"{at_line(file.file.name, line)}: {reason}. Most rows of this file cannot be "
                "read. Mend it, or leave it out of the source's `path`."
            )
