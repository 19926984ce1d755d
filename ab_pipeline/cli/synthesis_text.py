"""Syntheses as they are printed in a terminal."""

from collections.abc import Iterator
from functools import partial

import pandas as pd
from rich.table import Table

from ab_pipeline.cli.terminal import console, table_of, text
from ab_pipeline.report.display import Tables, View, count, lift_spans, texts
from ab_pipeline.report.syntheses import calibrated_rows, models_of, robustness
from ab_pipeline.report.terms import MODELS
from ab_pipeline.wording import bare_p_value, number, p_value, percent

SCALE_NAMES = {"smu": "SSMU", "log_ratio": "Log ratio"}
MOST_WINNERS = 5


def show_syntheses(tables: Tables) -> None:
    out = console()
    for name in tables["synthesis"].synthesis.unique():
        own, models = partial(calibrated_rows, tables, name), models_of(tables, name)
        verdict = models.iloc[0]
        out.print(text(f"Synthesis of {name}: {verdict.verdict.replace('_', ' ')}", "bold"))
        for part in (
            *verdict[["reason", "note"]].dropna(),
            "",
            *_winners(own("impact").iloc[0], own("variants")),
            *own("holdouts")[["reason", "note"]].stack().dropna(),
            *_subgroups(own("subgroups")),
            *_regressions(own("regression")),
            *_robustness(own("leave_one_out"), own("cumulative"), own("asymmetry")),
            *_relations(tables, verdict.metric),
            "",
            *([_models(models)] if verdict.k > 1 else []),
        ):
            out.print(text(part) if isinstance(part, str) else part)


def _pooled(rows: pd.DataFrame) -> View:
    return {
        "Tests": texts(rows.k, count),
        "Lift": texts(rows.lift, percent),
        "Interval": lift_spans(rows, "lift_ci"),
    }


def _models(rows: pd.DataFrame) -> Table:
    columns = {
        "Model": texts(rows.model.map(MODELS)),
        **_pooled(rows),
        "p": texts(rows.p_value, bare_p_value),
        "I²": texts(rows.i2, "{:.0%}".format),
        SCALE_NAMES[rows.scale.iloc[0]]: texts(rows.ssmu, number),
    }
    return table_of("The models side by side. The calibrated one gives the verdict.", columns)


def _subgroups(subgroups: pd.DataFrame) -> Iterator[str | Table]:
    for tag, groups in subgroups.groupby("tag", sort=False):
        yield f"Do the tests differ by {tag}? {texts(groups.p_difference, p_value)[0] or '-'}"
        yield table_of("", {"Value": texts(groups.value), **_pooled(groups)})


def _regressions(regressions: pd.DataFrame) -> Iterator[str | Table]:
    for moderators, terms in regressions.groupby("moderators", sort=False):
        first = terms.iloc[0]
        if pd.isna(first.p_moderators):
            yield f"No meta-regression on {moderators}. {first.note}"
            continue
        explained = f", R² {first.r2:.0%}" if pd.notna(first.r2) else ""
        yield f"Meta-regression on {moderators}: {p_value(first.p_moderators)}{explained}"
        columns = {
            "Term": texts(terms.term),
            "Coefficient": texts(terms.coefficient, number),
            "Std. error": texts(terms.std_error, number),
            "p": texts(terms.p_value, bare_p_value),
        }
        yield table_of("", columns)


def _robustness(
    leave_one_out: pd.DataFrame, so_far: pd.DataFrame, asymmetry: pd.DataFrame
) -> Iterator[str]:
    if sentence := robustness(leave_one_out):
        yield sentence
        half = _pooled(so_far.iloc[[(len(so_far) - 1) // 2]])
        tests, lift, span = (cells[0] or "-" for cells in half.values())
        yield f"After {tests} of {len(so_far):,} tests the lift was {lift} ({span})."
    for row in asymmetry.dropna(subset="p_value").itertuples():
        finding = row.note if pd.notna(row.note) else "Small and large tests show like effects."
        yield f"Funnel asymmetry: {p_value(row.p_value)}. {finding}"


def _relations(tables: Tables, goal: str) -> Iterator[str]:
    if (relations := tables.get("metric_relations")) is not None:
        is_found = (relations.ci_low > 0) | (relations.ci_high < 0)
        yield from relations.reason[is_found & (relations.goal == goal)]


def _winners(impact: pd.Series, variants: pd.DataFrame) -> Iterator[str | Table]:
    if variants.empty:
        return
    yield " ".join(impact[["reason", "note"]].dropna())
    chosen = variants[variants.winner | variants.shipped]
    largest = chosen.loc[chosen.corrected_lift.abs().nlargest(MOST_WINNERS).index]
    if len(largest) and variants.experiment.nunique() > 1:
        columns = {
            "Largest lifts": texts(largest.experiment + ": " + largest.variant),
            "Claimed": texts(largest.claimed_lift, percent),
            "Corrected": texts(largest.corrected_lift, percent),
            "Interval": lift_spans(largest, "corrected_lift"),
        }
        yield table_of("", columns)
