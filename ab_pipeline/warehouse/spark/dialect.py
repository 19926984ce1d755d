"""The models' DuckDB SQL as Spark SQL. All that differs between the engines is in this file."""

import re
from dataclasses import dataclass
from itertools import chain

import sqlglot
from sqlglot import exp

from ab_pipeline.warehouse.models import Statement

_JAVA_TIME_CODES = dict(
    zip(
        ("%d", "%m", "%Y", "%H", "%I", "%M", "%S", "%p"),
        ("d", "M", "yyyy", "H", "h", "mm", "ss", "a"),
        strict=True,
    )
)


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
    for outer in tree.ctes if isinstance(tree, exp.Query) else ():
        _name_inner_ctes_after(outer)
    # Innermost first, so that a rewritten node keeps its rewritten arguments.
    for node in reversed(list(tree.walk())):
        if (rewritten := _for_spark(node)) is not node:
            node.replace(rewritten)
    return tree


def _name_inner_ctes_after(outer: exp.CTE) -> None:
    """sqlglot moves them all to the top, where each needs a name of its own."""
    inner = {cte.alias: cte for cte in outer.this.find_all(exp.CTE)}
    for table in outer.this.find_all(exp.Table):
        if table.name in inner:
            table.set("alias", exp.TableAlias(this=exp.to_identifier(table.alias_or_name)))
            table.set("this", exp.to_identifier(f"{outer.alias}_{table.name}"))
    for name, cte in inner.items():
        cte.set("alias", exp.TableAlias(this=exp.to_identifier(f"{outer.alias}_{name}")))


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
        case exp.Anonymous() if node.name.lower() == "hash":
            return _call("xxhash64", *node.expressions)
        case exp.Anonymous() if node.name.lower() == "nfc_normalize":
            return node.expressions[0]  # Spark has no Unicode normalisation.
        case exp.Anonymous() if node.name.lower() == "list_position":
            return _call("array_position", *node.expressions)
        case exp.Anonymous() if node.name.lower() == "try_strptime":
            text, layout = node.expressions
            java = re.sub("%.", lambda code: _JAVA_TIME_CODES[code[0]], layout.name)
            return _call("try_to_timestamp", text, exp.convert(java))
        case exp.Try(this=exp.Decode() as decoded):
            return _call("try_validate_utf8", exp.cast(decoded.this, "text"))
        case exp.RegexpExtract() if isinstance(names := node.args.get("group"), exp.Array):
            groups = (
                (
                    name,
                    _call(
                        "regexp_extract", node.this.copy(), node.expression.copy(), exp.convert(n)
                    ),
                )
                for n, name in enumerate(names.expressions, 1)
            )
            return _call("named_struct", *chain.from_iterable(groups))
        case exp.DataType(this=exp.DataType.Type.TIMESTAMPNTZ):
            return exp.DataType.build("timestamptz")  # The session's zone is UTC.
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
