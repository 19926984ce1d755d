"""Each conversion comparison as an odds ratio and as a standardized mean uplift."""

import numpy as np
import pandas as pd

from ab_pipeline.analysis.arms import with_effective_counts
from ab_pipeline.analysis.frames import floats, setting_of, with_controls
from ab_pipeline.analysis.outputs import produces
from ab_pipeline.metrics.types import RATES
from ab_pipeline.stats.meta.effects import SMU_PER_LOG_ODDS, log_odds_ratio
from ab_pipeline.stats.meta.inference import wald
from ab_pipeline.tables.synthesis import ODDS_RATIOS


@produces(ODDS_RATIOS)
def odds_ratios(arm_statistics: pd.DataFrame, experiments: pd.DataFrame) -> pd.DataFrame:
    rates = arm_statistics[arm_statistics.metric_type.isin(RATES)]
    controls, treatments = with_controls(with_effective_counts(rates))
    counts = floats(controls, "conversions", "users") + floats(treatments, "conversions", "users")
    has_users = (counts[1] > 0) & (counts[3] > 0)
    has_zero = (counts[0] % counts[1] == 0) | (counts[2] % counts[3] == 0)
    effect, variance = np.where(has_users, log_odds_ratio(*counts), np.nan)
    alpha = setting_of(treatments, experiments, "alpha").to_numpy(float)
    interval = wald(effect, np.sqrt(variance), alpha)
    return treatments.assign(
        odds_ratio=np.exp(effect),
        odds_ratio_low=np.exp(interval.low),
        odds_ratio_high=np.exp(interval.high),
        log_odds_ratio=effect,
        log_odds_ratio_var=variance,
        smu=effect * SMU_PER_LOG_ODDS,
        smu_var=variance * SMU_PER_LOG_ODDS**2,
        note=np.select(
            [~has_users, has_zero],
            [
                "An arm has no users.",
                "In one arm nobody or everybody converted, so ½ was added to each count.",
            ],
            np.array(None),
        ),
    )
