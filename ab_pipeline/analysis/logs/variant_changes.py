"""When the users who saw several variants changed from one to another."""

import numpy as np
import pandas as pd

from ab_pipeline.analysis.outputs import produces
from ab_pipeline.tables.entries import VARIANT_CHANGES


@produces(VARIANT_CHANGES)
def variant_changes(analysis_windows: pd.DataFrame, return_hours: pd.DataFrame) -> pd.DataFrame:
    """A new randomisation lies inside the gap of everyone whom it moved, whenever they come back.

    So it is looked for at the hour that most gaps with a change of variant span.
    """
    names = dict(analysis_windows[["experiment_key", "experiment"]].to_numpy())
    rows = []
    for key, own in return_hours.astype("int64").groupby("experiment_key"):
        hours = own.sort_values("hour_number")
        before = hours.cumsum() - hours
        returned = (before["gaps_begun"] - before["gaps_ended"]).to_numpy()
        changed = (before["switches_begun"] - before["switches_ended"]).to_numpy()
        if changed.any():
            at = np.flatnonzero(changed == changed.max())[-1]
            when = hours["first_switch_at"].iloc[at], before["new_users"].iloc[at]
            then = np.array([returned[at], changed[at]])
            at_other_times = hours[["gaps_ended", "switches_ended"]].sum() - then
            rows.append((names[key], *when, *then, *at_other_times))
    return pd.DataFrame(rows, columns=VARIANT_CHANGES.column_names)
