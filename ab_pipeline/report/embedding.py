"""How the experiments' pages travel in the file: as compressed columns, unpacked on demand."""

import base64
import gzip
import json
import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from ab_pipeline.report.display import View, slug, texts

_NAMES = re.compile("experiment|variant|control|.*_key")


def keys(frame: pd.DataFrame, *names: str) -> View:
    """A list within another shows the rows that agree with it in their `_key` columns."""
    others = {f"{name}_key": frame[name].tolist() for name in names}
    return {"experiment_key": texts(frame["experiment"], slug), **others}


def packed(views: Mapping[str, View]) -> str:
    """Base 64 holds no `<`, so no name can end the element that carries it.

    Names can be as long as a headline and recur in every view, so each is stored once, by number.
    """
    numbers: dict[str, int] = {}

    def stored(column: str, values: list[Any]) -> list[Any]:
        if _NAMES.fullmatch(column):
            return [numbers.setdefault(name, len(numbers)) for name in values]
        return values

    lists = {
        name: {c: stored(c, values) for c, values in view.items()} for name, view in views.items()
    }
    text = json.dumps({"views": lists, "names": list(numbers)}, separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=4, mtime=0)).decode()
