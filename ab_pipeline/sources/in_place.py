"""Parquet whose cells are all plain is read where it lies. This finds such files."""

import glob
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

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
    Stager,
    macro,
    stored_type,
)
from ab_pipeline.warehouse.quoting import identifier, literal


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
    alike: dict[tuple[str, tuple[str, ...]], list[tuple[Part, Path, FileFacts]]] = {}
    for part, path in zip(parts, paths, strict=True):
        with naming_the_file(part.name):
            if found := _described(part, path, plan):
                facts, doubts = found
                alike.setdefault((facts.layout, doubts), []).append((part, path, facts))
    plain: dict[Part, FileFacts] = {}
    for (_, doubts), files in alike.items():
        # The conversion says what is wrong with a file that DuckDB cannot read.
        with suppress(duckdb.InvalidInputException, duckdb.IOException):
            plain |= _counted(Stager(connection), files, doubts, plan)
    return plain


def _described(part: Part, path: Path, plan: Plan) -> tuple[FileFacts, tuple[str, ...]] | None:
    """Its facts, and the tests of a row that needs the staging model. They may read `files`."""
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
        doubts += plain[1]
    for name, (_, kind) in leaves.items() if plan.request.looks_inside(header) else ():
        if is_container(kind):
            return None
        if kind == pa.string() and name not in names.values():
            doubts.append(f"regexp_matches({stored[name]}, {literal(HOLDS_JSON)})")

    if (
        names.get("user_id") not in leaves
        or not columns.keys() >= set(REQUIRED_COLUMNS[plan.source])
        or len(set(map(str.lower, leaves))) < len(leaves)
        or "file_index" in leaves
        or "decimal256" in types
    ):
        return None
    facts = FileFacts("parquet", [*(part.header or leaves), *folders], found=list(names))
    facts.in_place, facts.layout = columns, f"{columns}{types}"
    facts.has_integer_ids = columns["user_id"] == stored[names["user_id"]]
    return facts, tuple(doubts)


def _plain(column: Column, cell: str, kind: pa.DataType, zone: str) -> tuple[str, list[str]] | None:
    """The SQL of a column whose cells are plain, and the tests of a row where one is not."""
    stored = stored_type(kind)
    # Parsing text, or applying a zone, costs too much a row to do at every scan.
    if (
        macro("is_plain", cell, column.kind, stored) == "false"
        or (stored == "text" and column.kind in TWO_FORMATS)
        or (stored == "clock" and zone != "UTC")
    ):
        return None
    value, doubts = macro("plain_value", cell, column.kind, stored), [_is_odd(column, cell, stored)]
    if column.kind == "name":
        # Names repeat, so each is tested once. The offset keeps the test after `distinct`.
        names = f"(select distinct {cell} as name from files offset 0)"
        doubts = [f"{cell} in (select name from {names} where {_is_odd(column, 'name', stored)})"]
    if column.kind in ("name", "timestamp"):
        doubts.append(f"{cell} is null")
    if stored in ("float", "double"):
        value = f"if(isnan({cell}), null, {value})"
    if column.kind == "timestamp":
        value = f"cast({cell} as timestamp)" if stored == "clock" else f"make_timestamp({value})"
    if column.alias == "user_id" and stored == "integer" and kind != pa.uint64():
        value = cell
    return value, doubts


def _is_odd(column: Column, cell: str, stored: str) -> str:
    test = macro("is_odd", cell, column.kind, stored)
    if stored == "text" and column.kind in ("name", "text"):
        is_untidy = f"{macro('as_text', cell, stored)} is distinct from {cell}"
        test += f" and ({is_untidy} or regexp_matches({cell}, '�|e0$'))"
    if stored in ("float", "double"):
        test += f" and not isnan({cell})"
    if column.alias == "variant":
        test = f"({test}) or {macro('is_one_of', f'cast({cell} as varchar)', EMPTY_WORDS)}"
    return test


def _counted(
    stager: Stager, alike: Sequence[tuple[Part, Path, FileFacts]], doubts: Iterable[str], plan: Plan
) -> dict[Part, FileFacts]:
    """The facts of the files whose rows are all plain.

    Each test and each file's span is a select of its own, so that Parquet's statistics can spare
    it the scan.
    """
    parts, paths, facts = zip(*alike, strict=True)
    files = f"with files as not materialized (select file_index, * from {scan(paths)})"
    tests = (f"{files} select distinct file_index from files where {t}" for t in doubts)
    odd = {index for test in tests for (index,) in stager.fetch(test)}
    plain = {index: known for index, known in enumerate(facts) if index not in odd}
    columns = facts[0].in_place
    user, time = columns["user_id"], columns.get("timestamp", "null::timestamp")
    without_ids = (
        f"{files} select file_index, count(*) from files where {user} is null group by all"
    )
    anonymous = dict(stager.fetch(without_ids))
    for index, known in plain.items():
        known.incomplete = anonymous.get(index, 0)
        rows = scan([paths[index]]) + f" where {user} is not null" * bool(known.incomplete)
        extent = f"select count(*), epoch_us(min({time})), epoch_us(max({time})) from {rows}"
        known.rows, *span = stager.fetch(extent)[0]
        known.span = [] if None in span else 2 * span
    lacks_a_column = bool(plan.lacking(columns))
    if plan.source == "events" and (lacks_a_column or anonymous):
        staged = f"""(select file_index as {FILE}, {columns["event"]} as event,
            null as user_id, {time} as timestamp, null as timestamp{OTHER},
            case when {user} is null then {literal(NO_ID)} end as {REASON}
            from {scan(paths)})"""
        stager.note_faults(staged, lacks_a_column, dict(enumerate(facts)))
    return {parts[index]: known for index, known in plain.items() if known.rows}
