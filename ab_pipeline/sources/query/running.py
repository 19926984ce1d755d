"""Runs a block's `query` on rows."""

import re
from dataclasses import dataclass, field
from functools import cached_property

import duckdb
import pyarrow as pa
from sqlglot import exp

from ab_pipeline.config.project import Config
from ab_pipeline.config.sources import Source, SourceName
from ab_pipeline.errors import UserError
from ab_pipeline.files import digest_of
from ab_pipeline.sources.columns import key
from ab_pipeline.sources.formats import naming_the_file
from ab_pipeline.sources.formats.parquet import flattened, numbered, plain_type
from ab_pipeline.sources.formats.rows import (
    BOOKKEEPING,
    FAULT,
    Request,
    Style,
    data_columns,
    of_file,
)
from ab_pipeline.sources.query import parsing
from ab_pipeline.sources.query.inputs import (
    ADDED,
    Inputs,
    with_plain_ids,
    with_spellings_merged,
)
from ab_pipeline.sources.tidying import read_table, tidied
from ab_pipeline.sources.values.arrays import mask
from ab_pipeline.warehouse.quoting import literal
from ab_pipeline.wording import listed


@dataclass(frozen=True)
class Query:
    """Its repr is part of the cache's address."""

    sql: str
    conventions: tuple[str | None, ...]
    lookups: tuple[tuple[str, str], ...]
    """The other files that it names, and their digests."""
    tree: exp.Query = field(repr=False, compare=False)
    block: Source = field(repr=False, compare=False)
    config: Config = field(repr=False, compare=False)
    place: str = field(repr=False, compare=False)

    @cached_property
    def is_row_wise(self) -> bool:
        return parsing.is_row_wise(self.tree)

    @cached_property
    def names(self) -> list[str]:
        """Everything that might be a column."""
        words = [word.name for word in self.tree.find_all(exp.Identifier, exp.JSONPathKey)]
        return words + [name for _, name, _ in parsing.references(self.tree)]

    @cached_property
    def columns(self) -> list[str]:
        """The columns that some file must have."""
        return [name for _, name, is_certain in parsing.references(self.tree) if is_certain]

    def run(
        self,
        connection: duckdb.DuckDBPyConnection,
        table: pa.Table,
        style: Style,
        file: str,
        index: int,
    ) -> tuple[pa.Table, pa.Table]:
        """Its rows, and the bookkeeping of those that could not be given to it."""
        place, tree = f"{self.place}, on {file}", self.tree.copy()
        columns = with_plain_ids(connection, table)
        if style == "json":
            columns = with_spellings_merged(columns)
        inputs = Inputs(connection, columns, style, self.block, self.config.timezone, place)
        for mention in list(parsing.references(tree)):
            inputs.bind(*mention)
        table = pa.table(inputs.columns)
        is_sound = mask(table[FAULT].is_null().combine_chunks())
        given = table if is_sound.all() else table.filter(is_sound)
        output = self._execute(connection, tree, given, place)
        if inputs.lacking and style != "json" and len(given) and not len(output):
            raise UserError(
                f"the file has no column {listed(sorted(inputs.lacking))}, so no row "
                "passes. Mend the name, allow for NULL with coalesce(), or leave the file out of "
                "`path`.",
                key=place,
            )
        if not self.is_row_wise:
            output = of_file(numbered(output, 0), index)
        return tidied(output, "parquet"), table.select(BOOKKEEPING).filter(~is_sound)

    def _execute(
        self, connection: duckdb.DuckDBPyConnection, tree: exp.Query, given: pa.Table, place: str
    ) -> pa.Table:
        if self.is_row_wise:
            tree = tree.select(*(exp.column(name, quoted=True) for name in BOOKKEEPING))
        else:
            given = given.select(data_columns(given))
        connection.register(parsing.SOURCE, given)
        for name, table in self._lookup_tables.items():
            connection.register(name, pa.table(with_plain_ids(connection, table)))
        try:
            connection.execute(f"set session timezone = {literal(self.config.timezone)}")
            output = connection.sql(tree.sql("duckdb")).to_arrow_table()
        except duckdb.Error as error:
            cause = re.split(r"\n\s*(?:LINE|Candidate)", str(error))[0].replace(ADDED, "")
            raise UserError(
                f"{' '.join(cause.split())} Columns of text files are text until they "
                "are compared, computed with or cast, as in amount::double.",
                key=place,
            ) from None
        return _last_of_each_name(flattened(output))

    @cached_property
    def _lookup_tables(self) -> dict[str, pa.Table]:
        spellings = {key(name): name for name in self.names}
        return {name: _lookup(self.config, name, spellings) for name, _ in self.lookups}


def _last_of_each_name(output: pa.Table) -> pa.Table:
    """In `select *, amount / 100 as amount`, the new column is the one that is meant."""
    named = zip(output.column_names, output.columns, strict=True)
    last = {name.lower(): (name, cells) for name, cells in named if not name.startswith(ADDED)}
    return pa.table({name: cells.cast(plain_type(cells.type)) for name, cells in last.values()})


def _lookup(config: Config, name: str, spellings: dict[str, str]) -> pa.Table:
    """Another file, with its columns as the query spells them."""
    table = read_table(config.folder / name, name, Request(frozenset(spellings), every_column=True))
    if table[FAULT].null_count < len(table):
        raise UserError(f"{name}: {table[FAULT].drop_null()[0]}. Mend that row.")
    names = data_columns(table)
    return table.select(names).rename_columns([spellings.get(key(n), n) for n in names])


def parse_query(config: Config, source: SourceName, block: Source) -> Query:
    assert block.query
    place = f"sources.{source}.query"
    tree = parsing.parse(block.query, place)
    lookups = {}
    for table in parsing.other_files(tree):
        with naming_the_file(f"ab.yaml: {place}, {table.name}"):
            lookups[table.name] = digest_of(config.folder / table.name)
    conventions = (block.date_order, block.decimal)
    return Query(block.query, conventions, tuple(lookups.items()), tree, block, config, place)
