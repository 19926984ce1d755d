"""What `run` prints: the verdicts first, then the numbers, then what needs attention."""

from collections.abc import Iterator, Sized
from pathlib import Path

import pandas as pd
from rich.console import RenderableType
from rich.padding import Padding
from rich.text import Text

from ab_pipeline.assets.publishing import Outcome
from ab_pipeline.cli.synthesis_text import SCALE_NAMES
from ab_pipeline.cli.terminal import Tables, cell, console, rejections, span_cell, table, text
from ab_pipeline.warehouse.published import database_path, report_path
from ab_pipeline.wording import bare_p_value, counted, number, p_value, percent

MOST_ROWS = 60
_STYLES = {"ship": "bold green", "do_not_ship": "bold red", "invalid": "bold yellow"}


def print_summary(folder: Path, outcome: Outcome, *, only_problems: bool) -> None:
    tables = outcome.tables
    problems = [
        *_failed_checks(tables["health"]),
        *_rejections(tables),
        *_changes(outcome.changed_verdicts),
        *(text(notice, "yellow") for notice in outcome.notices),
    ]
    if only_problems:
        console(stderr=True).print(*problems, sep="\n", end="\n" * bool(problems))
        return
    out = console()
    for part in [
        *_verdicts(tables["decisions"]),
        *_results(tables),
        *_syntheses(tables),
        *problems,
    ]:
        out.print(part)
    out.print(text(_work_done(tables["runs"].iloc[-1]), "dim"))
    out.print(text(f"Results: {database_path(folder)}"), soft_wrap=True)
    out.print(text(f"Report: {report_path(folder)}"), soft_wrap=True)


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


def _changes(verdicts: list[str]) -> Iterator[RenderableType]:
    if verdicts:
        yield text(f"{counted(len(verdicts), 'verdict')} changed since the last run", "bold yellow")
        yield from (text(f"  {line}") for line in verdicts[:MOST_ROWS])
        yield from _more(verdicts, "runs")


def _verdicts(decisions: pd.DataFrame) -> Iterator[RenderableType]:
    counts = [f"{n:,} {verdict}" for verdict, n in decisions["verdict"].value_counts().items()]
    tally = ", ".join(counts) or "none. The failed health checks below say why."
    yield text(f"Verdicts: {tally}", "bold")
    for row in decisions[:MOST_ROWS].itertuples():
        verdict = text(f"{row.verdict:<14}", _STYLES.get(row.verdict, "bold"))
        yield Text.assemble(verdict, text(f"{row.experiment} / {row.variant}"))
        yield Padding(text(row.reason, "dim"), (0, 0, 0, 14), expand=False)
    yield from _more(decisions, "decisions")
    yield ""


def _results(tables: Tables) -> Iterator[RenderableType]:
    results = tables["results"]
    plain = results[results["method"].isin(["delta", "proportion_z"])]
    rows = [
        (
            f"{row.experiment} / {row.variant}",
            row.metric,
            cell(row.control_value, number),
            cell(row.variant_value, number),
            cell(row.lift, percent),
            span_cell(row.lift_ci_low, row.lift_ci_high),
            cell(row.p_value, bare_p_value),
        )
        for row in plain[:MOST_ROWS].itertuples()
    ]
    headers = ("experiment", "metric", "control", "variant", "lift", "interval", "p")
    if rows:
        yield table("Results, for one look and without CUPED", headers, rows)
    yield from _more(plain, "results")


def _syntheses(tables: Tables) -> Iterator[RenderableType]:
    synthesis = tables["synthesis"]
    pooled = synthesis[(synthesis["model"] == "dersimonian_laird") & (synthesis["k"] > 1)]
    calibrated = synthesis[synthesis["model"] == "calibrated"].set_index("synthesis")
    for row in pooled[:MOST_ROWS].itertuples():
        yield text(f"Synthesis of {row.synthesis}, over {counted(row.k, 'test')}", "bold")
        figures = f"{number(row.ssmu)} ({number(row.ci_low)} to {number(row.ci_high)})"
        yield text(f"ABSynthesis: {SCALE_NAMES[row.scale]} {figures}, {p_value(row.p_value)}.")
        yield text(calibrated.loc[row.synthesis, "reason"])
        yield ""


def _failed_checks(health: pd.DataFrame) -> Iterator[RenderableType]:
    failed = health[~health["passed"]].sort_values("invalidates", ascending=False, kind="stable")
    if len(failed):
        rows = failed[:MOST_ROWS][["experiment", "check_name", "detail"]].to_numpy()
        yield table("Failed health checks", ("experiment", "check", "detail"), rows)
        yield from _more(failed, "health")


def _rejections(tables: Tables) -> Iterator[RenderableType]:
    if len(rejected := tables["rejected_rows"]):
        yield rejections(rejected, tables["source_files"]["rejected"].sum(), "in rejected_rows")


def _more(rows: Sized, table_name: str) -> Iterator[RenderableType]:
    if len(rows) > MOST_ROWS:
        yield text(f"... and {len(rows) - MOST_ROWS:,} more in the table {table_name}.")
