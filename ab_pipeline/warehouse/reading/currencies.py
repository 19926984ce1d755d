"""Amounts in different currencies cannot be added up."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ab_pipeline.errors import UserError
from ab_pipeline.warehouse.reading.facts import ReadFile, at_line
from ab_pipeline.warehouse.reading.formats.rows import FILE, LINE
from ab_pipeline.warehouse.reading.plan import Plan
from ab_pipeline.warehouse.reading.values.arrays import Mask, mask

# In a cell that was read as a number, any sign or word is its currency.
_CURRENCY = r"(?P<currency>[A-Z]*\p{Sc}|\pL{2,})"
_SAME_AS = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "INR": "₹", "BRL": "R$", "PLN": "zł"}
_SAME_AS |= {"JPY": "¥", "CZK": "Kč", "CHF": "Fr", "Rs": "₹"}


def first_in_each_currency(
    cells: pa.RecordBatch, alias: str, is_number: Mask
) -> Iterator[tuple[int, str, tuple[int, str]]]:
    """For each file and currency: the file's index, the currency, and its first line and cell."""
    text = cells[alias].dictionary_encode()
    signs = pc.struct_field(pc.extract_regex(text.dictionary, _CURRENCY), "currency")
    for sign in signs.drop_null().unique().to_pylist():
        rows = np.flatnonzero(mask(pc.equal(signs, sign).take(text.indices)) & is_number)
        firsts = rows[np.diff(cells[FILE].to_numpy()[rows], prepend=-1) != 0]
        examples = (cells[name].take(firsts).to_pylist() for name in (FILE, LINE, alias))
        for index, line, cell in zip(*examples, strict=True):
            yield index, _SAME_AS.get(sign, sign), (line, cell)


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
