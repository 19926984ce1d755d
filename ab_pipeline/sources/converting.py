"""Converts files to one typed Parquet piece, a bounded number of rows at a time."""

from collections.abc import Hashable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from ab_pipeline.errors import UserError
from ab_pipeline.sources.columns import REQUIRED_COLUMNS
from ab_pipeline.sources.facts import DataFile, Facts, Piece
from ab_pipeline.sources.formats import read_rows
from ab_pipeline.sources.formats.rows import BOOKKEEPING, Style, data_columns, of_file
from ab_pipeline.sources.judging import judge
from ab_pipeline.sources.plan import Plan
from ab_pipeline.sources.stops import check_required_columns
from ab_pipeline.sources.tidying import tidied
from ab_pipeline.sources.writing import PieceWriter

_BYTES_AT_ONCE = 8_000_000


@dataclass
class _Group:
    """Rows of one layout. Each step runs once for all the small files that are in it."""

    style: Style
    files: list[int] = field(default_factory=list)
    tables: list[pa.Table] = field(default_factory=list)


def convert(
    connection: duckdb.DuckDBPyConnection, files: Sequence[DataFile], plan: Plan, stem: Path
) -> Piece:
    piece = Piece(stem, {file.key: Facts() for file in files})
    facts = list(piece.files.values())
    # One thread splits the next rows while the other types and writes the last.
    with ExitStack() as stack, ThreadPoolExecutor(1) as worker:
        typist = _Typist(connection, files, facts, plan, PieceWriter(piece, plan, stack))
        busy: Future[None] | None = None
        for group in _groups(files, facts, plan):
            if busy:
                busy.result()
            busy = worker.submit(typist.write, group)
        if busy:
            busy.result()
    return piece


def _groups(files: Sequence[DataFile], facts: list[Facts], plan: Plan) -> Iterator[_Group]:
    needs_whole_files = plan.query is not None and not plan.query.is_row_wise
    waiting: dict[Hashable, _Group] = {}
    size = 0
    for index, file in enumerate(files):
        for table in _tables(file, index, facts[index], plan):
            style, schema = facts[index].style, table.schema
            layout = index if needs_whole_files else (style, *schema.names, *schema.types)
            group = waiting.setdefault(layout, _Group(style))
            group.files.append(index)
            group.tables.append(table)
            size += table.get_total_buffer_size()
            if size > _BYTES_AT_ONCE and not needs_whole_files:
                yield from waiting.values()
                waiting, size = {}, 0
        if needs_whole_files and waiting:
            yield waiting.pop(index)
    yield from waiting.values()


def _tables(file: DataFile, index: int, facts: Facts, plan: Plan) -> Iterator[pa.Table]:
    count = 0
    for rows in read_rows(file.path, file.name, plan.request):
        table = of_file(rows.table, index)
        folders = plan.folder_columns(rows.header)
        for name, value in folders.items():
            table = table.append_column(name, pa.repeat(value, len(table)))
        facts.style, facts.header = rows.style, [*rows.header, *folders]
        yield table
        count += len(table)
        if plan.most_rows and count >= plan.most_rows:
            return


@dataclass(frozen=True)
class _Typist:
    connection: duckdb.DuckDBPyConnection
    files: Sequence[DataFile]
    facts: list[Facts]
    plan: Plan
    writer: PieceWriter

    def write(self, group: _Group) -> None:
        table = tidied(pa.concat_tables(group.tables, promote_options="default"), group.style)
        if self.plan.query:
            first = group.files[0]
            table, faulty = self.plan.query.run(
                self.connection, table, group.style, self.files[first].name, first
            )
            self._judge_and_write(faulty)
        self._judge_and_write(self._output_columns(table, group))

    def _judge_and_write(self, table: pa.Table) -> None:
        names = [file.name for file in self.files]
        for cells in table.combine_chunks().to_batches():
            if len(cells):
                self.writer.write(cells, judge(self.connection, cells, self.plan, names))

    def _output_columns(self, table: pa.Table, group: _Group) -> pa.Table:
        header, name = data_columns(table), self.files[group.files[0]].name
        is_sparse = group.style == "json"
        matches = self.plan.match(header, name, is_sparse)
        if not is_sparse:
            seen = header if self.plan.query else self.facts[group.files[0]].header
            check_required_columns(self.plan, name, matches, seen)
        columns = {name: table[name] for name in BOOKKEEPING}
        columns |= {
            alias: pc.coalesce(*map(table.column, found)) if found[1:] else table[found[0]]
            for alias, found in matches.items()
        }
        for index in group.files:
            self._note_columns(index, table, header, matches)
        for wanted in self.plan.wanted:
            if wanted.constant is not None:
                constant = pa.repeat(wanted.constant, len(table))
                columns.setdefault(wanted.alias, constant)
            elif wanted.alias in REQUIRED_COLUMNS[self.plan.source]:
                columns.setdefault(wanted.alias, pa.nulls(len(table), pa.string()))
        return pa.table(columns)

    def _note_columns(
        self, index: int, table: pa.Table, header: tuple[str, ...], matches: dict[str, list[str]]
    ) -> None:
        facts = self.facts[index]
        late = {"user_id", "timestamp"} & matches.keys() - set(facts.found)
        if late and facts.rows and self.plan.source == "assignments":
            raise UserError(
                f"{self.files[index].name}: its first {facts.rows:,} records have no "
                f"{min(late)}, and later ones do. Put the two kinds in files of their own."
            )
        facts.found = list(dict.fromkeys([*facts.found, *matches]))
        facts.made_by_query = list(header) if self.plan.query else []
