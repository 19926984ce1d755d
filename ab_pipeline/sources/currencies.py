"""Amounts in different currencies cannot be added up."""

import re
from collections.abc import Sequence

from ab_pipeline.config.metrics import Measure
from ab_pipeline.config.sources import Source
from ab_pipeline.sources.columns import key

SAME_CURRENCY = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "INR": "₹", "BRL": "R$"}
SAME_CURRENCY |= {"PLN": "zł", "JPY": "¥", "CZK": "Kč", "CHF": "Fr", "Rs": "₹"}
# Any other word, as in amount_usd or total_items, may say that the column is converted or no money.
_MONEY = re.compile(
    "(order|purchase|transaction|payment|cart|item|unit|event|gross|net|local|original|sub)*"
    "(amount|revenue|price|value|total|spend|spent|sales|gmv|paid)+(local|(in)?cents|(in)?micros)?"
)


def may_mix_currencies(part: Measure, blocks: Sequence[Source]) -> bool:
    """Whether it takes money from the events as they stand, whatever their currency."""
    if not part.value or any("currency" in key(column) for column in part.where):
        return False
    for block in blocks:
        stored = {key(ours): theirs for ours, theirs in block.columns.items()}
        names = (part.value, stored.get(key(part.value), part.value))
        if not all(_MONEY.fullmatch(key(name.rpartition(".")[2])) for name in names):
            return False
        if re.search(rf'(?i)\bas\s+"?{re.escape(names[1])}\b', block.query or ""):
            return False
    return True
