"""What Dagster shows of a table that has been made, and of a health check.

All of it is cheap: no view is run again to count or to preview its rows. Users' names travel only
as cells, plain text, code blocks and an escaped picture, so none is read as Markdown.
"""

import base64
import json
import re
from collections.abc import Mapping
from typing import Any

import dagster as dg
import pandas as pd

from ab_pipeline import wording
from ab_pipeline.assets.meanings import meaning_of
from ab_pipeline.config.sources import SourceName
from ab_pipeline.pipeline.build import Build
from ab_pipeline.pipeline.graph import SOURCES
from ab_pipeline.tables.experiments import USER_METRICS
from ab_pipeline.warehouse.models import models

PREVIEW_ROWS = 3
MOST_LISTED = 20
MOST_FORESTS = 3
_WIDEST_CELL = 26
_TYPES = {"b": "BOOLEAN", "i": "INTEGER", "u": "INTEGER", "f": "DOUBLE", "M": "TIMESTAMP"}

_COLUMNS, _ROWS = "dagster/column_schema", "dagster/row_count"
_NOT_RUN = "Not run: ab.yaml has no use for it, or nothing that it depends on changed."
_SKIPPED = "Nothing that it depends on changed. The rest is from the last time that it ran."
_VIEW = "A view: its rows are computed where they are used, so none are counted or shown."

Metadata = dict[str, Any]
Facts = dict[str, Any]
"""Metadata in plain values, which JSON can hold."""


def describe(build: Build, name: str) -> Metadata:
    if name in SOURCES:
        return _shown(_source(build, name))
    if name in models():
        return _shown(_last_run_of(build, name))
    if name not in build.frames:
        return {"note": _NOT_RUN}
    frame = build.frames[name]
    if name == "decisions":
        return _verdicts(frame) | _shown(_rows(frame, len(frame)))
    if name == "synthesis":
        return _forests(build.frames) | _shown(_rows(frame, len(frame)))
    return _shown(_rows(frame, len(frame)))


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


def _shown(facts: Facts) -> Metadata:
    shown = dict(facts)
    for key, language in (("sql", "sql"), ("preview", "text")):
        if key in facts:
            shown[key] = _code(facts[key], language)
    if _COLUMNS in facts:
        shown[_COLUMNS] = dg.TableSchema([dg.TableColumn(*column) for column in facts[_COLUMNS]])
    return shown


def _source(build: Build, name: SourceName) -> Facts:
    files = build.loaded[name].files
    rows = int(files["rows"].sum())
    first = build.engine.read(name, PREVIEW_ROWS if rows else 0)
    counts = {"files": len(files), "rejected_rows": int(files["rejected"].sum())}
    return _columns(first) | _rows(first, rows) | counts


def _last_run_of(build: Build, name: str) -> Facts:
    """Dagster shows only the latest event, so a run that skips a model repeats what is known."""
    path = build.work / "models" / f"{name}.json"
    if name in build.statements:
        facts = {"sql": build.statements[name].readable(), **_model(build, name)}
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".part").write_text(json.dumps(facts))
        path.with_suffix(".part").replace(path)
        return facts
    if "entries" in build.statements or not build.config.sources.assignments:
        path.unlink(missing_ok=True)
    return (
        json.loads(path.read_text()) | {"note": _SKIPPED} if path.exists() else {"note": _NOT_RUN}
    )


def _model(build: Build, name: str) -> Facts:
    if name == "user_metrics":
        # A description is Markdown, so it may not repeat a metric's name.
        columns = [
            (c.name, c.type, c.comment if c in USER_METRICS.columns else "The user's own value.")
            for c in build.context.user_metrics.columns
        ]
        return {_COLUMNS: columns, _ROWS: int(build.frames["log_populations"]["analysed"].sum())}
    if models()[name].is_view:
        return _columns(build.engine.read(name, 0)) | {"note": _VIEW}
    first = build.engine.read(name, PREVIEW_ROWS)
    rows = len(first) if len(first) < PREVIEW_ROWS else build.engine.count(name)
    return _columns(first) | _rows(first, rows)


def _columns(frame: pd.DataFrame) -> Facts:
    kinds = frame.dtypes.items()
    return {
        _COLUMNS: [(name, _TYPES.get(t.kind, "VARCHAR"), meaning_of(name)) for name, t in kinds]
    }


def _rows(first: pd.DataFrame, rows: int) -> Facts:
    return {_ROWS: rows} | ({"preview": _preview(first)} if len(first) else {})


def _preview(frame: pd.DataFrame) -> str:
    """A line for each column: Dagster's own tables are slow to store, and too wide to read."""
    columns = frame.head(PREVIEW_ROWS).to_numpy(object).T
    cells = [[name, *map(_short, values)] for name, values in zip(frame, columns, strict=True)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in cells)


def _code(text: str, language: str) -> dg.MarkdownMetadataValue:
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
    return {"verdicts": listed} | counts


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
