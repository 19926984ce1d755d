"""What to take from the per-user effects: whether they vary, and who gains and loses most."""

from typing import Any

import pandas as pd

from ab_pipeline.analysis.bayesian.wording import interval
from ab_pipeline.wording import listed, signed


def variation(drivers: pd.DataFrame, groups: pd.DataFrame, better: str) -> dict[str, Any]:
    """Groups are named only where the effect varies, and by the cautious end of their interval."""
    names = drivers.loc[drivers["is_driver"], "covariate"].tolist()
    found = {"effect_varies": bool(names), "p_variation": drivers["p_adjusted"].min()}
    if not names:
        return found
    candidates = groups[groups["covariate"].isin(names)]
    highest, lowest = candidates["effect_low"].idxmax(), candidates["effect_high"].idxmin()
    if highest == lowest:  # one large group can have both of the tightest ends
        highest, lowest = candidates["effect"].idxmax(), candidates["effect"].idxmin()
    best, worst = (highest, lowest) if better == "higher" else (lowest, highest)
    return found | {
        "drivers": ", ".join(names),
        "driver_names": names,
        "best_group": groups.at[best, "user_group"],
        "best_group_effect": groups.at[best, "effect"],
        "worst_group": groups.at[worst, "user_group"],
        "worst_group_effect": groups.at[worst, "effect"],
    }


def summary_clause(row: dict[str, Any], alpha: float) -> str:
    if "average_effect" not in row:
        return f"there are no per-user effects of '{row['variant']}'"
    ends = signed(row["average_effect_low"]), signed(row["average_effect_high"])
    average = (
        f"on average '{row['variant']}' changes {row['metric']} by {signed(row['average_effect'])}"
        f" a user ({interval(*ends, alpha)})"
    )
    if not row["effect_varies"]:
        return f"{average}, and nothing shows that this differs between users, so treat them alike"
    return (
        f"{average}, but this varies with {listed(row['driver_names'])}:"
        f" it does best where {row['best_group']} ({signed(row['best_group_effect'])})"
        f" and worst where {row['worst_group']} ({signed(row['worst_group_effect'])})"
    )
