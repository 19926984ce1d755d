"""The columns that a query sees, so that it means the same on text as on typed files."""

from dataclasses import dataclass, field

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from ab_pipeline.config.sources import Source
from ab_pipeline.errors import UserError
from ab_pipeline.warehouse.reading.columns import is_id, nested_like, spelt_like
from ab_pipeline.warehouse.reading.formats.rows import FAULT, Style
from ab_pipeline.warehouse.reading.judging import Judged, unreadable_reasons
from ab_pipeline.warehouse.reading.query.parsing import json_path
from ab_pipeline.warehouse.reading.query.usage import Usage, is_equality, usage
from ab_pipeline.warehouse.reading.settling import CONVENTIONS
from ab_pipeline.warehouse.reading.values import read_values
from ab_pipeline.warehouse.reading.values.arrays import Hint, cast_or_none
from ab_pipeline.warehouse.reading.values.words import as_text, read_ids

ADDED = "__added "


def with_plain_ids(connection: duckdb.DuckDBPyConnection, table: pa.Table) -> dict[str, pa.Array]:
    """The columns by name. Ids are text, so that 10522.0 in one file is 10522 in another."""
    columns = {name: table[name].combine_chunks() for name in table.column_names}
    for name in filter(is_id, table.column_names):
        text = as_text(connection, columns[name])
        read = read_ids(text)
        lost = read.unreadable
        columns[name] = read.values if lost is None else pc.if_else(lost, text, read.values)
    return columns


@dataclass
class Inputs:
    connection: duckdb.DuckDBPyConnection
    columns: dict[str, pa.Array]
    style: Style
    block: Source
    timezone: str
    place: str
    lacking: list[str] = field(default_factory=list)

    def bind(self, mention: exp.Expr, name: str, is_certain: bool) -> None:
        """Points a mention at the right column, in the type that its use calls for."""
        if not spelt_like(name, self.columns):
            mention, keys = json_path(mention)
            name = ".".join([name, *keys])
        own = [column for column in self.columns if not column.startswith("__")]
        found = spelt_like(name, own) or nested_like(name, own)
        if not found and not is_certain:
            return
        if not found:
            self.lacking.append(name)
            found = [ADDED + name]
            self.columns[found[0]] = pa.nulls(len(self.columns[FAULT]), pa.string())
        column = self._typed(found[0], mention)
        source = mention.parent_select.args["from_"].this.alias_or_name  # type: ignore[union-attr]
        bound: exp.Expr = exp.column(column, source, quoted=True)
        is_output = isinstance(mention.parent, exp.Select) and mention.arg_key == "expressions"
        mention.replace(exp.alias_(bound, name, quoted=True) if is_output else bound)

    def _typed(self, name: str, mention: exp.Expr) -> str:
        cells, kind = self.columns[name], usage(mention)
        is_epoch = kind == "timestamp" and pa.types.is_integer(cells.type)
        if not kind or (cells.type != pa.string() and not is_epoch):
            return name
        if is_id(name) and is_equality(mention) and mention.parent:
            for number in mention.parent.find_all(exp.Literal):
                number.set("is_string", True)
            return name
        if kind == "ordered":
            return self._ordered(name)
        typed = f"{ADDED}{kind} {name}"
        if typed not in self.columns:
            self.columns[typed] = self._read(name, kind)
        return typed

    def _ordered(self, name: str) -> str:
        """Text puts 10 before 9, and 02/01 before 31/12 of the year before."""
        cells = self.columns[name]
        is_iso = any(cast_or_none(cells, pa.timestamp("us", z)) is not None for z in (None, "UTC"))
        if is_iso or is_id(name) or not pc.any(pc.match_substring_regex(cells, r"^\W*\d")).as_py():
            return name
        raise UserError(
            f"{self.place}: '{name}' is text, and would be put in alphabetical order. Write "
            f"{name}::double, {name}::timestamp or {name}::varchar to say which order is meant."
        )

    def _read(self, name: str, kind: Usage) -> pa.Array:
        cells = self.columns[name]
        read = read_values(self.connection, cells, kind, self.timezone)
        if read.unreadable is not None and read.unreadable.any():
            judged = Judged({}, self.columns[FAULT])
            shown = cells.filter(read.unreadable)
            judged.reject(read.unreadable, unreadable_reasons(self.connection, shown, name, kind))
            self.columns[FAULT] = judged.reasons
        convention, values = CONVENTIONS[kind], read.values
        setting = getattr(self.block, convention.key)
        if setting == convention.other and read.other is not None:
            values = pc.coalesce(read.other, values)
        if not setting and read.hints is not None:
            doubtful = read.hints == Hint.EITHER
            if self.style == "semicolons" or (read.hints == Hint.PROVES_OTHER).any():
                doubtful |= read.hints == Hint.LIKELY_USUAL
            if doubtful.any():
                example = cells[doubtful.argmax()].as_py()
                raise UserError(f"{self.place}: {convention.doubt(name, example)}")
        return values.cast(pa.timestamp("us", "UTC")) if kind == "timestamp" else values
