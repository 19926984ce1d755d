"""Syntheses as they are printed in a terminal."""

from collections.abc import Iterable

import pandas as pd
from rich.table import Table

from ab_pipeline.cli.terminal import Tables, cell, console, span_cell, table, text
from ab_pipeline.wording import bare_p_value, listed, number, p_value, percent

MODEL_NAMES = {
    "dersimonian_laird": "ABSynthesis",
    "fixed": "Fixed effect",
    "reml_knapp_hartung": "REML, Knapp-Hartung",
    "calibrated": "Calibrated",
}
SCALE_NAMES = {"smu": "SSMU", "log_ratio": "Log ratio"}
MOST_WINNERS = 5


def show_syntheses(tables: Tables) -> None:
    out = console()
    for name in tables["synthesis"].synthesis.unique():
        own = {key: t[t.synthesis == name] for key, t in tables.items() if "synthesis" in t}
        calibrated = {key: t[t.model == "calibrated"] for key, t in own.items() if "model" in t}
        verdict = calibrated["synthesis"].iloc[0]
        out.print(text(f"Synthesis of {name}: {verdict.verdict.replace('_', ' ')}", "bold"))
        for part in (
            *verdict[["reason", "note"]].dropna(),
            "",
            *_winners(own),
            *own["synthesis_holdouts"][["reason", "note"]].stack().dropna(),
            *_moderators(calibrated),
            *_robustness(calibrated),
            *_relations(tables, verdict.metric),
            "",
            *([_models(own["synthesis"])] if verdict.k > 1 else []),
        ):
            out.print(text(part) if isinstance(part, str) else part)


def _models(rows: pd.DataFrame) -> Table:
    return table(
        "The models side by side. The calibrated one gives the verdict.",
        ["Model", "Tests", "Lift", "Interval", "p", "I²", SCALE_NAMES[rows.scale.iloc[0]]],
        (
            [
                MODEL_NAMES[row.model],
                f"{row.k:,}",
                cell(row.lift, percent),
                span_cell(row.lift_ci_low, row.lift_ci_high),
                cell(row.p_value, bare_p_value),
                cell(row.i2, "{:.0%}".format),
                cell(row.ssmu, number),
            ]
            for row in rows[::-1].itertuples()
        ),
    )


def _moderators(tables: Tables) -> Iterable[str | Table]:
    for tag, groups in tables["synthesis_subgroups"].groupby("tag", sort=False):
        yield f"Do the tests differ by {tag}? {cell(groups.p_difference.iloc[0], p_value)}"
        yield table(
            "",
            [str(tag), "Tests", "Lift", "Interval"],
            (
                [
                    row.value,
                    f"{row.k:,}",
                    cell(row.lift, percent),
                    span_cell(row.lift_ci_low, row.lift_ci_high),
                ]
                for row in groups.itertuples()
            ),
        )
    for moderators, terms in tables["synthesis_regression"].groupby("moderators", sort=False):
        first = terms.iloc[0]
        if pd.isna(first.p_moderators):
            yield f"No meta-regression on {moderators}. {first.note}"
            continue
        explained = f", R² {first.r2:.0%}" if pd.notna(first.r2) else ""
        yield f"Meta-regression on {moderators}: {p_value(first.p_moderators)}{explained}"
        yield table(
            "",
            ["Term", "Coefficient", "Std. error", "p"],
            (
                [
                    row.term,
                    number(row.coefficient),
                    number(row.std_error),
                    bare_p_value(row.p_value),
                ]
                for row in terms.itertuples()
            ),
        )


def _robustness(tables: Tables) -> Iterable[str]:
    without, so_far = tables["synthesis_leave_one_out"], tables["synthesis_cumulative"]
    if len(without):
        pivotal = without.experiment[without.changes_conclusion]
        which = "any one of " if len(pivotal) > 1 else ""
        outcome = f"changes without {which}{listed(pivotal)}" if len(pivotal) else "holds"
        lifts = span_cell(without.lift.min(), without.lift.max())
        yield f"Without any one test, the lift is {lifts}. The conclusion {outcome}."
        half = so_far.iloc[(len(so_far) - 1) // 2]
        yield (
            f"After {half.k:,} of {len(so_far):,} tests the lift was {cell(half.lift, percent)} "
            f"({span_cell(half.lift_ci_low, half.lift_ci_high)})."
        )
    for row in tables["synthesis_asymmetry"].dropna(subset="p_value").itertuples():
        finding = row.note if pd.notna(row.note) else "Small and large tests show like effects."
        yield f"Funnel asymmetry: {p_value(row.p_value)}. {finding}"


def _relations(tables: Tables, goal: str) -> Iterable[str]:
    if (relations := tables.get("metric_relations")) is not None:
        is_found = (relations.ci_low > 0) | (relations.ci_high < 0)
        yield from relations.reason[is_found & (relations.goal == goal)]


def _winners(tables: Tables) -> Iterable[str | Table]:
    impact, variants = tables["synthesis_impact"].iloc[0], tables["synthesis_variants"]
    if variants.empty:
        return
    yield " ".join(impact[["reason", "note"]].dropna())
    chosen = variants[variants.winner | variants.shipped]
    largest = chosen.loc[chosen.corrected_lift.abs().nlargest(MOST_WINNERS).index]
    rows = [
        [
            f"{row.experiment}: {row.variant}",
            cell(row.claimed_lift, percent),
            cell(row.corrected_lift, percent),
            span_cell(row.corrected_lift_low, row.corrected_lift_high),
        ]
        for row in largest.itertuples()
    ]
    if rows and variants.experiment.nunique() > 1:
        yield table("", ["Largest lifts", "Claimed", "Corrected", "Interval"], rows)
