"""What the effect among a trigger's users comes to over everyone who was assigned."""

import pandas as pd

from ab_pipeline.analysis.estimates import CELL, Pairs
from ab_pipeline.analysis.outputs import produces
from ab_pipeline.analysis.results import effects
from ab_pipeline.config.project import Config
from ab_pipeline.tables.entries import OVERALL_RESULTS
from ab_pipeline.tables.internal import EVERYONE, TRIGGERED

_COMPARISON = ["experiment", "metric", "variant"]


@produces(OVERALL_RESULTS)
def overall_results(
    config: Config, experiments: pd.DataFrame, assigned_statistics: pd.DataFrame
) -> pd.DataFrame:
    if assigned_statistics.empty:
        return pd.DataFrame()
    pairs = Pairs(config, assigned_statistics, CELL)
    rows = effects(pairs.rows("delta", pairs.plain), experiments)
    rows = rows.assign(users=rows["control_users"] + rows["variant_users"])
    direct, triggered = (
        rows[rows["dimension_key"] == key].set_index(_COMPARISON) for key in (EVERYONE, TRIGGERED)
    )
    rate = triggered["users"].reindex(direct.index, fill_value=0) / direct["users"]
    direct = direct.assign(method="direct", trigger_rate=rate)
    means = [n for n, m in config.metrics.items() if m.is_per_user and not m.skips_users]
    triggered = triggered[triggered.index.isin(means, level="metric")]
    both = pd.concat([_diluted(direct.loc[triggered.index], triggered), direct])
    return both.reset_index().sort_values(_COMPARISON, kind="stable")


def _diluted(everyone: pd.DataFrame, triggered: pd.DataFrame) -> pd.DataFrame:
    """The variant did nothing to the others, so their noise need not enter."""
    rate, baseline = everyone["trigger_rate"], everyone["control_value"].abs()
    share_of_total = rate * triggered["control_value"].abs() / baseline
    return everyone.assign(
        method="diluted",
        lift=rate * triggered["difference"] / baseline,
        **{name: triggered[name] for name in ("p_value", "note")},
        **{name: rate * triggered[name] for name in ("difference", "ci_low", "ci_high")},
        **{name: share_of_total * triggered[name] for name in ("lift_ci_low", "lift_ci_high")},
    )
