"""Whether the arms reach a trigger alike."""

import numpy as np
import pandas as pd
from scipy import special

from ab_pipeline.analysis.logs.populations import ARM_KEY
from ab_pipeline.analysis.outputs import produces
from ab_pipeline.tables.entries import TRIGGER_RATES


@produces(TRIGGER_RATES)
def trigger_rates(arms: pd.DataFrame, trigger_sums: pd.DataFrame) -> pd.DataFrame:
    """A score test of each arm against the others, within phases and over buckets of units."""
    sums = trigger_sums

    def of_phase(values: pd.Series) -> pd.Series:
        return values.groupby([sums["experiment_key"], sums["phase"]]).transform("sum")

    everyone = of_phase(sums["users"])
    rate, share = of_phase(sums["triggered"]) / everyone, sums["users"] / everyone
    own = sums["triggered_squared"] - 2 * rate * sums["product"] + rate**2 * sums["users_squared"]
    both = of_phase(own)
    scores = sums.assign(
        excess=sums["triggered"] - rate * sums["users"],
        pooled=share * (1 - share) * both,
        separate=(1 - share) ** 2 * own + share**2 * (both - own),
    )
    totals = scores.groupby(ARM_KEY, as_index=False).sum()
    # Each of the two variances is too small where a small arm has, or lacks, a rare trigger.
    error = np.sqrt(totals[["pooled", "separate"]].max(axis=1))
    statistic = (totals["excess"] / error).where(error > 0, 0)
    return arms.merge(totals.assign(p_value=2 * special.ndtr(-statistic.abs())), on=ARM_KEY)
