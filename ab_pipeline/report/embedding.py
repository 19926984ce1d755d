"""How the experiments' pages travel in the file: as compressed columns, unpacked on demand."""

import base64
import gzip
import json
from collections.abc import Mapping

import pandas as pd

from ab_pipeline.report.display import View, slug, texts


def keys(frame: pd.DataFrame, *names: str) -> View:
    """A list within another shows the rows that agree with it in their `_key` columns."""
    return {f"{name}_key": texts(frame[name], slug) for name in ("experiment", *names)}


def packed(views: Mapping[str, View]) -> str:
    """Base 64 holds no `<`, so no name can end the element that carries it."""
    text = json.dumps(views, separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=4, mtime=0)).decode()
