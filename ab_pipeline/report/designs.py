"""What an experiment's page says of its unit of randomisation, and of the phases of its ramp."""

import pandas as pd

from ab_pipeline.report.display import Tables, View, count, plain, share, texts, view
from ab_pipeline.report.embedding import keys
from ab_pipeline.wording import counted, number


def design_views(tables: Tables) -> dict[str, View]:
    rows = tables["phase_populations"]
    if rows.empty:
        return {name: {"experiment_key": []} for name in ("design_rules", "phases")}
    primaries = tables["experiments"][["experiment", "primary_metric"]]
    arms = tables["arm_statistics"].merge(primaries).query("metric == primary_metric")
    effects = arms.groupby("experiment")["design_effect"].mean()
    rules = rows.groupby("experiment").agg(
        unit=("unit", "first"), units=("units", "sum"), phases=("start", "nunique")
    )
    rules["rule"] = [
        _rule(r.unit, r.units, r.phases, effects.get(r.Index)) for r in rules.itertuples()
    ]
    rules = rules.reset_index()
    units = rows["units"].astype(float)
    found = units / units.groupby([rows["experiment"], rows["phase"]]).transform("sum")
    columns = view(rows, "variant", planned_share=share, units=count, users=count)
    return {
        "design_rules": keys(rules) | view(rules, "rule"),
        "phases": (keys(rows) | columns)
        | {"start": texts(rows["start"].fillna("the start"), plain), "share": texts(found, share)},
    }


def _rule(unit: str | None, units: int, phases: int, design_effect: float | None) -> str:
    sentences = []
    if pd.notna(unit):
        sentences.append(
            f"It was randomised by {unit}, so the intervals and the sample ratio rest on"
            f" {counted(units, 'unit')}, and not on their users."
        )
        if design_effect is not None and design_effect >= 1.05:
            sentences.append(
                f"That multiplies the primary metric's variance by {number(design_effect, 2)}."
            )
    if phases:
        sentences.append(
            f"It was ramped in {counted(phases, 'phase')}. The arms are compared within each phase"
            " of entry, so their values are weighted means, and differ from plain averages."
        )
    return " ".join(sentences)
