"""The only way that users' names and values become SQL text."""

import math
from numbers import Integral


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(value: str | int | float | bool | None) -> str:
    if value is None:
        return "null"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        quoted = "'" + value.replace("'", "''") + "'"
        # A zero byte would end the statement.
        return "(" + quoted.replace("\0", "' || chr(0) || '") + ")" if "\0" in value else quoted
    if isinstance(value, Integral):
        # The brackets keep `a -{literal}` from starting a comment.
        return f"({value})" if value < 0 else str(value)
    number = float(value)
    # Without the cast DuckDB reads 0.1 as a DECIMAL.
    return f"cast({number!r} as double)" if math.isfinite(number) else f"cast('{number}' as double)"
