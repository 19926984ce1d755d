"""Finds the header among a table's first rows, below any title."""

import re
from collections.abc import Sequence
from functools import lru_cache

from ab_pipeline.sources.columns import key
from ab_pipeline.sources.formats.rows import BOOKKEEPING, Request, check_width

SEARCHED_ROWS = 100
SURE = 3
"""A row with this many of the expected names needs no rival."""

_STARTS_LIKE_A_WORD = re.compile(r"\W*[^\W\d]")


def likeness(cells: Sequence[str], request: Request) -> tuple[int, int]:
    """How much a row looks like the header: its expected names, then its different words."""
    words = {cell for cell in cells if _STARTS_LIKE_A_WORD.match(cell)}
    expected = len(request.keys.intersection(map(key, words)))
    # One usual name proves little: it may be a value, or a label in the title.
    return (0 if request.is_guess and expected == 1 else expected), len(words)


@lru_cache(maxsize=1000)
def column_names(cells: tuple[str, ...]) -> tuple[str, ...]:
    """Unique names, without the empty columns that trail the table."""
    labels = [" ".join(cell.replace("\ufeff", "").split()) for cell in cells]
    while labels and not labels[-1]:
        labels.pop()
    check_width(len(labels))
    taken = set(BOOKKEEPING)
    names = []
    for index, label in enumerate(labels):
        name = label or f"column {index + 1}"
        while name.lower() in taken:
            name += " "  # It keeps its key, so asking for it is reported as ambiguous.
        taken.add(name.lower())
        names.append(name)
    return tuple(names)
