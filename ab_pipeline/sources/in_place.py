"""Parquet whose cells are all plain is read where it lies. This finds such files."""

import glob
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from ab_pipeline.sources.columns import EMPTY_WORDS, REQUIRED_COLUMNS
from ab_pipeline.sources.converting import partition
from ab_pipeline.sources.formats import naming_the_file, parquet
from ab_pipeline.sources.formats.nested import HOLDS_JSON, is_container
from ab_pipeline.sources.formats.tables import FILE
from ab_pipeline.sources.origins import Part
from ab_pipeline.sources.plan import Column, Plan
from ab_pipeline.sources.staging import (
    NO_ID,
    OTHER,
    REASON,
    TWO_FORMATS,
    FileFacts,
    macro,
    render,
    stored_type,
)
from ab_pipeline.warehouse.quoting import identifier, literal


@dataclass(frozen=True)
class _Layout:
    columns: tuple[tuple[str, str], ...]
    """The SQL of each output column."""
    doubts: tuple[tuple[str, str], ...]
    """For each column, what is selected, and the test of a cell that needs the staging model."""
    stored_types: str


def scan(paths: Iterable[Path], options: str = "") -> str:
    """The names are not patterns, and a folder named v=x is not a column."""
    names = ", ".join(literal(glob.escape(str(path))) for path in paths)
    return f"read_parquet([{names}], hive_partitioning = false{options})"


def in_place(
    connection: duckdb.DuckDBPyConnection, parts: Sequence[Part], paths: Sequence[Path], plan: Plan
) -> dict[Part, FileFacts]:
    """The facts of the files that need no conversion."""
    if plan.query or plan.most_rows or plan.source == "summaries":
        return {}
    alike: dict[_Layout, list[tuple[Part, Path, FileFacts]]] = {}
    for part, path in zip(parts, paths, strict=True):
        with naming_the_file(part.name):
            if found := _layout(part, path, plan):
                alike.setdefault(found[0], []).append((part, path, found[1]))
    plain = {}
    for layout, files in alike.items():
        # The conversion says what is wrong with a file that DuckDB cannot read.
        with suppress(duckdb.InvalidInputException, duckdb.IOException):
            rows = scan(path for _, path, _ in files)
            for index, counts in list(_plain_files(connection, rows, layout)):
                plain[files[index][0]] = replace(files[index][2], **counts)
            if plan.source == "events":
                known = {at: plain[part] for at, (part, _, _) in enumerate(files) if part in plain}
                _note_faults(connection, rows, layout, plan, known)
    return plain


def _layout(part: Part, path: Path, plan: Plan) -> tuple[_Layout, FileFacts] | None:
    with path.open("rb") as start:
        if start.read(4) != parquet.MAGIC:
            return None
    with parquet.open_parquet(path) as opened:
        leaves, schema = parquet.columns_of(opened), opened.schema_arrow
    folders = partition(part, plan.request, list(leaves))
    header = [*leaves, *folders]
    names = {alias: found[0] for alias, found in plan.match(header, part.name, False).items()}
    stored = {name: ".".join(map(identifier, steps)) for name, (steps, _) in leaves.items()}
    roots = sorted({leaves[name][0][0] for name in names.values() if name in leaves})
    types = str([schema.field(root).type for root in roots])

    columns, doubts = {}, []
    for column in plan.columns:
        name = names.get(column.alias, "")
        if name in leaves:
            cell, kind = stored[name], leaves[name][1]
            if (
                column.kind == "timestamp"
                and "timestamp[ns, " in types
                and getattr(kind, "tz", None)
            ):
                cell = f"cast({cell} as timestamp_ns)"  # DuckDB has no epoch_us with a zone.
        elif (constant := folders.get(name, column.constant)) is not None:
            cell, kind = literal(constant), pa.string()
        else:
            continue
        if not (plain := _plain(column, cell, kind, plan.timezone)):
            return None
        columns[column.alias] = plain[0]
        if column.kind == "name" and (once := _plain(column, "name", kind, plan.timezone)):
            # Names repeat, so each is tested once.
            doubts.append((f"distinct file_index, {cell} as name", once[1]))
        else:
            doubts.append(("file_index, *", plain[1]))
    for name, (_, kind) in leaves.items() if plan.request.looks_inside(header) else ():
        if is_container(kind):
            return None
        if kind == pa.string() and name not in names.values():
            doubts.append(
                ("file_index, *", f"regexp_matches({stored[name]}, {literal(HOLDS_JSON)})")
            )

    has_columns = names.get("user_id") in leaves and set(REQUIRED_COLUMNS[plan.source]) <= set(
        columns
    )
    if (
        not has_columns
        or len(set(map(str.lower, leaves))) < len(leaves)
        or "file_index" in leaves
        or "decimal256" in types
    ):
        return None
    facts = FileFacts("parquet", [*(part.header or leaves), *folders], found=list(names))
    facts.in_place, facts.stored_types = columns, types
    facts.has_integer_ids = columns["user_id"] == stored[names["user_id"]]
    return _Layout(tuple(columns.items()), tuple(doubts), types), facts


def _plain(column: Column, cell: str, kind: pa.DataType, zone: str) -> tuple[str, str] | None:
    """The SQL of a column whose cells are plain, and the test of one that is not."""
    stored = stored_type(kind)
    is_plain, value = (
        macro(name, cell, column.kind, stored) for name in ("is_plain", "plain_value")
    )
    is_odd = f"{cell} is not null and not ({is_plain})"
    if stored == "text" and column.kind in ("name", "text"):
        is_untidy = f"{macro('as_text', cell, stored)} is distinct from {cell}"
        is_odd += f" and ({is_untidy} or regexp_matches({cell}, '�|e0$'))"
    if column.alias == "variant":
        is_odd = f"({is_odd}) or {macro('is_one_of', value, EMPTY_WORDS)}"
    if column.kind in ("name", "timestamp"):
        is_odd = f"({is_odd}) or {cell} is null"
    if stored in ("float", "double"):
        is_odd, value = f"{is_odd} and not isnan({cell})", f"if(isnan({cell}), null, {value})"
    if column.kind == "timestamp":
        value = f"cast({cell} as timestamp)" if stored == "clock" else f"make_timestamp({value})"
    if column.alias == "user_id" and stored == "integer" and kind != pa.uint64():
        value = cell
    # Parsing text, or applying a zone, costs too much a row to do at every scan.
    is_slow = (stored == "text" and column.kind in TWO_FORMATS) or (
        stored == "clock" and zone != "UTC"
    )
    return None if is_plain == "false" or is_slow else (value, is_odd)


def _plain_files(
    connection: duckdb.DuckDBPyConnection, rows: str, layout: _Layout
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each test is a select of its own, so that Parquet's statistics can spare it the scan."""
    odd = set()
    for selected, test in layout.doubts:
        # The offset keeps DuckDB from running the test before `distinct`.
        cells = f"(select {selected} from {rows}{' offset 0' * selected.startswith('distinct')})"
        odd |= set(
            connection.execute(f"select distinct file_index from {cells} where {test}").fetchall()
        )
    columns = dict(layout.columns)
    user, time = columns["user_id"], columns.get("timestamp", "null::timestamp")
    sizes = f"select file_index, count(*) from {rows} where {user} is null group by all"
    anonymous = dict(connection.execute(sizes).fetchall())
    spans = f"""select file_index, count(*), epoch_us(min({time})), epoch_us(max({time}))
        from {rows} where {user} is not null group by all"""
    for index, count, *span in connection.execute(spans).fetchall():
        if (index,) not in odd:
            span = [] if None in span else 2 * span
            yield index, {"rows": count, "incomplete": anonymous.get(index, 0), "span": span}


def _note_faults(
    connection: duckdb.DuckDBPyConnection,
    rows: str,
    layout: _Layout,
    plan: Plan,
    facts: dict[int, FileFacts],
) -> None:
    columns = dict(layout.columns)
    lacks_a_column = bool(plan.lacking(columns))
    if lacks_a_column or any(known.incomplete for known in facts.values()):
        staged = f"""(select file_index as {FILE}, {columns["event"]} as event,
            null::varchar as user_id, {columns["timestamp"]} as timestamp,
            null as timestamp{OTHER},
            case when {columns["user_id"]} is null then {literal(NO_ID)} end as {REASON}
            from {rows})"""
        select = render("file_faults", relation=staged, lacks_a_column=lacks_a_column)
        for index, *fault in connection.execute(select).fetchall():
            if index in facts:
                facts[index].faults.append(tuple(fault))
