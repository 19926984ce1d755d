"""Text files have no types, so the way a query uses a column says what it holds."""

import re
from typing import Literal

from sqlglot import exp

Usage = Literal["number", "timestamp"]

_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.IntDiv, exp.Mod, exp.Pow, exp.Neg)
_OF_NUMBERS = (exp.Sum, exp.Avg, exp.Abs, exp.Round, exp.Floor, exp.Ceil, exp.Ln, exp.Sqrt)
_OF_TIMES = (exp.Extract, exp.TimestampTrunc, exp.DateTrunc, exp.DateDiff, exp.Year, exp.Month)
_ORDERING = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between)
_ALIKE = (exp.EQ, exp.NEQ, exp.In, exp.Coalesce, exp.Nullif, exp.NullSafeEQ, exp.NullSafeNEQ)


def usage(column: exp.Expr) -> Usage | Literal["ordered"] | None:
    """`ordered` where it is put in order, and nothing says whether by size, time or alphabet."""
    while isinstance(column.parent, exp.Paren):
        column = column.parent
    parent = column.parent
    if isinstance(parent, exp.Cast):
        return _of_type(parent.to) if not parent.to.is_type(*exp.DataType.INTEGER_TYPES) else None
    if isinstance(parent, (*_OF_NUMBERS, *_OF_TIMES)):
        return "number" if isinstance(parent, _OF_NUMBERS) else "timestamp"
    if isinstance(parent, exp.Ordered | exp.Min | exp.Max):
        return "ordered"
    if not isinstance(parent, (*_ARITHMETIC, *_ORDERING, *_ALIKE)):
        return None
    others = [other.unnest() for other in parent.iter_expressions() if other is not column]
    shown = next(
        filter(None, (_of_operand(o, isinstance(parent, _ORDERING)) for o in others)), None
    )
    if isinstance(parent, _ARITHMETIC):
        return shown or "number"
    is_alphabetical = isinstance(parent, _ALIKE) or any(other.is_string for other in others)
    return shown or (None if is_alphabetical else "ordered")


def is_equality(column: exp.Expr) -> bool:
    return isinstance(column.parent, _ALIKE)


def _of_operand(operand: exp.Expr, is_ordering: bool) -> Usage | None:
    if isinstance(operand, exp.Cast):
        return _of_type(operand.to)
    if operand.find(exp.Interval):
        return "timestamp"
    if operand.is_string and is_ordering:
        if re.match(r"\d{4}-\d\d-\d\d", operand.name):
            return "timestamp"
        return None
    return "number" if operand.is_number or isinstance(operand, _ARITHMETIC) else None


def _of_type(kind: exp.DataType) -> Usage | None:
    if kind.is_type(*exp.DataType.TEMPORAL_TYPES):
        return "timestamp"
    return "number" if kind.is_type(*exp.DataType.NUMERIC_TYPES) else None
