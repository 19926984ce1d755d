"""The columns that a query sees, so that it means the same on text as on typed files."""

from dataclasses import dataclass, field

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from ab_pipeline.config.sources import Source
from ab_pipeline.errors import UserError
from ab_pipeline.sources.columns import is_id, key, nested_like, spelt_like
from ab_pipeline.sources.formats.rows import BOOKKEEPING, FAULT, Style
from ab_pipeline.sources.judging import Judged, unreadable_reasons
from ab_pipeline.sources.query.parsing import json_path
from ab_pipeline.sources.query.usage import Usage, is_cast_to_integer, is_equality, usage
from ab_pipeline.sources.settling import CONVENTIONS
from ab_pipeline.sources.values import read_values
from ab_pipeline.sources.values.arrays import Hint, Values, cast_or_none
from ab_pipeline.sources.values.words import as_text, read_ids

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


def with_spellings_merged(columns: dict[str, pa.Array]) -> dict[str, pa.Array]:
    """Records may say `userId` in one line and `user_id` in the next."""
    alike: dict[str, list[pa.Array]] = {}
    data = {name: cells for name, cells in columns.items() if name not in BOOKKEEPING}
    for name, cells in data.items():
        alike.setdefault(key(name), []).append(cells)
    return columns | {name: pc.coalesce(cells, *alike[key(name)]) for name, cells in data.items()}


@dataclass
class Inputs:
    connection: duckdb.DuckDBPyConnection
    columns: dict[str, pa.Array]
    style: Style
    block: Source
    timezone: str
    place: str
    lacking: set[str] = field(default_factory=set)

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
            self.lacking.add(name)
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
        if is_cast_to_integer(mention) and (is_id(name) or _casts_to(cells, pa.int64())):
            return name  # A double cannot hold every long number.
        if kind == "ordered":
            if cells.null_count == len(cells):
                return name
            if not _casts_to(cells, pa.timestamp("us"), pa.timestamp("us", "UTC")):
                self._require_words(name)
                return name
            kind = "timestamp"
            _compare_with_times(mention)
        is_lenient = isinstance(mention.parent, exp.TryCast)
        typed = f"{ADDED}{'try ' if is_lenient else ''}{kind} {name}"
        if typed not in self.columns:
            read = read_values(self.connection, cells, kind, self.timezone)
            if not is_lenient:
                self._reject_unreadable(name, kind, read)
            self.columns[typed] = self._settled(name, kind, read)
        return typed

    def _require_words(self, name: str) -> None:
        """Text puts 10 before 9, and 02/01 before 31/12 of the year before."""
        if is_id(name):
            return
        cells = self.columns[name].unique()
        kinds: tuple[Usage, ...] = ("number", "timestamp")
        has_values = pc.any(pc.match_substring_regex(cells, r"^\W*\d")).as_py() or any(
            read_values(self.connection, cells, kind, "UTC").values.null_count < len(cells)
            for kind in kinds
        )
        if has_values:
            raise UserError(
                f"'{name}' is text, and would be put in alphabetical order. Write "
                f"{name}::double, {name}::timestamp or {name}::varchar to say which you mean.",
                key=self.place,
            )

    def _reject_unreadable(self, name: str, kind: Usage, read: Values) -> None:
        if read.unreadable is not None and read.unreadable.any():
            judged = Judged({}, self.columns[FAULT])
            shown = self.columns[name].filter(read.unreadable)
            judged.reject(read.unreadable, unreadable_reasons(self.connection, shown, name, kind))
            self.columns[FAULT] = judged.reasons

    def _settled(self, name: str, kind: Usage, read: Values) -> pa.Array:
        if kind == "flag":
            return read.values.cast(pa.bool_())
        convention, values = CONVENTIONS[kind], read.values
        setting = getattr(self.block, convention.key)
        if setting == convention.other and read.other is not None:
            values = pc.coalesce(read.other, values)
        if not setting and read.hints is not None:
            doubtful = read.hints == Hint.EITHER
            if self.style == "semicolons" or (read.hints == Hint.PROVES_OTHER).any():
                doubtful |= read.hints == Hint.LIKELY_USUAL
            if doubtful.any():
                example = read.text[doubtful.argmax()].as_py()
                raise UserError(f"{convention.doubt(name, example)}", key=self.place)
        return values.cast(pa.timestamp("us", "UTC")) if kind == "timestamp" else values


def _casts_to(cells: pa.Array, *kinds: pa.DataType) -> bool:
    return any(cast_or_none(cells, kind) is not None for kind in kinds)


def _compare_with_times(mention: exp.Expr) -> None:
    """The column on the other side may be text from a file that the query names."""
    if isinstance(mention.parent, exp.Predicate):
        for other in list(mention.parent.iter_expressions()):
            if other is not mention and isinstance(other, exp.Column):
                cast = other.replace(exp.Cast(to=exp.DataType.build("timestamptz")))
                cast.set("this", other)
