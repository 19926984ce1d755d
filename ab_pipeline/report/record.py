"""What the team wrote down about an experiment: who owns it, what it expected, and what it did."""

from typing import Any

import pandas as pd

from ab_pipeline.report.display import View, day, plain, view

_DEPARTURES = {"against": ", against the verdict", "unsupported": ", with no verdict to support it"}


def record(experiments: pd.DataFrame, review: pd.DataFrame) -> View:
    decided = experiments[experiments["shipped_variant"].notna()]
    decided = decided.merge(review[["experiment", "agreement"]], on="experiment", how="left")
    decisions = {row.experiment: plain(_decision(row)) for row in decided.itertuples()}
    return view(experiments, "description", "owner", "hypothesis", "decision_note") | {
        "decision": [decisions.get(name, "") for name in experiments["experiment"].tolist()],
        "is_holdout": experiments["is_holdout"].fillna(False).tolist(),
    }


def _decision(row: Any) -> str:
    action = "Kept" if row.shipped_variant == row.control else "Shipped"
    when = f" on {day(row.decision_day)}" if pd.notna(row.decision_day) else ""
    return f"{action} {row.shipped_variant}{when}{_DEPARTURES.get(row.agreement, '')}."
