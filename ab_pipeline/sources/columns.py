"""The columns of each kind of source, and how a file's own names are matched to them."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from ab_pipeline.config.sources import SourceName

Kind = Literal["id", "name", "text", "number", "count", "flag", "timestamp"]
FieldKind = Literal["text", "number", "flag"]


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
    "summaries": ("variant", "experiment", "users"),
}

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


def is_id(name: str) -> bool:
    return bool(_ID_NAME.search(name.strip()))
