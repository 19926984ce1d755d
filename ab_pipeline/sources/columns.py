"""The columns of each kind of source, their names in files, and the words in their cells."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from ab_pipeline.config.sources import SourceName

Kind = Literal["id", "name", "text", "number", "count", "flag", "timestamp"]
FieldKind = Literal["text", "number", "flag", "number_or_text"]
"""`number_or_text` is a number where the cell is one, and otherwise NULL: no row is rejected."""


@dataclass(frozen=True)
class Field:
    """A further column that metrics, segments or tags need."""

    column: str
    kind: FieldKind
    is_optional: bool = False
    """Nobody named it, so several columns that it could be are no mistake."""


OWN_COLUMNS: dict[SourceName, dict[str, Kind]] = {
    "assignments": {
        "user_id": "id",
        "variant": "name",
        "experiment": "name",
        "timestamp": "timestamp",
    },
    "events": {"user_id": "id", "event": "name", "timestamp": "timestamp", "event_id": "id"},
    "users": {"user_id": "id"},
    "identities": {"user_id": "id", "anonymous_id": "id", "timestamp": "timestamp"},
    "summaries": {
        "variant": "name",
        "experiment": "name",
        "metric": "name",
        "users": "count",
        "conversions": "count",
        "mean": "number",
        "variance": "number",
        "standard_deviation": "number",
        "is_control": "flag",
    },
}

REQUIRED_COLUMNS: dict[SourceName, tuple[str, ...]] = {
    "assignments": ("variant", "experiment"),
    "events": ("user_id", "event", "timestamp"),
    "users": ("user_id",),
    "identities": ("user_id", "anonymous_id"),
    "summaries": ("variant", "experiment", "users"),
}

ENTRY_DAY_RULE = "entry day rule"
"""No file has this column. It gives each event its block's `entry_day`."""

OTHER_SPELLINGS = {
    "standard_deviation": ("sd", "std", "stdev", "std_dev"),
    "currency": ("currency_code",),
}

SQL_TYPES: dict[Kind, str] = {
    "id": "varchar",
    "name": "varchar",
    "text": "varchar",
    "number": "double",
    "count": "double",
    "flag": "double",
    "timestamp": "timestamp",
}

EMPTY_WORDS = ("na", "n/a", "#n/a", "<na>", "null", "nan", "\\n")
"""How programs write an empty cell. `none` is not among them: it is a fair name for a variant."""
NO_VALUE = (*EMPTY_WORDS, "none", "nil", "nat", "-", "–", "—", ".")
"""The same, where a word cannot be a value."""
MISSING_IDS = (*NO_VALUE, "undefined", "(not set)")
TOTAL = r"(?:(?:grand |sub-?)?totals?(?: ?[:(].*| général)?|summe|gesamt(?:ergebnis|summe)?)"

_DAY_AND_HOUR = r"(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])([01]\d|2[0-3])"
SPELLS_AN_HOUR = rf"^(19|20)\d\d{_DAY_AND_HOUR}"
SPELLS_A_DATE = rf"({SPELLS_AN_HOUR}|^(19|[2-6]\d){_DAY_AND_HOUR}[0-5]\d)(\d{{3}})*(\.0+)?$"
"""YYYYMMDDHH or YYMMDDHHMM, which about one true epoch in seventy also fits."""

_ID_NAME = re.compile(r"(?i:(^|[\W_])(u|user|client|customer|visitor|device)?id)$|[a-z]I[dD]$")


@lru_cache(maxsize=50_000)
def key(name: str) -> str:
    """What is left of a column's name without case, spaces and signs: ` User Id` is `userid`."""
    plain = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\W_]+", "", plain) or plain.strip()


def spelt_like(name: str, header: Iterable[str]) -> list[str]:
    """The columns that `name` may stand for, with the exact spelling first."""
    found = [column for column in header if key(column) == key(name)]
    return sorted(found, key=lambda column: column.strip() != name)


def nested_like(name: str, header: Iterable[str]) -> list[str]:
    """The nested properties that end in `name`, as `properties.amount` does in `amount`."""
    return [c for c in header if "." in c and key(c.rpartition(".")[2]) == key(name)]


def named_like(name: str, header: Collection[str]) -> list[str]:
    return spelt_like(name, header) or nested_like(name, header)


def is_id(name: str) -> bool:
    return bool(_ID_NAME.search(name.strip()))
