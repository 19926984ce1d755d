"""Writes a few files and loads them as one source."""

import json
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from ab_pipeline.config.project import Config
from ab_pipeline.sources import Field, LoadedSource, load_source

CONNECTION = duckdb.connect()


@dataclass
class Loaded:
    source: LoadedSource

    def rows(self, columns="*"):
        return self._select(columns, "all")

    def column(self, name, order="user_id"):
        return [value for (value,) in self._select(name, order)]

    def _select(self, columns, order):
        """Ids are given as text, whichever type they are joined as."""
        rows = self.source.select
        if "user_id" in CONNECTION.sql(rows).columns:
            rows = f"select * replace (user_id::varchar as user_id) from ({rows})"
        return CONNECTION.sql(f"select {columns} from ({rows}) order by {order}").fetchall()

    @property
    def id_type(self):
        return str(CONNECTION.sql(self.source.select)["user_id"].types[0])

    @property
    def rejected(self):
        lines = self.source.rejected["line"].astype(object).where(lambda line: line.notna(), None)
        return list(zip(lines, self.source.rejected["reason"], strict=True))


def write(folder: Path, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict):
            pq.write_table(pa.table(content), path)
        elif isinstance(content, list):
            path.write_text("".join(json.dumps(record) + "\n" for record in content))
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)


def load(folder, source, files, fields=None, project=None, cache="cache", **block):
    """`files` holds text, bytes, records for JSON Lines or columns for Parquet, by name."""
    write(folder, files)
    block = {"path": list(files), **block}
    sources = {"summaries": {"path": "unused"}, "assignments": {"path": "unused"}, source: block}
    settings = {"sources": sources, "metrics": {"m": {"type": "mean"}}, **(project or {})}
    config = Config.model_validate(settings).in_folder(folder)
    asked = {name.replace(".", "_"): Field(name, kind) for name, kind in (fields or {}).items()}
    return Loaded(load_source(CONNECTION, config, source, asked, folder / cache))


def cells(folder, kind, values, separator=",", **settings):
    """One column of a CSV file, loaded as `kind`. Rejected rows are left out."""
    source = "assignments" if kind == "timestamp" else "users"
    name = "timestamp" if kind == "timestamp" else "cell"
    rows = [["user_id", "experiment", "variant", name]]
    rows += [[f"u{index:07}", "e", "a", f'"{value}"'] for index, value in enumerate(values)]
    text = "".join(separator.join(row) + "\n" for row in rows)
    fields = {} if kind == "timestamp" else {"cell": kind}
    return load(folder, source, {"a.csv": text}, fields, **settings).column(name)
