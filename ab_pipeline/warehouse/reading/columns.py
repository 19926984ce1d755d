"""The columns of each kind of source, and how a file's own names are matched to them."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from ab_pipeline.config.sources import SourceName

Kind = Literal["id", "name", "text", "number", "flag", "timestamp"]


@dataclass(frozen=True)
class Field:
    """A further column that metrics, segments or tags need."""

    column: str
    kind: Literal["text", "number", "flag"]


OWN_COLUMNS: dict[SourceName, dict[str, Kind]] = {
    "assignments": {
        "user_id": "id",
        "experiment": "name",
        "variant": "name",
        "timestamp": "timestamp",
    },
    "events": {"user_id": "id", "event": "name", "timestamp": "timestamp", "event_id": "id"},
    "users": {"user_id": "id"},
    "summaries": {
        "experiment": "name",
        "variant": "name",
        "metric": "name",
        "users": "number",
        "conversions": "number",
        "mean": "number",
        "variance": "number",
        "is_control": "flag",
    },
}
