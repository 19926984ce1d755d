"""Amounts in different currencies cannot be added up."""

import re
from collections.abc import Iterable, Sequence

from ab_pipeline.config.metrics import Measure
from ab_pipeline.config.sources import Source
from ab_pipeline.sources.columns import key

SAME_CURRENCY = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "INR": "₹", "BRL": "R$"}
SAME_CURRENCY |= {"PLN": "zł", "JPY": "¥", "CZK": "Kč", "CHF": "Fr", "Rs": "₹"}


def may_mix_currencies(measure: Measure, blocks: Sequence[Source]) -> bool:
    """Whether it takes values from the events as they stand, whatever their currency."""
    if not measure.value or any("currency" in key(column) for column in measure.where):
        return False
    return not any(_is_converted(measure.value, block) for block in blocks)


def names_its_currency(column: str, blocks: Sequence[Source], currencies: Iterable[str]) -> bool:
    """As `amount_usd` does, where dollars are among the currencies."""
    signs = {"converted", *map(str.lower, currencies)}
    names = " ".join([column, *(_stored_name(column, block) for block in blocks)])
    return bool(signs & {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", names)})


def _is_converted(column: str, block: Source) -> bool:
    stored = _stored_name(column, block)
    named, sql = rf'\s+as\s+"?{re.escape(stored)}\b', f"{block.query} {block.sql}"
    only_renamed = rf'(select|,)\s*[\w."]+(::\w+)?(\s*/\s*100(\.0)?)?{named}'
    is_computed = re.search(named, sql, re.I) and not re.search(only_renamed, sql, re.I)
    return bool(is_computed or {key(column), key(stored)} & set(map(key, block.converted)))


def _stored_name(column: str, block: Source) -> str:
    return {key(ours): theirs for ours, theirs in block.columns.items()}.get(key(column), column)
