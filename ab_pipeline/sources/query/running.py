"""Runs a block's `query`: on each batch if it is row-wise, and otherwise on all rows at once."""

import re
from collections.abc import Iterator
from dataclasses import replace

import duckdb
import pyarrow as pa
from sqlglot import exp

from ab_pipeline.errors import UserError
from ab_pipeline.sources.columns import named_like
from ab_pipeline.sources.converting import Batch, Files
from ab_pipeline.sources.formats import flattened
from ab_pipeline.sources.formats.parquet import plain_table
from ab_pipeline.sources.formats.tables import BOOKKEEPING, FAULT, FILE, LINE, numbered, of_file
from ab_pipeline.sources.plan import Plan
from ab_pipeline.sources.query.inputs import ADDED, InputTable, Layout
from ab_pipeline.sources.query.syntax import SOURCE
from ab_pipeline.sources.staging import REASON, Stager
from ab_pipeline.warehouse.quoting import identifier, literal
from ab_pipeline.wording import listed

_REJECTED = f"select {LINE}, {REASON} as {FAULT}, {FILE} from typed where {REASON} is not null"


class QueryRunner:
    def __init__(self, stager: Stager, plan: Plan) -> None:
        assert plan.query
        self._stager, self._plan, self.query = stager, plan, plan.query
        self._connection = stager.connection

    def join(self, name: str, files: Files) -> None:
        """Makes other files a table, under the name that the query gives them."""
        request = replace(self._plan.request, every_column=True, sheet=None, needed=frozenset())
        table = InputTable(self._stager, self._plan, name, files)
        table.add(files.batches(self._stager, request, None))
        select = table.select(self.query.tree.copy())
        for _, fault, file in self._stager.fetch(f"{_REJECTED} limit 1"):
            raise UserError(f"{files.parts[file].name}: {fault}. Mend that row.")
        self._connection.execute(f"create or replace table {identifier(name)} as {select}")

    def run(self, batches: Iterator[Batch], files: Files) -> Iterator[Batch]:
        """The query's rows, and the bookkeeping of those that could not be given to it."""
        for unit in ([batch] for batch in batches) if self.query.is_row_wise else [batches]:
            table = InputTable(self._stager, self._plan, SOURCE, files)
            table.add(batch for batch in unit if len(batch[0]))
            if not table.layouts:
                continue
            tree = self.query.tree.copy()
            view = f"create or replace view {SOURCE} as {table.select(tree)}"
            self._connection.execute(view)
            yield self._connection.sql(_REJECTED).to_arrow_table(), "json"
            if self.query.is_row_wise:
                tree = tree.select(*(exp.column(name, quoted=True) for name in BOOKKEEPING))
            else:
                given = f"select {FILE}, count(*) from typed where {REASON} is null group by all"
                for file, count in self._stager.fetch(given):
                    files.facts[file].given = count
            layouts = table.layouts.values()
            tabular = [each for each in layouts if files.facts[min(each.files)].style != "json"]
            yield from ((rows, "parquet" if tabular else "json") for rows in self._rows(tree))
            for layout in tabular:
                self._require_rows(tree, view, layout, files.parts[min(layout.files)].name)

    def _rows(self, tree: exp.Query) -> Iterator[pa.Table]:
        request, done = replace(replace(self._plan, query=None).request, every_column=True), 0
        for batch in self._results(tree):
            # In `select *, amount / 100 as amount`, the new column is the one that is meant.
            named = zip(batch.schema.names, batch.columns, strict=True)
            last = {n.lower(): (n, cells) for n, cells in named if not n.startswith(ADDED)}
            table = plain_table(pa.table(dict(last.values())))
            if not self.query.is_row_wise:
                table, done = of_file(numbered(table, done), 0), done + len(table)
            yield from (flat for flat, _ in flattened(self._connection, table, "parquet", request))

    def _results(self, tree: exp.Query) -> Iterator[pa.RecordBatch]:
        with self._connection.cursor() as cursor:
            try:
                cursor.execute(f"set session timezone = {literal(self._plan.timezone)}")
                yield from cursor.sql(tree.sql("duckdb")).to_arrow_reader(500_000)
            except duckdb.OutOfMemoryException:
                raise
            except (duckdb.Error, pa.ArrowException, OSError) as error:
                cause = re.split(r"\n\s*(?:LINE|Candidate)", str(error))[0].replace(ADDED, "")
                raise UserError(
                    f"{' '.join(cause.split())} Columns of text files are text until they "
                    "are compared, computed with or cast, as in amount::double.",
                    key=self.query.place,
                ) from None

    def _require_rows(self, tree: exp.Query, view: str, layout: Layout, file: str) -> None:
        """A filter on a column that older files lack would silently drop all their rows."""
        if lacking := {name for name in self.query.columns if not named_like(name, layout.cells)}:
            self._connection.execute(f"{view} and {FILE} in {sorted(layout.files)}")
            has_rows = self._stager.fetch(f"select 1 from {SOURCE} limit 1")
            if has_rows and not any(map(len, self._results(tree))):
                raise UserError(
                    f"the file has no column {listed(sorted(lacking))}, so no row passes. Mend the "
                    "name, allow for NULL with coalesce(), or leave the file out of `path`.",
                    key=f"{self.query.place}, on {file}",
                )
