"""Amounts in different currencies cannot be added up."""

import re
from collections.abc import Iterable, Sequence

from ab_pipeline.config.metrics import Measure
from ab_pipeline.config.sources import Source
from ab_pipeline.sources.columns import key

SAME_CURRENCY = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "INR": "₹", "BRL": "R$"}
SAME_CURRENCY |= {"PLN": "zł", "JPY": "¥", "CZK": "Kč", "CHF": "Fr", "Rs": "₹"}
# SQL that names a rate or tells currencies apart. `price * quantity` converts nothing.
_CONVERTS = re.compile(
    r"(?i)(?<![a-z])(rates?|fx|exchange|usd|eur|gbp)(?![a-z])|currency\w*\W+(when|in)\b"
    r"|currency\w*\W*="
)


def may_mix_currencies(measure: Measure, blocks: Sequence[Source]) -> bool:
    """Whether it takes values from the events as they stand, whatever their currency."""
    kept = (condition.is_ for name, condition in measure.where.items() if "currency" in key(name))
    if not measure.value or any(len(currencies) == 1 for currencies in kept):
        return False
    return not any(_is_converted(measure.value, block) for block in blocks)


def names_its_currency(column: str, blocks: Sequence[Source], currencies: Iterable[str]) -> bool:
    """As `amount_usd` does, where dollars are among the currencies."""
    signs = {"converted", *map(str.lower, currencies)}
    names = " ".join([column, *(_stored_name(column, block) for block in blocks)])
    return bool(signs & {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", names)})


def _is_converted(column: str, block: Source) -> bool:
    stored = _stored_name(column, block)
    sql = f"{block.query} {block.sql}"
    is_computed = re.search(rf'\sas\s+"?{re.escape(stored)}\b', sql, re.I) and _CONVERTS.search(sql)
    return bool(is_computed or {key(column), key(stored)} & set(map(key, block.converted)))


def _stored_name(column: str, block: Source) -> str:
    return {key(ours): theirs for ours, theirs in block.columns.items()}.get(key(column), column)
