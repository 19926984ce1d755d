"""Each holdout's own lift, beside the corrected total of what was shipped while it ran."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ab_pipeline.analysis.estimates import COMPARISON
from ab_pipeline.analysis.synthesis.fit import Columns
from ab_pipeline.analysis.synthesis.impact import Impact
from ab_pipeline.analysis.synthesis.scale import interval_columns
from ab_pipeline.analysis.synthesis.selection import Catalogue
from ab_pipeline.stats.arrays import Bools, Floats
from ab_pipeline.wording import counted, lift_span, listed, percent

_NOTHING = np.zeros(0, bool), None
_LIFT = ["lift", "lift_ci_low", "lift_ci_high"]


def holdout_lifts(
    results: pd.DataFrame, overall_results: pd.DataFrame, catalogue: Catalogue
) -> pd.DataFrame:
    """At the latest look of the verdict's own test, or over everyone where there is a trigger."""
    rows = pd.concat([overall_results, results])
    rows = rows[rows.experiment.isin(catalogue.holdouts)]
    preferred = ["diluted", "direct", "sequential", "cuped", "delta", "proportion_z"]
    has_dates = catalogue.experiments.last_day.reindex(rows.experiment).notna().to_numpy()
    rows = rows[rows.method.isin(preferred) & (has_dates | (rows.method != "sequential"))]
    rows = rows.sort_values("method", key=lambda names: names.map(preferred.index), kind="stable")
    # The verdict's interval pays for daily looks, and so would agree with nearly any total.
    one_look = rows.loc[rows.method != "sequential", [*COMPARISON, *_LIFT]].dropna()
    both = rows.merge(one_look, "left", COMPARISON, suffixes=("", "_once"))
    return both.drop_duplicates(COMPARISON)


def holdout_rows(
    lifts: pd.DataFrame, catalogue: Catalogue, impact: Impact | None
) -> Iterator[Columns]:
    for holdout in lifts.to_dict("records"):
        name, measured = holdout["experiment"], np.array([holdout[key] for key in _LIFT])
        row = {key: holdout[key] for key in ("experiment", "variant", *_LIFT)} | {"launches": 0}
        found = f"The holdout '{name}' measured {_size(measured)}."
        chosen, note = _launched_during(name, catalogue, impact) if impact else _NOTHING
        if np.isnan(measured).any():
            yield row | {"reason": f"The holdout '{name}' has too little data for a lift."}
        elif not (impact and chosen.any()):
            reason = f"{found} No pooled variant is recorded as shipped while it ran."
            yield row | {"reason": reason, "note": note}
        else:
            claimed, corrected = impact.compounded(chosen)
            once = np.array([holdout[f"{key}_once"] for key in _LIFT])
            side = _side(np.log1p(once), np.log1p(corrected))
            finding = ("The two agree", "The holdout's is higher", "The holdout's is lower")[side]
            yield row | {
                "launches": chosen.sum(),
                "claimed_lift": claimed,
                **interval_columns("corrected_lift", corrected),
                "agrees": side == 0,
                "reason": f"{found} The {counted(chosen.sum(), 'variant')} shipped while it ran"
                f" should come to {_size(corrected)}. {finding}"
                f"{', by more than chance allows' if side else ' within their noise'}.",
                "note": note,
            }


def _launched_during(name: str, catalogue: Catalogue, impact: Impact) -> tuple[Bools, str | None]:
    """A launch's day is its decision's, or else its test's last."""
    experiments, names = catalogue.experiments, impact.names.experiment
    first = experiments.start_day.fillna(experiments.first_entry_day)[name]
    last = catalogue.last_day[name]
    if pd.isna(first) and pd.isna(last):
        return impact.is_shipped, "It has no dates, so all that was shipped is set beside it."
    day = experiments.decision_day.fillna(catalogue.last_day).reindex(names)
    chosen = impact.is_shipped & (day.notna() & ~(day < first) & ~(day > last)).to_numpy()
    notes = []
    if late := (chosen & (day > first).to_numpy()).sum():
        notes.append(
            f"{late:,} of them went live after it began, so its lift over the whole run can be"
            " smaller than their total."
        )
    if (undated := impact.is_shipped & day.isna().to_numpy()).any():
        notes.append(f"Not counted, since the decision has no date: {listed(names[undated])}.")
    return chosen, " ".join(notes) or None


def _side(one: Floats, other: Floats) -> int:
    """1 or -1 where the interval of the difference leaves out 0. Each is an estimate and bounds."""
    gap = one[0] - other[0]
    is_above = gap > np.hypot(one[0] - one[1], other[2] - other[0])
    return int(is_above) - int(-gap > np.hypot(one[2] - one[0], other[0] - other[1]))


def _size(lifts: Floats) -> str:
    return f"{percent(lifts[0])} ({lift_span(*lifts[1:])})"
