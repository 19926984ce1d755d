"""The models' DuckDB SQL as Spark SQL. All that differs between the engines is in this file."""

from dataclasses import dataclass

import sqlglot
from sqlglot import exp

from ab_pipeline.warehouse.models import Statement


@dataclass(frozen=True)
class Translation:
    rows: Statement
    """Unsorted, because a table on Spark has no order and a sort costs a shuffle."""
    order: str
    """The `order by` to read the table with, if it had one."""


def translate(statement: Statement) -> Statement:
    return _written(_adapted(statement), statement)


def translate_model(name: str, statement: Statement) -> Translation:
    tree = _adapted(statement)
    if name == "user_keys":
        _key_users_by_id(tree)
    for join in list(tree.find_all(exp.Join)):
        _skip_key_lookup(join)
    order = None if tree.args.get("limit") else tree.args.get("order")
    clause = order.pop().sql("spark") if order else ""
    return Translation(_written(tree, statement), clause)


def quoted(name: str) -> str:
    return exp.to_identifier(name, quoted=True).sql("spark")


def _adapted(statement: Statement) -> exp.Expr:
    tree = sqlglot.parse_one(statement.sql, read="duckdb")
    # Innermost first, so that a rewritten node keeps its rewritten arguments.
    for node in reversed(list(tree.walk())):
        if (rewritten := _for_spark(node)) is not node:
            node.replace(rewritten)
    return tree


def _written(tree: exp.Expr, statement: Statement) -> Statement:
    sql = tree.sql("spark", comments=False, unsupported_level=sqlglot.ErrorLevel.RAISE)
    return Statement(sql, statement.parameters)


def _for_spark(node: exp.Expr) -> exp.Expr:
    """What sqlglot leaves as it is, though Spark refuses it or reads it differently."""
    match node:
        case exp.CTE():
            node.set("materialized", None)
        case exp.Anonymous() if node.name.lower() == "epoch_us":
            return _call("unix_micros", *node.expressions)
        case exp.Window(parent=exp.Sub()):
            # Spark would read `over w - x` as the name `w-x`.
            return exp.paren(node)
        case exp.Div():
            return _call("try_divide", node.this, node.expression)
        case exp.Cast(this=exp.DPipe() as text) if text.this.name == "0x":
            number = _call("conv", text.expression, exp.convert(16), exp.convert(10))
            return exp.Cast(this=number, to=node.to)
    return node


def _call(name: str, *arguments: exp.Expr) -> exp.Expr:
    return exp.Anonymous(this=name, expressions=list(arguments))


def _key_users_by_id(tree: exp.Expr) -> None:
    """Numbering the users would take all of them through one task, so the id is its own key."""
    (key,) = (alias for alias in tree.find_all(exp.Alias) if alias.alias == "user_key")
    key.set("this", exp.column("user_id"))


def _skip_key_lookup(join: exp.Join) -> None:
    """A join that only swaps an id for its key, or back, would be a shuffle for nothing.

    It also drops the users who were never assigned, as every later join to the entries does.
    """
    select, match = join.parent_select, join.args.get("on")
    if not (select and join.this.name == "user_keys" and isinstance(match, exp.EQ)):
        return
    table = join.alias_or_name
    used = [column for column in select.find_all(exp.Column) if column.table == table]
    if {column.name for column in used} == {"user_id", "user_key"}:
        (own,) = (column for column in match.find_all(exp.Column) if column.table != table)
        for column in used:
            is_output = column.parent is select
            column.replace(exp.alias_(own, column.name) if is_output else own.copy())
        join.pop()
