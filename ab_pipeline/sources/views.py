"""What the rest of a run sees of a source: the select over its files, and what was read."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ab_pipeline.config.sources import SourceName
from ab_pipeline.sources.blocks import ReadBlock, ReadFile
from ab_pipeline.sources.cache import Piece
from ab_pipeline.sources.checks import has_no_ids
from ab_pipeline.sources.columns import OWN_COLUMNS, SQL_TYPES
from ab_pipeline.sources.formats.tables import FILE, LINE
from ab_pipeline.sources.in_place import scan
from ab_pipeline.sources.plan import Plan
from ab_pipeline.sources.staging import INTEGER_ID, NO_ID, REASON, in_inferred_format
from ab_pipeline.tables.event_counts import EVENT_FAULTS
from ab_pipeline.tables.files import REJECTED_ROWS, SOURCE_FILES
from ab_pipeline.warehouse.quoting import identifier, literal

Select = tuple[dict[str, str], str]
"""The SQL of each column, and all that follows `from`."""

_NO_PLACE = {"block": "0", "file": "''", "line": "0::bigint", "place": "[0::bigint]"}


def select_rows(blocks: Sequence[ReadBlock], empty: Plan) -> str:
    """`empty` gives the columns where there are no rows."""
    filled = [file for block in blocks for file in block.files if file.facts.rows]
    are_numbers = filled and all(file.facts.has_integer_ids for file in filled)
    # A link's two ids are compared with each other.
    id_type = "bigint" if are_numbers and empty.source != "identities" else "varchar"
    with_ids: list[Select] = []
    without_ids: list[Select] = []
    for index, block in enumerate(blocks):
        files = [file for file in block.files if file.facts.rows]
        selects = without_ids if files and has_no_ids(block.plan, files[0].facts) else with_ids
        selects += _in_place(block.plan, [file for file in files if file.facts.in_place])
        selects += _converted(
            block.plan, index, [f for f in files if not f.facts.in_place], id_type
        )
    if without_ids:
        with_ids.append(_with_made_up_ids(empty, _union(without_ids, id_type)))
    nothing = _nulls(empty) | (_NO_PLACE if empty.source == "summaries" else {})
    return _union(with_ids or [(nothing, "range(0)")], id_type)


def finished_totals(rows: str, plan: Plan) -> str:
    tags = "".join(f"{c.alias}, " for c in plan.columns if c.alias not in OWN_COLUMNS[plan.source])
    return f"""select experiment, variant, coalesce(metric, 'conversion') as metric, users,
        conversions, mean, coalesce(variance, standard_deviation * standard_deviation) as variance,
        is_control = 1 as is_control, {tags}block, file, line,
        row_number() over (order by place) as position
        from ({rows})"""


def listed_files(blocks: Sequence[ReadBlock]) -> list[tuple[ReadFile, int, list[int]]]:
    """Each file that was read, with its rows and the span of the times that it bears on."""
    listed = []
    for block in blocks:
        for file in block.files:
            # What a query makes of all its files may come from any of them.
            owner = block.files[0] if file.facts.given else file
            span = (
                owner.facts.span[2:]
                if "timestamp" in owner.in_other_format
                else owner.facts.span[:2]
            )
            rows = file.facts.given if block.plan.is_across_rows else file.facts.rows
            listed.append((file, rows, span))
    names = {file.part.name for file, _, _ in listed}
    joined = {file.part.name: file for block in blocks for file in block.joined}
    return listed + [(file, 0, []) for name, file in joined.items() if name not in names]


def files_table(source: SourceName, blocks: Sequence[ReadBlock]) -> pd.DataFrame:
    rows = [
        (source, f.part.name, f.digest, count, f.facts.rejected, *(span or (None, None)))
        for f, count, span in listed_files(blocks)
    ]
    table = pd.DataFrame(rows, columns=SOURCE_FILES.column_names, dtype=object)
    for end in ("first_at", "last_at"):
        table[end] = pa.array(table[end], pa.timestamp("us")).to_pandas()
    return SOURCE_FILES.conform(table)


def rejected_table(source: SourceName, files: Sequence[ReadFile]) -> pd.DataFrame:
    ranks = {file.key: rank for rank, file in enumerate(files)}
    faulty = [file for file in files if file.facts.rejected]
    parts = []
    for file in (file for file in faulty if file.facts.in_place):
        lines = np.zeros(file.facts.incomplete, np.int64)
        reasons = pa.repeat(NO_ID, len(lines))
        parts.append(pa.table({"rank": lines + ranks[file.key], LINE: lines, REASON: reasons}))
    for piece in dict.fromkeys(file.piece for file in faulty if not file.facts.in_place):
        part = pq.ParquetFile(piece.rejected).read()
        rank = pa.array([ranks[key] for key in piece.files]).take(part[FILE])
        parts.append(pa.table({"rank": rank, LINE: part[LINE], REASON: part[REASON]}))
    if not parts:
        return REJECTED_ROWS.empty()
    rows = pa.concat_tables(parts)
    rows = rows.take(np.lexsort((np.abs(rows[LINE]), rows["rank"])))
    names = pa.array([file.part.name for file in files]).take(rows["rank"])
    line = pc.if_else(pc.greater(rows[LINE], 0), rows[LINE], None)
    table = pa.table({"file": names, "line": line, "reason": rows[REASON]})
    return REJECTED_ROWS.conform(table.to_pandas().assign(source=source))


def faults_table(blocks: Sequence[ReadBlock]) -> pd.DataFrame:
    rows = []
    for block in blocks:
        held = {alias for file in block.files for alias in file.facts.found}
        for file in (file for file in block.files if file.facts.faults):
            lacking = block.plan.lacking(file.facts.found)
            for fault, *events in file.facts.faults:
                fields = lacking if fault == "no_column" else [""]
                rows += [(fault, file.part.name, f, f in held, *events) for f in fields]
    return EVENT_FAULTS.conform(pd.DataFrame(rows, columns=EVENT_FAULTS.column_names))


def staged_columns(plan: Plan, files: Sequence[ReadFile]) -> dict[str, str]:
    """The SQL of each, with the date order or decimal mark of each row's file."""
    other = {
        c.alias: [f.index for f in files if c.alias in f.in_other_format] for c in plan.columns
    }
    return {alias: in_inferred_format(alias, other[alias], len(files)) for alias in other}


def _union(selects: Iterable[Select], id_type: str) -> str:
    def column(alias: str, sql: str) -> str:
        typed = f"cast({sql} as {id_type})" if alias == "user_id" else sql
        return f"{typed} as {identifier(alias)}"

    return "\nunion all\n".join(
        f"select {', '.join(column(*pair) for pair in columns.items())} from {origin}"
        for columns, origin in selects
    )


def _nulls(plan: Plan) -> dict[str, str]:
    return {column.alias: f"cast(null as {SQL_TYPES[column.kind]})" for column in plan.columns}


def _in_place(plan: Plan, files: Sequence[ReadFile]) -> Iterator[Select]:
    alike: dict[str, list[ReadFile]] = {}
    for file in files:
        alike.setdefault(file.facts.layout, []).append(file)
    for group in alike.values():
        stored, origin = group[0].facts.in_place or {}, scan(file.path for file in group)
        if any(file.facts.incomplete for file in group):
            origin += f" where {stored['user_id']} is not null"
        yield _nulls(plan) | stored, origin


def _converted(plan: Plan, block: int, files: Sequence[ReadFile], id_type: str) -> Iterator[Select]:
    pieces: dict[Piece, list[ReadFile]] = {}
    for file in files:
        pieces.setdefault(file.piece, []).append(file)
    ranks = {file.key: rank for rank, file in enumerate(files)}
    alike: dict[tuple[tuple[str, str], ...], list[Path]] = {}
    for piece, members in pieces.items():
        columns = staged_columns(plan, members)
        if plan.source == "summaries":
            names = " ".join(f"when {f.index} then {literal(f.part.name)}" for f in members)
            rank = " ".join(f"when {f.index} then {ranks[f.key]}" for f in members)
            columns |= {"block": str(block), "file": f"case {FILE} {names} end"}
            columns["line"] = f"case when {LINE} > 0 then {LINE} end"
            columns["place"] = f"[{block}, case {FILE} {rank} end, abs({LINE}), file_row_number]"
        else:
            columns["user_id"] = f"coalesce({INTEGER_ID}::{id_type}, user_id::{id_type})"
        alike.setdefault(tuple(columns.items()), []).append(piece.rows)
    for pairs, paths in alike.items():
        yield dict(pairs), scan(paths, ", file_row_number = true" * (plan.source == "summaries"))


def _with_made_up_ids(plan: Plan, rows: str) -> Select:
    """Rows are numbered in the order of their values, so those that tie are interchangeable."""
    columns = {column.alias: identifier(column.alias) for column in plan.columns}
    order = ", ".join(column for alias, column in columns.items() if alias != "user_id")
    number = f"row_number() over (partition by experiment order by {order})"
    return columns | {"user_id": f"concat(experiment, ' #', {number})"}, f"({rows})"
