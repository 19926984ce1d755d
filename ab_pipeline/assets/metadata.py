"""What Dagster shows of a table that has been made, and of a health check.

All of it is cheap: no view is run again to count or to preview its rows. Users' names travel only
as cells, plain text, code blocks and an escaped picture, so none is read as Markdown.
"""

import base64
import re
from collections.abc import Mapping
from typing import Any

import dagster as dg
import pandas as pd

from ab_pipeline import wording
from ab_pipeline.assets.meanings import meaning_of
from ab_pipeline.pipeline.build import Build
from ab_pipeline.pipeline.graph import SOURCES
from ab_pipeline.tables.experiments import USER_METRICS
from ab_pipeline.tables.schema import Column
from ab_pipeline.warehouse.models import models

PREVIEW_ROWS = 3
MOST_LISTED = 20
MOST_FORESTS = 3
_WIDEST_CELL = 26
_TYPES = {"b": "BOOLEAN", "i": "INTEGER", "u": "INTEGER", "f": "DOUBLE", "M": "TIMESTAMP"}

Metadata = dict[str, Any]


def describe(build: Build, name: str) -> Metadata:
    if name in SOURCES:
        return _source(build, name)
    if name in build.statements:
        return _model(build, name)
    if name == "decisions":
        return _verdicts(build.frames[name])
    if name == "synthesis":
        return _forests(build.frames) | _frame(build.frames[name])
    if name in build.frames:
        return _frame(build.frames[name])
    return {"note": "Not run: ab.yaml has no use for it, or nothing that it depends on changed."}


def check_result(name: str, health: pd.DataFrame) -> dg.AssetCheckResult:
    """A failure only warns, so that it never hides the numbers."""
    rows = health[health["check_name"] == name]
    failed = int((~rows["passed"]).sum())
    metadata: Metadata = {"checked": len(rows), "failed": failed}
    if len(rows):
        worst = rows.sort_values("passed", kind="stable").head(MOST_LISTED)
        metadata["figures"] = _table(worst[["experiment", "passed", "value", "detail"]])
    return dg.AssetCheckResult(
        asset_key="health",
        check_name=name,
        passed=not failed,
        severity=dg.AssetCheckSeverity.WARN,
        description=f"{failed:,} of {wording.counted(len(rows), 'experiment')} failed.",
        metadata=metadata,
    )


def _source(build: Build, name: Any) -> Metadata:
    files = build.loaded[name].files
    rows = int(files["rows"].sum())
    counts = {"files": len(files), "rejected_rows": int(files["rejected"].sum())}
    return _sample(build.engine.read(name, PREVIEW_ROWS if rows else 0), rows) | counts


def _model(build: Build, name: str) -> Metadata:
    sql = {"sql": _code(build.statements[name].readable(), "sql")}
    if name == "user_metrics":
        schema = dg.TableSchema(list(map(_user_column, build.blueprint.user_metrics.columns)))
        users = int(build.frames["log_populations"]["analysed"].sum())
        return sql | {"dagster/column_schema": schema, "dagster/row_count": users}
    if models()[name].is_view:
        note = "A view: its rows are computed where they are used, so none are counted or shown."
        return sql | {"dagster/column_schema": _schema(build.engine.read(name, 0)), "note": note}
    first = build.engine.read(name, PREVIEW_ROWS)
    rows = len(first) if len(first) < PREVIEW_ROWS else build.engine.count(name)
    return sql | _sample(first, rows)


def _user_column(column: Column) -> dg.TableColumn:
    """A description is Markdown, so it may not repeat a metric's name."""
    meaning = column.comment if column in USER_METRICS.columns else "The user's part of the metric."
    return dg.TableColumn(column.name, column.type, meaning)


def _sample(first: pd.DataFrame, rows: int) -> Metadata:
    return _frame(first) | {"dagster/column_schema": _schema(first), "dagster/row_count": rows}


def _schema(frame: pd.DataFrame) -> dg.TableSchema:
    kinds = zip(frame.columns, frame.dtypes, strict=True)
    return dg.TableSchema(
        [dg.TableColumn(name, _TYPES.get(t.kind, "VARCHAR"), meaning_of(name)) for name, t in kinds]
    )


def _frame(frame: pd.DataFrame) -> Metadata:
    preview = {"preview": _preview(frame)} if len(frame) else {}
    return {"dagster/row_count": len(frame), **preview}


def _preview(frame: pd.DataFrame) -> dg.MarkdownMetadataValue:
    """A line for each column: Dagster's own tables are slow to store, and too wide to read."""
    columns = frame.head(PREVIEW_ROWS).to_numpy(object).T
    cells = [[name, *map(_short, values)] for name, values in zip(frame, columns, strict=True)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return _code("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in cells))


def _code(text: str, language: str = "text") -> dg.MarkdownMetadataValue:
    """In a fence that is longer than any which a name in it could hold."""
    fence = "`" + max(re.findall("`{2,}", text), key=len, default="``")
    return dg.MetadataValue.md(f"{fence}{language}\n{text}\n{fence}")


def _short(value: Any) -> str:
    text = _cell(value)
    return text if len(text) <= _WIDEST_CELL else f"{text[: _WIDEST_CELL - 1]}…"


def _verdicts(decisions: pd.DataFrame) -> Metadata:
    counts = {str(verdict): int(n) for verdict, n in decisions["verdict"].value_counts().items()}
    is_open = ~decisions["verdict"].isin(["ship", "do_not_ship", "invalid"])
    first = decisions.loc[is_open.sort_values(kind="stable").index[:MOST_LISTED]]
    listed = _table(first[["experiment", "variant", "verdict", "reason"]])
    return {"verdicts": listed} | counts | _frame(decisions)


def _forests(tables: Mapping[str, pd.DataFrame]) -> Metadata:
    from ab_pipeline.report import forest_image

    pooled = tables["synthesis"].query("model == 'calibrated' and k > 1").head(MOST_FORESTS)
    if pooled.empty:
        return {}
    images = [forest_image(tables, name).encode() for name in pooled["synthesis"]]
    sources = [f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}" for svg in images]
    return {
        "verdicts": _table(pooled[["synthesis", "verdict", "reason"]]),
        "forest_plot": dg.MetadataValue.md("\n\n".join(f"![Forest plot]({s})" for s in sources)),
    }


def _table(frame: pd.DataFrame) -> dg.TableMetadataValue:
    names = list(frame.columns)
    rows = (dict(zip(names, map(_cell, row), strict=True)) for row in frame.to_numpy(object))
    schema = dg.TableSchema([dg.TableColumn(name) for name in names])
    return dg.MetadataValue.table([dg.TableRecord(row) for row in rows], schema)


def _cell(value: Any) -> str:
    """As text, because a browser would round a large whole number."""
    if isinstance(value, str):
        return wording.printable(value)
    if pd.isna(value):
        return ""
    return f"{value:.6g}" if isinstance(value, float) else str(value)
