"""What `run` prints: a line for each verdict, then what needs attention, and more on request."""

from collections.abc import Iterator, Sized
from pathlib import Path
from typing import Any

import pandas as pd
from rich.console import RenderableType
from rich.padding import Padding
from rich.text import Text

from ab_pipeline.assets.publishing import Outcome
from ab_pipeline.cli.synthesis_text import show_syntheses
from ab_pipeline.cli.terminal import console, print_json, rejections, table, text
from ab_pipeline.report.comparisons import Comparisons
from ab_pipeline.report.display import Tables, lift_texts, metric_columns, prose
from ab_pipeline.report.terms import VERDICTS
from ab_pipeline.warehouse.published import database_path, report_path
from ab_pipeline.wording import counted

MOST_ROWS = 60
_WIDEST_PADDED = 44
"""A longer name pushes its own line out, rather than all of them."""
_STYLES = {"ship": "bold green", "do_not_ship": "bold red", "invalid": "bold yellow"}


def print_summary(folder: Path, outcome: Outcome, *, details: bool) -> None:
    out, tables, comparisons = console(), outcome.tables, Comparisons(outcome.tables)
    for line in _verdicts(comparisons, details):
        out.print(line, soft_wrap=isinstance(line, Text))
    out.print()
    if details:
        out.print(*_metrics(comparisons.headlines), sep="\n")
        show_syntheses(tables)
    elif pooled := _syntheses(tables):
        out.print(*pooled, "", sep="\n", soft_wrap=True)
    if problems := _problems(outcome, comparisons.failures):
        for part in (text("Needs attention", "bold"), *problems, ""):
            out.print(part)
    out.print(text(_work_done(tables["runs"].iloc[-1]), "dim"))
    if not details:
        out.print(text("For the reasons and all metrics: ab-pipeline run --details", "dim"))
    out.print(text(f"Results: {database_path(folder)}"), soft_wrap=True)
    out.print(text(f"Report: {report_path(folder)}"), soft_wrap=True)


def print_for_scripts(outcome: Outcome) -> None:
    """The rows of `decisions`, each with its experiment's failed checks.

    An experiment that failed a check and has no verdict gets a row too, or a script would miss it.
    """
    decisions, failures = outcome.tables["decisions"], Comparisons(outcome.tables).failures
    checks: dict[str, list[dict[str, Any]]] = {}
    for check in failures[["experiment", "check_name", "invalidates", "detail"]].to_dict("records"):
        checks.setdefault(check.pop("experiment"), []).append(check)
    unjudged = failures[~failures["experiment"].isin(decisions["experiment"])]
    unjudged = unjudged.drop_duplicates("experiment").rename(columns={"detail": "reason"})
    rows = pd.concat([decisions, unjudged[["experiment", "reason"]].assign(verdict="no_verdict")])
    rows["decided_on"] = rows["decided_on"].dt.date
    print_json(rows.assign(failed_checks=[checks.get(name, []) for name in rows["experiment"]]))
    for problem in _problems(outcome, failures):
        console(stderr=True).print(problem)


def _work_done(run: pd.Series) -> str:
    new, recomputed = (
        len(lines.splitlines()) for lines in run[["new_files", "recomputed"]].fillna("")
    )
    archived = f", {run['archived']:,} from the archive" if run["archived"] else ""
    return (
        f"Run {run['run']}: {counted(run['files'], 'file')} ({new:,} new or changed),"
        f" {counted(run['rows'], 'row')}, {counted(run['experiments'], 'experiment')}"
        f" ({recomputed:,} computed from logs{archived}), {run['seconds']:.1f} s."
    )


def _verdicts(comparisons: Comparisons, with_reasons: bool) -> Iterator[RenderableType]:
    rank = {verdict: at for at, verdict in enumerate(VERDICTS)}
    verdicts = comparisons.verdicts.sort_values("experiment", kind="stable").sort_values(
        "verdict", key=lambda words: words.map(rank), kind="stable"
    )
    counts = verdicts["verdict"].value_counts(sort=False)
    tally = ", ".join(f"{n:,} {verdict}" for verdict, n in counts.items())
    yield text(f"Verdicts: {tally or 'none. The failed health checks below say why.'}", "bold")
    shown, experiments = verdicts[:MOST_ROWS], comparisons.tables["experiments"]
    holdouts = experiments.loc[experiments["is_holdout"].fillna(False), "experiment"]
    marks = shown["experiment"].isin(holdouts).map({True: " (holdout)", False: ""})
    names = [f"{r.experiment} / {r.variant}{marks[r.Index]}" for r in shown.itertuples()]
    width = min(max(map(len, names), default=0), _WIDEST_PADDED)
    for row, name, lift in zip(shown.itertuples(), names, lift_texts(shown), strict=True):
        finding = "a health check failed" if row.is_invalid else f"{row.metric} {lift}"
        yield Text.assemble(
            text(f"{row.verdict:<14}", _STYLES.get(row.verdict, "bold")),
            text(f"{name:<{width}}  {finding}"),
            text(f"; {row.remark}" if row.remark else "", "dim"),
        )
        if with_reasons:
            yield Padding(text(prose(row.reason), "dim"), (0, 0, 0, 14), expand=False)
    yield from _more(verdicts, "decisions")


def _metrics(headlines: pd.DataFrame) -> Iterator[RenderableType]:
    valid = headlines[~headlines["is_invalid"]]
    shown = valid.sort_values(["experiment", "variant"], kind="stable")[:MOST_ROWS]
    columns = metric_columns(shown)
    rows = zip(*columns.values(), strict=True)
    yield table("All metrics, by the verdict's own test", list(columns), rows)
    yield from _more(valid, "results")


def _syntheses(tables: Tables) -> list[Text]:
    pooled = tables["synthesis"].query("model == 'calibrated' and k > 1")
    sentences = pooled["reason"][:MOST_ROWS].str.replace(r"(?s)\. [A-Z].*", ".", regex=True)
    return [text(f"Synthesis: {sentence}") for sentence in sentences]


def _problems(outcome: Outcome, failures: pd.DataFrame) -> list[RenderableType]:
    return [
        *_failed_checks(failures),
        *_rejections(outcome.tables),
        *_changed_verdicts(outcome.changed_verdicts),
        *(text(notice, "yellow") for notice in outcome.notices),
    ]


def _failed_checks(failures: pd.DataFrame) -> Iterator[RenderableType]:
    for row in failures[:MOST_ROWS].itertuples():
        style = "red" if row.invalidates else "yellow"
        failed = text(f"{row.experiment} failed {row.check_name}. ", style)
        yield Text.assemble(failed, prose(row.detail))
    yield from _more(failures, "health")


def _changed_verdicts(verdicts: list[str]) -> Iterator[RenderableType]:
    if verdicts:
        yield text(f"{counted(len(verdicts), 'verdict')} changed since the last run", "bold yellow")
        yield from (text(f"  {line}") for line in verdicts[:MOST_ROWS])
        yield from _more(verdicts, "runs")


def _rejections(tables: Tables) -> Iterator[RenderableType]:
    if len(rejected := tables["rejected_rows"]):
        yield rejections(rejected, tables["source_files"]["rejected"].sum(), "in rejected_rows")


def _more(rows: Sized, table_name: str) -> Iterator[RenderableType]:
    if len(rows) > MOST_ROWS:
        yield text(f"... and {len(rows) - MOST_ROWS:,} more in the table {table_name}.")
