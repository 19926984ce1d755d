"""What a block's `query` refers to, and whether it looks at one row at a time."""

import re
from collections.abc import Iterator
from typing import cast

import sqlglot
from sqlglot import exp

from ab_pipeline.errors import UserError

SOURCE = "source"

_ACROSS_ROWS = (
    "with_",
    "distinct",
    "group",
    "having",
    "qualify",
    "order",
    "limit",
    "offset",
    "sample",
)
_CHANGES_WITH_EACH_RUN = re.compile(
    r"(?i)(now|today|random|uuid\w*|gen_random_uuid|(get_)?current_\w+|localtime\w*)(\(.*\))?"
)


def parse(sql: str, place: str) -> exp.Query:
    try:
        statements = [statement for statement in sqlglot.parse(sql, "duckdb") if statement]
    except sqlglot.errors.SqlglotError as error:
        details = getattr(error, "errors", None)
        cause = f"near '{details[0]['highlight']}'" if details else "a quote is not closed"
        raise UserError(
            f"it is not valid SQL ({cause}). Write one DuckDB select.",
            key=place,
        ) from None
    query = statements[0] if len(statements) == 1 else None
    if not isinstance(query, exp.Query) or not any(map(is_source, query.find_all(exp.Table))):
        raise UserError("write one select, as in `select * from source where ...`.", key=place)
    for table in query.find_all(exp.Table):
        if not isinstance(table.this, exp.Identifier | exp.GenerateSeries):
            raise UserError(
                "name another file in quotes, as in `from 'staff.csv'`, with no function.",
                key=place,
            )
    for call in query.find_all(exp.Func):
        if _CHANGES_WITH_EACH_RUN.fullmatch(text := call.sql("duckdb")):
            raise UserError(f"{text} changes from run to run. Write a fixed value.", key=place)
    # Written out with its `select`, a query that starts at `from` has its joins in the usual place.
    return cast(exp.Query, sqlglot.parse_one(query.sql("duckdb"), "duckdb"))


def is_source(table: exp.Expr | None) -> bool:
    return isinstance(table, exp.Table) and table.name.lower() == SOURCE


def other_files(query: exp.Query) -> list[exp.Table]:
    own = {SOURCE, *(cte.alias.lower() for cte in query.find_all(exp.CTE))}
    return [t for t in query.find_all(exp.Table) if t.name and t.name.lower() not in own]


def is_row_wise(query: exp.Query) -> bool:
    """Such a query gives the same rows however a file is cut up, and keeps their lines."""
    if not isinstance(query, exp.Select) or not _reads_source(query):
        return False
    gathers = query.find_all(exp.AggFunc, exp.Window, exp.Columns, exp.Pivot)
    return (
        not any(query.args.get(clause) for clause in _ACROSS_ROWS)
        and not any(node.parent_select is query for node in gathers)
        and not any(join.side in ("RIGHT", "FULL") for join in query.args.get("joins") or ())
        and sum(map(is_source, query.find_all(exp.Table))) == 1
    )


def _reads_source(select: exp.Select | None) -> bool:
    origin = select.args.get("from_") if select else None
    return origin is not None and is_source(origin.this)


def references(query: exp.Query) -> Iterator[tuple[exp.Expr, str, bool]]:
    """Each mention of a column of `source`, its dotted name, and whether it can be nothing else."""
    for column in list(query.find_all(exp.Column)):
        select = column.parent_select
        if not select or not _reads_source(select) or column.is_star:
            continue
        joins = select.args.get("joins") or ()
        parts = [part.name for part in column.parts]
        if len(parts) > 1 and parts[0].lower() == select.args["from_"].this.alias_or_name.lower():
            yield column, ".".join(parts[1:]), True
        elif not any(parts[0] == join.this.alias_or_name for join in joins):
            aliases = {item.alias.lower() for item in select.expressions}
            yield column, ".".join(parts), not joins and parts[0].lower() not in aliases


def json_path(column: exp.Expr) -> tuple[exp.Expr, list[str]]:
    """`properties->>'plan'` around a column, and its keys; or the column and none."""
    keys: list[str] = []
    while isinstance(outer := column.parent, exp.JSONExtract | exp.JSONExtractScalar):
        column = outer
        keys += [step.name for step in outer.expression.find_all(exp.JSONPathKey)]
    return column, keys
