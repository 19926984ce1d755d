"""Passes files through their query and the staging model, a bounded number of rows at a time."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ab_pipeline.errors import UserError
from ab_pipeline.files import written_whole
from ab_pipeline.sources.cache import Piece
from ab_pipeline.sources.columns import key, spelt_like
from ab_pipeline.sources.formats import Request, flattened, read_rows
from ab_pipeline.sources.formats.tables import (
    BOOKKEEPING,
    FAULT,
    FILE,
    LINE,
    Style,
    UnreadableFileError,
    at_line,
    data_columns,
    of_file,
)
from ab_pipeline.sources.origins import Part
from ab_pipeline.sources.plan import Plan
from ab_pipeline.sources.staging import (
    INTEGER_ID,
    OTHER,
    REASON,
    TWO_FORMATS,
    FileFacts,
    Stager,
    parsed,
    stored_type,
)

if TYPE_CHECKING:
    from ab_pipeline.sources.query.running import QueryRunner

_BYTES_AT_ONCE = 32_000_000
_T = TypeVar("_T")

Batch = tuple[pa.Table, Style]
"""Raw rows of one layout, from one file or from many small ones."""


@dataclass
class Files:
    """Files that are read together, and what is learnt about each."""

    parts: Sequence[Part]
    paths: Sequence[Path]
    facts: dict[int, FileFacts]

    def batches(self, stager: Stager, request: Request, most_rows: int | None) -> Iterator[Batch]:
        for raw, style in _read_ahead(self._raw(request, most_rows)):
            try:
                for table, nested in flattened(stager.connection, raw, style, request):
                    for file, names in nested.items() if len(table) else ():
                        known = self.facts[file]
                        known.header = list(dict.fromkeys([*known.header, *names]))
                    yield table, style
            except UnreadableFileError as error:
                name = self.parts[raw[FILE][0].as_py() if error.file is None else error.file].name
                raise UserError(f"{at_line(name, error.line)}: {error}") from None

    def _raw(self, request: Request, most_rows: int | None) -> Iterator[Batch]:
        waiting: dict[tuple[Style, Hashable], list[pa.Table]] = {}
        size = 0
        for index, (part, path) in enumerate(zip(self.parts, self.paths, strict=True)):
            facts, count = self.facts[index], 0
            for rows in read_rows(path, part.name, request):
                table, folders = of_file(rows.table, index), partition(part, request, rows.header)
                for name, value in folders.items():
                    table = table.append_column(name, pa.repeat(value, len(table)))
                if not count:
                    facts.style, facts.header = (
                        rows.style,
                        [*(part.header or rows.header), *folders],
                    )
                if len(table) or not count:
                    waiting.setdefault((rows.style, tuple(table.schema)), []).append(table)
                size, count = size + table.get_total_buffer_size(), count + len(table)
                if size > _BYTES_AT_ONCE:
                    yield from ((pa.concat_tables(t), style) for (style, _), t in waiting.items())
                    waiting, size = {}, 0
                if most_rows and count >= most_rows:
                    break
        yield from ((pa.concat_tables(tables), style) for (style, _), tables in waiting.items())


def partition(part: Part, request: Request, header: Sequence[str] = ()) -> dict[str, str]:
    """The wanted columns that its folders name. A file's own column goes before them."""
    wanted = (pair for pair in part.partition if key(pair[0]) in request.keys)
    return {name: value for name, value in wanted if not spelt_like(name, header)}


def convert(
    stager: Stager, files: Files, plan: Plan, piece: Piece, runner: "QueryRunner | None"
) -> None:
    """Writes the piece's rows, and fills in the facts of its files."""
    with ExitStack() as stack:
        writer = _Writer(stager, files, plan, piece, stack)
        batches = files.batches(stager, plan.request, plan.most_rows)
        for table, style in runner.run(batches, files) if runner else batches:
            writer.write(table, style)
    if not any(facts.found for facts in files.facts.values()) or not runner:
        # A file that gave no rows still has its columns.
        for part, facts in zip(files.parts, files.facts.values(), strict=True):
            if facts.header and not facts.found:
                made = sorted(runner.query.aliases - set(map(key, facts.header))) if runner else []
                facts.found = list(plan.match([*facts.header, *made], part.name, True))


@dataclass
class _Writer:
    stager: Stager
    files: Files
    plan: Plan
    piece: Piece
    stack: ExitStack
    _writers: dict[Path, pq.ParquetWriter] = field(default_factory=dict)

    def write(self, table: pa.Table, style: Style) -> None:
        is_sound = table[FAULT].null_count > 0
        matches = self._matches(table, style) if is_sound or not self.plan.query else {}
        if not len(table):
            return
        raw, cells = {name: table[name] for name in BOOKKEEPING}, {}
        for n, column in enumerate(c for c in self.plan.columns if c.alias in matches):
            first, *others = (table[name] for name in matches[column.alias])
            alike = [other for other in others if other.type == first.type]
            raw[f"raw_{n}"] = own = parsed(
                pc.coalesce(first, *alike) if alike else first, column.kind
            )
            cells[column.alias] = (f"raw_{n}", stored_type(own.type))
        self.stager.send("raw_rows", _in_even_batches(pa.table(raw)))
        select = self.stager.staged("raw_rows", cells, self.plan)
        staged = self.stager.connection.sql(select).to_arrow_table(125_000)
        self.stager.send("staged", staged)
        self.stager.count("staged", self.plan, self.files.facts)

        rows = _cached_columns(staged, self.plan)
        if staged[REASON].null_count < len(staged):
            is_kept = staged[REASON].is_null()
            rows, rejected = rows.filter(is_kept), staged.select([FILE, LINE, REASON])
            self._append(self.piece.rejected, rejected.filter(pc.invert(is_kept)))
        self._append(self.piece.rows, rows)

    def _matches(self, table: pa.Table, style: Style) -> Mapping[str, list[str]]:
        """The table's columns for each output column, which the facts of its files note."""
        indexes, header = table[FILE].unique().to_pylist(), data_columns(table)
        if not indexes:
            return {}
        name, is_sparse = self.files.parts[indexes[0]].name, style == "json"
        matches = self.plan.match(header, name, is_sparse)
        if not is_sparse:
            seen = header if self.plan.query else self.files.facts[indexes[0]].header
            self.plan.require_columns(name, matches, seen)
        for index in indexes:
            facts = self.files.facts[index]
            late = {"user_id", "timestamp"} & matches.keys() - set(facts.found)
            if late and facts.rows and self.plan.source == "assignments":
                raise UserError(
                    f"{self.files.parts[index].name}: its first {facts.rows:,} records have no "
                    f"{min(late)}, and later ones do. Put the two kinds in files of their own."
                )
            facts.found = list(dict.fromkeys([*facts.found, *matches]))
            facts.made_by_query = header if self.plan.query else []
        return matches

    def _append(self, path: Path, table: pa.Table) -> None:
        if path not in self._writers:
            repeated = [c.alias for c in self.plan.columns if c.kind in ("name", "text", "flag")]
            writer = pq.ParquetWriter(
                self.stack.enter_context(written_whole(path)),
                table.schema,
                compression="none",  # Compressing would double the time of writing.
                use_dictionary=[FILE, REASON, *repeated],
                write_statistics=["timestamp"],
            )
            self._writers[path] = self.stack.enter_context(writer)
        self._writers[path].write_table(table, row_group_size=250_000)


def _cached_columns(staged: pa.Table, plan: Plan) -> pa.Table:
    others = (c.alias + OTHER for c in plan.columns if c.kind in TWO_FORMATS)
    columns = {name: staged[name] for name in (FILE, *(c.alias for c in plan.columns), *others)}
    if plan.source == "summaries":
        columns[LINE] = staged[LINE]
    elif (ids := staged["user_id"]).type == pa.int64():
        columns |= {"user_id": pa.nulls(len(ids), pa.string()), INTEGER_ID: ids}
    else:
        columns[INTEGER_ID] = pa.nulls(len(ids), pa.int64())
    return pa.table(columns)


def _in_even_batches(table: pa.Table) -> pa.Table:
    """DuckDB gives each batch to one thread, and is slow on thousands of small ones."""
    table = table.combine_chunks() if table[FILE].num_chunks > 100 else table
    return pa.Table.from_batches(table.to_batches(50_000))


def _read_ahead(items: Iterator[_T]) -> Iterator[_T]:
    """One thread splits the next rows while the others type and write the last."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = reader.submit(next, items, None)
            yield item
