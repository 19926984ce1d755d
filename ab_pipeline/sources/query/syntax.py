"""What a block's `query` refers to, and what each use of a column says that it holds."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal, cast

import duckdb
import sqlglot
from sqlglot import exp

from ab_pipeline.errors import UserError
from ab_pipeline.sources.columns import key

SOURCE = "source"

Use = Literal["number", "timestamp", "flag", "ordered", "text", "any"]
"""`ordered` where nothing says whether by size, time or alphabet; `any` where it is passed on."""

_ACROSS_ROWS = ("with_", "distinct", "group", "having", "qualify", "order", "limit", "offset")
_CHANGES_WITH_EACH_RUN = re.compile(
    r"(?i)(now|today|random|uuid\w*|gen_random_uuid|(get_)?current_\w+|localtime\w*"
    r"|transaction_timestamp)(\(.*\))?"
)
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.IntDiv, exp.Mod, exp.Pow, exp.Neg)
_ORDERING = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.Greatest, exp.Least)
EQUALITIES = (
    exp.EQ,
    exp.NEQ,
    exp.In,
    exp.Coalesce,
    exp.Nullif,
    exp.NullSafeEQ,
    exp.NullSafeNEQ,
    exp.Is,
)
_USES: dict[Use, tuple[type[exp.Expr], ...]] = {
    "flag": (exp.Where, exp.Not, exp.And, exp.Or, exp.LogicalAnd, exp.LogicalOr, exp.CountIf),
    "number": (exp.Sum, exp.Avg, exp.Abs, exp.Round, exp.Floor, exp.Ceil, exp.Ln, exp.Sqrt),
    "timestamp": (exp.Extract, exp.TimestampTrunc, exp.DateTrunc, exp.DateDiff, exp.Year,
                  exp.Month, exp.Date, exp.TimeToStr, exp.TimeToUnix),
    "ordered": (exp.Ordered, exp.Min, exp.Max, exp.Median, exp.Quantile, exp.PercentileCont,
                exp.PercentileDisc),
    "any": (exp.Select, exp.Alias, exp.Group, exp.Window, exp.Distinct, exp.Tuple, exp.AggFunc,
            exp.Order),
}  # fmt: skip


@dataclass(frozen=True)
class Mention:
    node: exp.Expr
    name: str
    """Dotted, for a nested property."""
    table: str
    """The table's alias, if the query gives it."""
    source: str
    """What its select calls `source`, if the column may be one of that."""
    is_certain: bool
    """Whether it can be nothing but a column of `source`."""


@dataclass(frozen=True)
class Query:
    """Its repr is part of the cache's address."""

    sql: str
    place: str
    date_order: str | None
    decimal: str | None

    @cached_property
    def tree(self) -> exp.Query:
        try:
            statements = [statement for statement in sqlglot.parse(self.sql, "duckdb") if statement]
        except sqlglot.errors.SqlglotError as error:
            details = getattr(error, "errors", None)
            cause = f"near '{details[0]['highlight']}'" if details else "a quote is not closed"
            raise UserError(
                f"it is not valid SQL ({cause}).", "Write one DuckDB select.", key=self.place
            ) from None
        for mistake in _mistakes(statements[0] if len(statements) == 1 else None):
            raise UserError(mistake, key=self.place)
        # Written out again, a query that starts at `from` has its joins in the usual place.
        return cast(exp.Query, sqlglot.parse_one(statements[0].sql("duckdb"), "duckdb"))

    @cached_property
    def is_row_wise(self) -> bool:
        """Such a query gives the same rows however the block is cut up, and keeps their lines."""
        query = self.tree
        if not isinstance(query, exp.Select) or not _is_source(_origins(query)[0]):
            return False
        gathers = query.find_all(exp.AggFunc, exp.Window, exp.Columns, exp.Pivot, exp.Anonymous)
        return (
            not any(query.args.get(clause) for clause in _ACROSS_ROWS)
            and not any(node.parent_select is query and _gathers(node) for node in gathers)
            and not any(
                j.side in ("RIGHT", "FULL") or j.method == "POSITIONAL"
                for j in query.args.get("joins") or ()
            )
            and sum(map(_is_source, query.find_all(exp.Table))) == 1
            # Only all of a column's cells can tell how it is put in order.
            and not any(use(mention.node) == "ordered" for mention in mentions(query))
        )

    @cached_property
    def needs_every_column(self) -> bool:
        stars = (
            star for star in self.tree.find_all(exp.Star) if not isinstance(star.parent, exp.Count)
        )
        return (not self.is_row_wise and any(stars)) or bool(self.tree.find(exp.Columns))

    @cached_property
    def joined(self) -> list[str]:
        """The files, folders and globs that it names."""
        own = {SOURCE, *(cte.alias.lower() for cte in self.tree.find_all(exp.CTE))}
        names = (table.name for table in self.tree.find_all(exp.Table))
        return list(dict.fromkeys(name for name in names if name and name.lower() not in own))

    @cached_property
    def names(self) -> list[str]:
        """Everything that might be a column."""
        words = [word.name for word in self.tree.find_all(exp.Identifier)]
        paths = (".".join([m.name, *json_path(m.node)[1]]) for m in mentions(self.tree))
        return list(dict.fromkeys([*paths, *words]))

    @cached_property
    def columns(self) -> list[str]:
        """The columns that some file must have."""
        return [mention.name for mention in mentions(self.tree) if mention.is_certain]

    @cached_property
    def aliases(self) -> set[str]:
        """The keys of the columns that it makes."""
        return {key(alias.alias) for alias in self.tree.find_all(exp.Alias)}


def _gathers(node: exp.Expr) -> bool:
    """sqlglot does not know all of DuckDB's aggregates."""
    return not isinstance(node, exp.Anonymous) or node.name.lower() in _aggregates()


@cache
def _aggregates() -> set[str]:
    listed = "select function_name from duckdb_functions() where function_type = 'aggregate'"
    with duckdb.connect() as connection:
        return {name for (name,) in connection.execute(listed).fetchall()}


def _mistakes(query: exp.Expr | None) -> Iterator[str]:
    if not isinstance(query, exp.Query) or not any(map(_is_source, query.find_all(exp.Table))):
        yield "write one select, as in `select * from source where ...`."
        return
    for table in query.find_all(exp.Table):
        if not isinstance(table.this, exp.Identifier | exp.GenerateSeries):
            yield "name another file in quotes, as in `from 'staff.csv'`, with no function."
    for call in query.find_all(exp.Func):
        if _CHANGES_WITH_EACH_RUN.fullmatch(text := call.sql("duckdb")):
            yield f"{text} changes from run to run. Write a fixed value."
    if query.find(exp.TableSample):
        yield "a sample changes from run to run. Pick users, as in `where md5(user_id) < '8'`."


def _is_source(table: exp.Expr | None) -> bool:
    return isinstance(table, exp.Table) and table.name.lower() == SOURCE


def _origins(select: exp.Select) -> list[exp.Expr]:
    clauses = (select.args.get("from_"), *(select.args.get("joins") or ()))
    return [clause.this for clause in clauses if clause] or [exp.Null()]


def mentions(query: exp.Query) -> Iterator[Mention]:
    tables = {
        t.alias_or_name.lower()
        for t in query.find_all(exp.Table, exp.Subquery, exp.Unnest, exp.Lateral)
    }
    made = {c.name.lower() for alias in query.find_all(exp.TableAlias) for c in alias.columns}
    for column in list(query.find_all(exp.Column)):
        select, parts = column.parent_select, [part.name for part in column.parts]
        table = parts.pop(0) if len(parts) > 1 and parts[0].lower() in tables else ""
        aliases = made | {item.alias.lower() for item in (select.expressions if select else ())}
        if not select or column.is_star or (len(parts) > 1 and parts[0].lower() in aliases):
            continue
        origins = _origins(select)
        source = next((t.alias_or_name for t in origins if _is_source(t)), "")
        source = source if table.lower() in ("", source.lower()) else ""
        is_alone = len(origins) == 1 and parts[0].lower() not in aliases
        yield Mention(column, ".".join(parts), table, source, bool(source and (table or is_alone)))


def json_path(column: exp.Expr) -> tuple[exp.Expr, list[str]]:
    """`properties->>'plan'` around a column, and its keys; or the column and none."""
    keys: list[str] = []
    while isinstance(outer := column.parent, exp.JSONExtract | exp.JSONExtractScalar):
        column = outer
        pointer = outer.expression.name.strip("/").split("/") if outer.expression.is_string else []
        keys += pointer or [step.name for step in outer.expression.find_all(exp.JSONPathKey)]
    return column, keys


def use(column: exp.Expr) -> Use:
    """Text files have no types, so the way a query uses a column says what it holds."""
    while isinstance(column.parent, exp.Paren):
        column = column.parent
    parent = column.parent
    if isinstance(parent, exp.Cast):
        return _of_type(parent.to) or "text"
    if isinstance(parent, exp.If) and column is parent.this:
        return "flag"
    if isinstance(parent, exp.ArgMin | exp.ArgMax) and column is parent.expression:
        return "ordered"
    if isinstance(parent, exp.If | exp.Case) and column is not parent.this:
        choice = parent.parent if isinstance(parent.parent, exp.Case) else parent
        branches = [branch.args.get("true") for branch in choice.args.get("ifs", [choice])]
        branches += [choice.args.get("false"), choice.args.get("default")]
        others = [branch for branch in branches if branch and branch is not column]
    elif isinstance(parent, (*_ARITHMETIC, *_ORDERING, *EQUALITIES)):
        others = [other.unnest() for other in parent.iter_expressions() if other is not column]
    else:
        return next((use for use, kinds in _USES.items() if isinstance(parent, kinds)), "text")
    is_ordering = isinstance(parent, _ORDERING)
    if shown := next(filter(None, (_of_operand(other, is_ordering) for other in others)), None):
        return shown
    if isinstance(parent, _ARITHMETIC):
        return "number"
    if any(other.is_string and not (is_ordering and other.name[:1].isdigit()) for other in others):
        return "text"
    return "ordered" if is_ordering else "any"


def _of_operand(operand: exp.Expr, is_ordering: bool) -> Use | None:
    if isinstance(operand, exp.Cast):
        return _of_type(operand.to)
    if operand.find(exp.Interval):
        return "timestamp"
    if isinstance(operand, exp.Boolean):
        return "flag"
    if operand.is_string and re.fullmatch(r"\d{4}-\d\d-\d\d([ T]\d\d?:.*)?", operand.name):
        return "timestamp"
    if operand.is_string:
        return "number" if is_ordering and re.fullmatch(r"-?\d+(\.\d+)?", operand.name) else None
    return "number" if operand.is_number or isinstance(operand, _ARITHMETIC) else None


def _of_type(kind: exp.DataType) -> Use | None:
    if kind.is_type("boolean"):
        return "flag"
    if kind.is_type(*exp.DataType.TEMPORAL_TYPES) and not kind.is_type("time"):
        return "timestamp"
    return "number" if kind.is_type(*exp.DataType.NUMERIC_TYPES) else None
