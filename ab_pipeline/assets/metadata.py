"""What Dagster shows of a table and of a health check.

Users' names travel only as plain text, code blocks and an escaped picture, so none is read as
Markdown. Sentences are entries of their own, because Dagster's tables cut their cells short.
"""

import base64
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import dagster as dg
import pandas as pd

from ab_pipeline import wording
from ab_pipeline.assets.publishing import Outcome
from ab_pipeline.assets.workspace import Workspace
from ab_pipeline.config.sources import SOURCES, SourceName
from ab_pipeline.report import forest_image
from ab_pipeline.tables.experiments import USER_METRICS
from ab_pipeline.tables.internal import USER_DAYS
from ab_pipeline.tables.schema import Table
from ab_pipeline.warehouse.database import WORK
from ab_pipeline.warehouse.published import database_path, report_path

PREVIEW_ROWS = 3
MOST_LISTED = 20
MOST_FORESTS = 3
_WIDEST_CELL = 26
_COLUMNS, _ROWS = "dagster/column_schema", "dagster/row_count"

Metadata = dict[str, Any]


def declared(table: Table) -> Metadata:
    return {_COLUMNS: _schema([(c.name, c.type, c.comment) for c in table.columns])}


def watched(source: str, paths: Mapping[str, Sequence[str]]) -> str:
    if not paths.get(source):
        return f"`sources.{source}` in ab.yaml names no files, or only databases."
    listing = _fenced("\n".join(map(wording.printable, paths[source])))
    return f"The files of `sources.{source}` in ab.yaml:\n\n{listing}"


def materialized(work: Workspace, table: Table, has_run: bool) -> Metadata:
    """Of the whole table, however little of it this run had to compute."""
    shown: Metadata = {} if has_run else {"note": "It was up to date."}
    if table.name in SOURCES:
        return shown | _source(work, table, table.name)
    if table is USER_METRICS:
        return shown | _user_metrics(work)
    if table is USER_DAYS:
        return shown | _user_days(work)
    rows = work[table.name]
    if table.name == "decisions":
        shown |= _verdicts(rows)
    if table.name == "synthesis":
        shown |= _forests(work)
    # A wide preview would push the sentences above it off the page.
    first = rows[:1] if table.name in ("decisions", "synthesis") else rows
    return shown | _place(work, table.name) | _rows(first, len(rows))


def published(folder: Path, outcome: Outcome) -> Metadata:
    run = outcome.tables["runs"].fillna("").iloc[-1]
    return {
        "path": dg.MetadataValue.path(database_path(folder)),
        "report": dg.MetadataValue.path(report_path(folder)),
        "run": int(run["run"]),
        "seconds": float(run["seconds"]),
        **{key: run[key] for key in ("changed_verdicts", "recomputed", "new_files")},
    }


def check_result(check: dg.AssetCheckKey, health: pd.DataFrame) -> dg.AssetCheckResult:
    """A failure only warns, so that it never hides the numbers."""
    rows = health[health["check_name"] == check.name]
    failed = int((~rows["passed"]).sum())
    worst = rows.sort_values("passed", kind="stable").head(MOST_LISTED)
    details = {
        f"{'Passed' if row.passed else 'Failed'}: {_text(row.experiment)}": _text(row.detail)
        for row in worst.itertuples()
    }
    return dg.AssetCheckResult(
        asset_key=check.asset_key,
        check_name=check.name,
        passed=not failed,
        severity=dg.AssetCheckSeverity.WARN,
        description=f"{failed:,} of {wording.counted(len(rows), 'experiment')} failed.",
        metadata={"checked": len(rows), "failed": failed} | details,
    )


def _source(work: Workspace, table: Table, source: SourceName) -> Metadata:
    files = work.loaded(source).files
    count = int(files["rows"].sum())
    first = work.engine.connection.sql(f"from {WORK}.{table.name} limit {min(count, PREVIEW_ROWS)}")
    meanings = {column.name: column.comment for column in table.columns}
    columns = [
        (name, str(kind), meanings.get(name, "A further column of the source."))
        for name, kind in zip(first.columns, first.types, strict=True)
    ]
    counts = {"files": len(files), "rejected_rows": int(files["rejected"].sum())}
    return (
        {_COLUMNS: _schema(columns)} | _place(work, table.name) | _rows(first.df(), count) | counts
    )


def _user_metrics(work: Workspace) -> Metadata:
    # A description is Markdown, so it may not repeat a metric's name.
    columns = [
        (c.name, c.type, c.comment if c in USER_METRICS.columns else "The user's own value.")
        for c in work.context.user_metrics.columns
    ]
    work.restore(USER_METRICS.name)
    first = work.engine.read(USER_METRICS.name, PREVIEW_ROWS)
    work.drop()
    count = int(work["log_populations"]["analysed"].sum())
    return {_COLUMNS: _schema(columns)} | _place(work, USER_METRICS.name) | _rows(first, count)


def _user_days(work: Workspace) -> Metadata:
    name = USER_DAYS.name
    if not (work.state.user_days and work.restore(name)):
        reason = "No metric adds up events, or users have too few a day for that to save time."
        return _place(work, name) | {_ROWS: 0, "empty_because": reason}
    first, count = work.engine.read(name, PREVIEW_ROWS), work.engine.count(name)
    work.drop()
    return _place(work, name) | _rows(first[USER_DAYS.column_names], count)


def _place(work: Workspace, name: str) -> Metadata:
    catalog = work.database.catalog_of(name)
    return {"database": dg.MetadataValue.path(work.database.path(catalog))} if catalog else {}


def _schema(columns: Sequence[tuple[str, str, str]]) -> dg.TableSchema:
    return dg.TableSchema([dg.TableColumn(*column) for column in columns])


def _rows(first: pd.DataFrame, count: int) -> Metadata:
    return {_ROWS: count} | ({"preview": _preview(first)} if len(first) else {})


def _preview(frame: pd.DataFrame) -> dg.MarkdownMetadataValue:
    """A line for each column: Dagster's own tables are slow to store, and too wide to read."""
    columns = frame.head(PREVIEW_ROWS).to_numpy(object).T
    cells = [[name, *map(_short, values)] for name, values in zip(frame, columns, strict=True)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in cells)
    return dg.MetadataValue.md(_fenced("\n".join(lines)))


def _fenced(text: str) -> str:
    """In a fence that is longer than any which a name in it could hold."""
    fence = "`" + max(re.findall("`{2,}", text), key=len, default="``")
    return f"{fence}text\n{text}\n{fence}"


def _verdicts(decisions: pd.DataFrame) -> Metadata:
    counts = {str(verdict): int(n) for verdict, n in decisions["verdict"].value_counts().items()}
    is_open = ~decisions["verdict"].isin(["ship", "do_not_ship", "invalid"])
    first = decisions.loc[is_open.sort_values(kind="stable").index[:MOST_LISTED]]
    return counts | {
        _text(f"{row.experiment} / {row.variant}"): _text(f"{row.verdict}: {row.reason}")
        for row in first.itertuples()
    }


def _forests(work: Workspace) -> Metadata:
    pooled = work["synthesis"].query("model == 'calibrated' and k > 1").head(MOST_FORESTS)
    if pooled.empty:
        return {}
    images = [forest_image(work, name).encode() for name in pooled["synthesis"]]  # type: ignore[arg-type]
    sources = [f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}" for svg in images]
    verdicts = {f"Pooled: {_text(row.synthesis)}": _text(row.reason) for row in pooled.itertuples()}
    plots = dg.MetadataValue.md("\n\n".join(f"![Forest plot]({s})" for s in sources))
    return verdicts | {"forest_plot": plots}


def _short(value: Any) -> str:
    text = _text(value)
    return text if len(text) <= _WIDEST_CELL else f"{text[: _WIDEST_CELL - 1]}…"


def _text(value: Any) -> str:
    if isinstance(value, str):
        return wording.printable(value)
    if pd.isna(value):
        return ""
    return f"{value:.6g}" if isinstance(value, float) else str(value)
