"""What the effect among a trigger's users comes to over everyone who was assigned."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ab_pipeline.analysis.estimates import GROUP, delta_estimates, estimate_of
from ab_pipeline.analysis.frames import COMPARISON, floats, of_primary_metric, setting_of
from ab_pipeline.analysis.outputs import produces
from ab_pipeline.analysis.results import effects
from ab_pipeline.config.project import Config
from ab_pipeline.tables.entries import OVERALL_RESULTS
from ab_pipeline.tables.internal import EVERYONE, TRIGGERED
from ab_pipeline.wording import number, percent


@produces(OVERALL_RESULTS)
def overall_results(
    config: Config, experiments: pd.DataFrame, assigned_statistics: pd.DataFrame
) -> pd.DataFrame:
    if assigned_statistics.empty:
        return pd.DataFrame()
    rows = effects(delta_estimates(assigned_statistics, GROUP), experiments)
    users = rows["control_users"] + rows["variant_users"]
    rows = rows.assign(users=users, alpha=setting_of(rows, experiments, "alpha"))
    direct, triggered = (
        rows[rows["dimension_key"] == key].set_index(COMPARISON) for key in (EVERYONE, TRIGGERED)
    )
    rate = triggered["users"].reindex(direct.index, fill_value=0) / direct["users"]
    direct = direct.assign(method="direct", trigger_rate=rate)
    means = [n for n, m in config.metrics.items() if m.is_per_user and not m.skips_users]
    triggered = triggered[triggered.index.isin(means, level="metric")]
    both = pd.concat([_diluted(direct.loc[triggered.index], triggered), direct])
    return both.reset_index().sort_values(COMPARISON, kind="stable")


def sentences_over_everyone(
    overall_results: pd.DataFrame, experiments: pd.DataFrame
) -> dict[tuple[str, str], str]:
    """For the reason of each verdict that is of triggered users."""
    if overall_results.empty:
        return {}
    rows = of_primary_metric(overall_results, experiments)
    rows = rows.drop_duplicates(COMPARISON).dropna(subset="lift")
    return {
        (row.experiment, row.variant): (
            f"That is among the {number(100 * row.trigger_rate, 2)}% of users who reached the"
            f" trigger; over everyone assigned, the lift comes to {percent(row.lift)}."
        )
        for row in rows[rows["trigger_rate"] > 0].itertuples()
    }


def _diluted(everyone: pd.DataFrame, triggered: pd.DataFrame) -> pd.DataFrame:
    """The variant did nothing to the others, so their noise need not enter."""
    rate, among = floats(everyone, "trigger_rate")[0], estimate_of(triggered)
    baseline = estimate_of(everyone)
    spread = replace(
        baseline,
        variant_value=baseline.control_value + rate * among.difference,
        control_part=rate**2 * among.control_part,
        variant_part=rate**2 * among.variant_part,
        covariance=rate**2 * among.covariance,
        skewness=among.skewness,
        pooled_variance=rate**2 * among.pooled_variance,
    )
    low, high = floats(triggered, "ci_low", "ci_high")
    critical = among.critical_value(floats(triggered, "alpha")[0])
    fieller = spread.ends(critical)[1], spread.ends(-critical)[1]
    # With few conversions the interval is an exact test's, and is only scaled.
    share_of_total = rate * np.abs(among.control_value / baseline.control_value)
    scaled = share_of_total * np.array(floats(triggered, "lift_ci_low", "lift_ci_high"))
    lift_low, lift_high = np.where(triggered["is_sparse"].to_numpy(bool), scaled, fieller)
    return everyone.assign(
        method="diluted",
        difference=rate * among.difference,
        ci_low=rate * low,
        ci_high=rate * high,
        lift=spread.lift,
        lift_ci_low=lift_low,
        lift_ci_high=lift_high,
        p_value=triggered["p_value"],
        note=triggered["note"],
    )
