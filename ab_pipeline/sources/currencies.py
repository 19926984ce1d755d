"""Amounts in different currencies cannot be added up."""

import re
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from ab_pipeline.config.metrics import Measure
from ab_pipeline.config.sources import Source
from ab_pipeline.errors import UserError
from ab_pipeline.sources.columns import key
from ab_pipeline.sources.facts import ReadFile
from ab_pipeline.sources.formats.rows import at_line
from ab_pipeline.sources.plan import Plan
from ab_pipeline.sources.values.arrays import Mask, mask

# In a cell that was read as a number, any sign or word is its currency.
_CURRENCY = r"(?P<currency>[A-Z]*\p{Sc}|\pL{2,})"
_SAME_AS = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "INR": "₹", "BRL": "R$", "PLN": "zł"}
_SAME_AS |= {"JPY": "¥", "CZK": "Kč", "CHF": "Fr", "Rs": "₹"}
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


def currencies_in(cells: pa.Array) -> Iterator[tuple[str, Mask]]:
    """Each currency, and the cells that have it."""
    text = cells.dictionary_encode()
    signs = pc.struct_field(pc.extract_regex(text.dictionary, _CURRENCY), "currency")
    for sign in signs.drop_null().unique().to_pylist():
        yield _SAME_AS.get(sign, sign), mask(pc.equal(signs, sign).take(text.indices))


def require_one_currency(plan: Plan, files: Sequence[ReadFile]) -> None:
    for wanted in plan.wanted:
        examples: dict[str, tuple[str, str]] = {}
        for file in files:
            for currency, (line, cell) in file.facts.currencies.get(wanted.alias, {}).items():
                examples.setdefault(currency, (at_line(file.file.name, line), cell))
        if len(examples) > 1:
            (first_place, first), (place, cell), *_ = examples.values()
            raise UserError(
                f"{place}: the column '{wanted.name}' mixes currencies: '{cell}' here, and"
                f" '{first}' in {first_place}. Convert them to one, in the file or with `query`."
            )
