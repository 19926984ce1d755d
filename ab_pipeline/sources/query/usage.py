"""Text files have no types, so the way a query uses a column says what it holds."""

import re
from typing import Literal

from sqlglot import exp

Usage = Literal["number", "timestamp", "flag"]

_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.IntDiv, exp.Mod, exp.Pow, exp.Neg)
_OF_NUMBERS = (exp.Sum, exp.Avg, exp.Abs, exp.Round, exp.Floor, exp.Ceil, exp.Ln, exp.Sqrt)
_OF_TIMES = (exp.Extract, exp.TimestampTrunc, exp.DateTrunc, exp.DateDiff, exp.Year, exp.Month)
_OF_FLAGS = (exp.Where, exp.Not, exp.And, exp.Or)
_SORTING = (
    exp.Ordered,
    exp.Min,
    exp.Max,
    exp.Median,
    exp.Quantile,
    exp.PercentileCont,
    exp.PercentileDisc,
)
_ORDERING = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.Greatest, exp.Least)
_ALIKE = (
    exp.EQ,
    exp.NEQ,
    exp.In,
    exp.Coalesce,
    exp.Nullif,
    exp.NullSafeEQ,
    exp.NullSafeNEQ,
    exp.Is,
)
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d?:.*)?")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")


def usage(column: exp.Expr) -> Usage | Literal["ordered"] | None:
    """`ordered` where it is put in order, and nothing says whether by size, time or alphabet."""
    while isinstance(column.parent, exp.Paren):
        column = column.parent
    parent = column.parent
    if isinstance(parent, exp.Cast):
        return _of_type(parent.to)
    if isinstance(parent, _OF_FLAGS) or (isinstance(parent, exp.If) and column is parent.this):
        return "flag"
    if isinstance(parent, (*_OF_NUMBERS, *_OF_TIMES)):
        return "number" if isinstance(parent, _OF_NUMBERS) else "timestamp"
    is_sort_key = isinstance(parent, exp.ArgMin | exp.ArgMax) and column is parent.expression
    if is_sort_key or isinstance(parent, _SORTING):
        return "ordered"
    if not isinstance(parent, (*_ARITHMETIC, *_ORDERING, *_ALIKE)):
        return None
    others = [other.unnest() for other in parent.iter_expressions() if other is not column]
    kinds = (_of_operand(other, isinstance(parent, _ORDERING)) for other in others)
    shown = next(filter(None, kinds), None)
    if isinstance(parent, _ARITHMETIC):
        return shown or "number"
    has_word = any(other.is_string and not other.name[:1].isdigit() for other in others)
    return shown or (None if has_word or isinstance(parent, _ALIKE) else "ordered")


def is_equality(column: exp.Expr) -> bool:
    return isinstance(column.parent, _ALIKE)


def is_cast_to_integer(column: exp.Expr) -> bool:
    cast = column.parent
    return isinstance(cast, exp.Cast) and cast.to.is_type(*exp.DataType.INTEGER_TYPES)


def _of_operand(operand: exp.Expr, is_ordering: bool) -> Usage | None:
    if isinstance(operand, exp.Cast):
        return _of_type(operand.to)
    if operand.find(exp.Interval):
        return "timestamp"
    if isinstance(operand, exp.Boolean):
        return "flag"
    if operand.is_string and _MOMENT.fullmatch(operand.name):
        return "timestamp"
    if operand.is_string:
        return "number" if is_ordering and _NUMBER.fullmatch(operand.name) else None
    return "number" if operand.is_number or isinstance(operand, _ARITHMETIC) else None


def _of_type(kind: exp.DataType) -> Usage | None:
    if kind.is_type("boolean"):
        return "flag"
    if kind.is_type(*exp.DataType.TEMPORAL_TYPES):
        return "timestamp"
    return "number" if kind.is_type(*exp.DataType.NUMERIC_TYPES) else None
