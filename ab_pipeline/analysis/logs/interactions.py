"""The other experiments that an experiment's results are broken down by."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from ab_pipeline.analysis.frames import floats, with_controls
from ab_pipeline.analysis.logs.populations import ARM_KEY
from ab_pipeline.analysis.logs.weeks import bucket_arms
from ab_pipeline.analysis.outputs import produces
from ab_pipeline.config.project import Config
from ab_pipeline.errors import UserError, did_you_mean
from ab_pipeline.metrics.context import TemplateContext
from ab_pipeline.stats.estimates import Estimate
from ab_pipeline.tables.exposure import INTERACTION_ARMS, UNEVEN_ENTRIES

_UNEVEN = 0.001
"""The p-value below which a treatment has changed who enters the other experiment."""
_ENDS = ("entries_until", "variants_until")


@produces(INTERACTION_ARMS)
def interaction_arms(
    config: Config,
    context: TemplateContext,
    analysis_windows: pd.DataFrame,
    arms: pd.DataFrame,
    arm_keys: pd.DataFrame,
    archived: Collection[str],
) -> pd.DataFrame:
    """`analysis_windows` still has the archived experiments, whose logs serve while they last."""
    if not context.interactions:
        return pd.DataFrame()
    logged = list(analysis_windows["experiment"])
    spelled = {name.casefold(): name for name in logged} | {name: name for name in logged}
    known, pairs = [*logged, *config.experiments, *archived], []
    for key, other in context.interactions.items():
        if other.casefold() not in map(str.casefold, known):
            raise UserError(
                f"there is no experiment '{other}'.{did_you_mean(other, known)}",
                "If it has not begun yet, give it an entry under `experiments`.",
                key="interactions",
            )
        found = spelled.get(other, spelled.get(other.casefold()))
        pairs += [
            (name, key, found)
            for name in logged
            if name != found and other in config.experiment(name).interactions
        ]
    rows = pd.DataFrame(pairs, columns=["experiment", "dimension_key", "other"], dtype=object)
    others = arm_keys[~arm_keys["is_ignored"]].merge(arms).merge(analysis_windows)
    others = others.rename(columns={"experiment": "other", "variant": "segment"})
    own = analysis_windows[["experiment", "experiment_key", "events_until"]]
    rows = rows.merge(own).merge(others.drop(columns=own.columns[1:]), on="other")
    # What a user is given after this experiment's last event cannot bear on it.
    ends = {end: np.minimum(rows[end], rows["events_until"]) for end in _ENDS}
    return rows.assign(**ends).sort_values(INTERACTION_ARMS.column_names)


@produces(UNEVEN_ENTRIES)
def uneven_entries(arms: pd.DataFrame, later_entries: pd.DataFrame | None) -> pd.DataFrame:
    if later_entries is None or later_entries.empty:
        return pd.DataFrame()
    buckets = bucket_arms(later_entries, ["experiment_key", "dimension_key"])
    value, variance, freedom = buckets.ratio(*floats(later_entries, "later_users", "users"))
    shares = later_entries[[*ARM_KEY, "dimension_key"]].drop_duplicates()
    shares = shares.assign(units=freedom + 1, value=value, variance=variance).merge(arms)
    controls, treatments = with_controls(shares, ["experiment", "dimension_key"])
    sides = (floats(side, "units", "value", "variance") for side in (controls, treatments))
    estimate = Estimate.of_independent_arms(*zip(*sides, strict=True)).cautious()
    rows = treatments.assign(control_share=controls["value"], variant_share=treatments["value"])
    return rows[estimate.p_value() < _UNEVEN]
