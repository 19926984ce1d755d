"""What the Python API takes and gives: data frames as sources, and tables that display well."""

import json
from collections.abc import Mapping
from datetime import timedelta
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from ab_pipeline import wording
from ab_pipeline.config.document import Document, parse
from ab_pipeline.config.mistakes import validated
from ab_pipeline.config.project import Config
from ab_pipeline.errors import UserError
from ab_pipeline.report.comparisons import Comparisons
from ab_pipeline.report.display import metric_columns, prose

Frame = Any
"""A pandas DataFrame, a Polars DataFrame or LazyFrame, or a pyarrow Table."""
MOST_ROWS_SHOWN = 40


def as_arrow(frame: Frame, name: str) -> pa.Table:
    if isinstance(frame, pd.DataFrame):
        levels = [level for level in frame.index.names if level and level not in frame]
        flat = frame.reset_index(levels) if levels else frame
        return pa.table([_column(cells) for _, cells in flat.items()], list(map(str, flat)))
    if hasattr(frame, "collect_schema"):
        rows = frame.lazy().collect()
        # Arrow has no such types.
        columns = [
            _column(pd.Series(cells.to_list(), dtype=object))
            if str(cells.dtype) in ("Object", "Int128", "UInt128")
            else cells.to_arrow()
            for cells in rows
        ]
        return pa.table(columns, rows.columns)
    if hasattr(frame, "__arrow_c_stream__") and not isinstance(frame, pd.Series):
        return pa.table(frame)
    raise UserError(f"{name}: give a pandas or Polars DataFrame, not a {type(frame).__name__}.")


def _column(cells: pd.Series) -> pa.Array:
    """Mixed types, UUIDs, periods and the bins of `pd.cut` become text, as in a CSV file."""
    if cells.dtype == object and any(isinstance(cell, dict) for cell in cells.dropna()[:100]):
        # Properties differ in type from event to event, which JSON allows and Parquet does not.
        cells = cells.map(lambda cell: json.dumps(cell, default=str), "ignore")
    try:
        column = pa.array(cells)
        kind = getattr(column.type, "value_type", column.type)
        if not isinstance(kind, pa.BaseExtensionType):
            return column
    except (pa.ArrowException, OverflowError):
        pass
    return pa.array(cells.astype(object).astype("str"))


def project_of(settings: Mapping[str, Any], frames: Mapping[str, Frame], folder: Path) -> Config:
    """Each frame becomes a Parquet file, so that it is read and checked as any other source."""
    if not isinstance(settings, Mapping):
        raise UserError("config: give the settings of ab.yaml as a dict.")
    sources = dict(settings.get("sources") or {})
    for name, block in sources.items():
        if not isinstance(block, Mapping) or {"path", "database", "table", "sql"} & set(block):
            raise UserError(
                f"config: sources.{name}: the rows come from the frames.",
                "Leave `sources` out, or keep only keys such as `columns` and `timezone`.",
            )
    files = {name: {**sources.get(name, {}), "path": f"{name}.parquet"} for name in frames}
    plain = _as_text({**settings, "sources": files, "engine": "duckdb"})
    values = parse(yaml.safe_dump(plain, sort_keys=False), "config").values
    config = validated(_Dict("config", [], values))
    for name, frame in frames.items():
        pq.write_table(as_arrow(frame, name), folder / files[name]["path"])
    return config.in_folder(folder)


class _Dict(Document):
    def error(self, line: int, message: str) -> UserError:
        return UserError(f"{self.name}: {message}")


def _as_text(value: Any) -> Any:
    """As YAML holds it, so that the variant 1 and the date of a start mean what they do there."""
    if isinstance(value, Mapping):
        return {_as_text(key): _as_text(inner) for key, inner in value.items()}
    if pd.api.types.is_list_like(value):
        return list(map(_as_text, value))
    if isinstance(value, timedelta):
        return wording.duration(value)
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    return "" if value is None else str(value)


class Tables(dict[str, pd.DataFrame]):
    """pandas DataFrames by name. Printed or displayed, it gives the verdicts and their numbers."""

    def __repr__(self) -> str:
        parts = []
        for title, rows in self._summary():
            if rows.columns[-1] in ("reason", "detail"):
                lines = [f"{' / '.join(row[:-1])}\n    {row[-1]}" for row in rows.to_numpy()]
            else:
                lines = [rows.to_string(index=False)]
            parts.append("\n".join([title, *lines]))
        return "\n\n".join([*parts, self._contents()])

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        with pd.option_context("display.max_colwidth", None):
            parts = [
                f"<h4>{title}</h4>{rows.to_html(index=False, border=0)}"
                for title, rows in self._summary()
            ]
        # Without these two classes, Jupyter typesets what stands between two dollar signs.
        return (
            '<div class="ab-pipeline tex2jax_ignore mathjax_ignore"><style>'
            ".ab-pipeline table.dataframe :is(td, th) "
            "{text-align: left; vertical-align: top; padding: 0.3em 0.6em}"
            f"</style>{''.join(parts)}<p>{escape(self._contents())}</p></div>"
        )

    def _contents(self) -> str:
        return f"Tables with rows: {', '.join(name for name, rows in self.items() if len(rows))}."

    def _summary(self) -> list[tuple[str, pd.DataFrame]]:
        comparisons, pooled = Comparisons(self), self["synthesis"]
        rejected = self["rejected_rows"].groupby("file", as_index=False)["reason"].first()
        valid = comparisons.headlines.query("not is_invalid")
        shown = valid.sort_values(["experiment", "variant"], kind="stable")[: MOST_ROWS_SHOWN + 1]
        is_pooled = (pooled["model"] == "calibrated") & (pooled["k"] > 1)
        parts = {
            "Across experiments": pooled[is_pooled][["synthesis", "reason"]],
            "Verdicts": self["decisions"][["experiment", "variant", "verdict", "reason"]],
            "Failed health checks": comparisons.failures[["experiment", "check_name", "detail"]],
            "Rejected rows, with the first reason": rejected,
            "All metrics, by the verdict's own test": pd.DataFrame(metric_columns(shown)),
        }
        return [
            (
                title + f" (the first {MOST_ROWS_SHOWN})" * (len(rows) > MOST_ROWS_SHOWN),
                rows[:MOST_ROWS_SHOWN].astype("str").fillna("-").map(prose),
            )
            for title, rows in parts.items()
            if len(rows)
        ]
