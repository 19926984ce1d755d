"""The select over a source's Parquet files."""

import glob
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ab_pipeline.sources.columns import SQL_TYPES
from ab_pipeline.sources.facts import ReadFile
from ab_pipeline.sources.formats.rows import FILE, LINE
from ab_pipeline.sources.plan import Plan, Wanted
from ab_pipeline.sources.stops import has_no_ids
from ab_pipeline.sources.writing import OTHER
from ab_pipeline.warehouse.quoting import identifier, literal

Select = tuple[dict[str, str], str]
"""The SQL of each column, and all that follows `from`."""

_NO_PLACE = "0 as block, '' as file, 0::bigint as line, [0::bigint] as place"


@dataclass(frozen=True)
class ReadBlock:
    plan: Plan
    files: list[ReadFile]
    second_readings: dict[str, set[str]]


def select_rows(blocks: Sequence[ReadBlock], empty: Plan) -> str:
    """`empty` gives the columns where there are no rows."""
    filled = [file for block in blocks for file in block.files if file.facts.rows]
    id_type = "bigint" if filled and all(f.facts.has_integer_ids for f in filled) else "varchar"
    with_ids: list[Select] = []
    without_ids: list[Select] = []
    for index, block in enumerate(blocks):
        files = [file for file in block.files if file.facts.rows]
        selects = without_ids if files and has_no_ids(block.plan, files[0]) else with_ids
        selects += _in_place(block.plan, [file for file in files if file.facts.in_place])
        selects += _converted(block, index, [file for file in files if not file.facts.in_place])
    if without_ids:
        with_ids.append(_with_made_up_ids(empty, _union(without_ids, id_type)))
    return _union(with_ids, id_type) or _nothing(empty)


def _union(selects: Iterable[Select], id_type: str) -> str:
    def column(alias: str, sql: str) -> str:
        typed = f"cast({sql} as {id_type})" if alias == "user_id" else sql
        return f"{typed} as {identifier(alias)}"

    return "\nunion all\n".join(
        f"select {', '.join(column(*pair) for pair in columns.items())} from {origin}"
        for columns, origin in selects
    )


def _null(wanted: Wanted) -> str:
    return f"cast(null as {SQL_TYPES[wanted.kind]})"


def _nothing(plan: Plan) -> str:
    columns = [f"{_null(wanted)} as {identifier(wanted.alias)}" for wanted in plan.wanted]
    if plan.source == "summaries":
        columns.append(_NO_PLACE)
    return f"select {', '.join(columns)} where false"


def _scan(paths: Iterable[Path], options: str = "") -> str:
    """The names are not patterns, and a folder named v=x is not a column."""
    names = ", ".join(literal(glob.escape(str(path))) for path in paths)
    return f"read_parquet([{names}], hive_partitioning = false{options})"


def _in_place(plan: Plan, files: Sequence[ReadFile]) -> Iterator[Select]:
    alike: dict[str, list[ReadFile]] = {}
    for file in files:
        alike.setdefault(f"{file.facts.in_place}{file.facts.stored_types}", []).append(file)
    for group in alike.values():
        stored = group[0].facts.in_place or {}
        origin = _scan(file.file.path for file in group)
        if any(file.facts.incomplete for file in group):
            origin += f" where {stored['user_id']} is not null"
        yield {w.alias: stored.get(w.alias, _null(w)) for w in plan.wanted}, origin


def _converted(block: ReadBlock, index: int, files: Sequence[ReadFile]) -> Iterator[Select]:
    pieces: dict[Path, list[ReadFile]] = {}
    for file in files:
        pieces.setdefault(file.piece.rows, []).append(file)
    ranks = {file.file.key: rank for rank, file in enumerate(files)}
    alike: dict[tuple[tuple[str, str], ...], list[Path]] = {}
    for path, members in pieces.items():
        columns = {w.alias: _reading(w, members, block) for w in block.plan.wanted}
        if block.plan.source == "summaries":
            columns |= _places(index, members, ranks)
        alike.setdefault(tuple(columns.items()), []).append(path)
    options = ", file_row_number = true" if block.plan.source == "summaries" else ""
    for pairs, paths in alike.items():
        yield dict(pairs), _scan(paths, options)


def _reading(wanted: Wanted, files: Sequence[ReadFile], block: ReadBlock) -> str:
    column = identifier(wanted.alias)
    chosen = [f.index for f in files if f.file.key in block.second_readings[wanted.alias]]
    if not chosen:
        return column
    other = f"coalesce({identifier(wanted.alias + OTHER)}, {column})"
    if len(chosen) == len(files):
        return other
    return f"case when {FILE} in ({', '.join(map(str, chosen))}) then {other} else {column} end"


def _places(block: int, files: Sequence[ReadFile], ranks: dict[str, int]) -> dict[str, str]:
    names = " ".join(f"when {file.index} then {literal(file.file.name)}" for file in files)
    rank = " ".join(f"when {file.index} then {ranks[file.file.key]}" for file in files)
    return {
        "block": str(block),
        "file": f"case {FILE} {names} end",
        "line": f"case when {LINE} > 0 then {LINE} end",
        "place": f"[{block}, case {FILE} {rank} end, abs({LINE}), file_row_number]",
    }


def _with_made_up_ids(plan: Plan, rows: str) -> Select:
    """Rows are numbered in the order of their values, so those that tie are interchangeable."""
    columns = {wanted.alias: identifier(wanted.alias) for wanted in plan.wanted}
    order = ", ".join(column for alias, column in columns.items() if alias != "user_id")
    number = f"row_number() over (partition by experiment order by {order})"
    return columns | {"user_id": f"concat(experiment, ' #', {number})"}, f"({rows})"
