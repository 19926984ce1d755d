"""An estimate's intervals and p-value at a chosen level, fixed-sample or sequential."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from ab_pipeline.analysis.estimates import counts_of, estimate_of
from ab_pipeline.analysis.frames import floats, setting_of
from ab_pipeline.stats.arrays import Floats
from ab_pipeline.stats.sequential import DEFAULT_TUNING_USERS, always_valid_p, confidence_sequence


@dataclass(frozen=True)
class Intervals:
    low: Floats
    high: Floats
    lift_low: Floats
    lift_high: Floats
    p_value: Floats
    """Below the experiment's alpha just when the interval leaves out 0."""
    chance_higher: Floats
    """Beyond 1 - alpha/2 just when the interval lies above 0."""
    criticals: Floats
    """The standard errors to the lower and the upper end, on the normal scale."""


def infer(rows: pd.DataFrame, experiments: pd.DataFrame) -> Intervals:
    """`rows` are rows of `estimates`. A sequential one with no boundary of its own gets the
    confidence sequence, and any with no levels of its own gets the experiment's alpha."""
    estimate, is_sparse = estimate_of(rows), rows["is_sparse"].to_numpy(bool)
    alpha = setting_of(rows, experiments, "alpha").to_numpy(float)
    alphas = np.fmin(alpha, floats(rows, "low_alpha", "high_alpha"))
    users = estimate.control_users + estimate.variant_users
    planned = setting_of(rows, experiments, "planned_users").astype(float)
    tuning = planned.fillna(DEFAULT_TUNING_USERS).to_numpy()

    own = np.array(floats(rows, "low_critical", "high_critical"))
    is_sequence = (rows["method"] == "sequential").to_numpy() & np.isnan(own[0])
    criticals = np.where(is_sequence, confidence_sequence(users, tuning, alphas), own)
    criticals = np.where(np.isnan(criticals), -special.ndtri(alphas / 2), criticals)
    tails = 2 * special.ndtr(-criticals)
    # The confidence sequence allows for estimating the variance, unless that rests on a few units.
    is_student = ~is_sequence | rows["is_designed"].to_numpy(bool)
    reaches = np.where(is_student, estimate.critical_value(tails), criticals)
    (low, lift_low), (high, lift_high) = estimate.ends(reaches[0]), estimate.ends(-reaches[1])
    p_value = np.where(
        is_student, estimate.p_value(), 2 * special.ndtr(-np.abs(estimate.statistic))
    )

    sparse = rows[is_sparse]
    effective = floats(sparse, "control_effective_users", "variant_effective_users")
    counts = counts_of(estimate_of(sparse), *effective)
    lower, upper = (counts.intervals(critical[is_sparse]) for critical in criticals)
    low[is_sparse], lift_low[is_sparse] = lower[0][0], lower[1][0]
    high[is_sparse], lift_high[is_sparse] = upper[0][1], upper[1][1]
    p_value[is_sparse] = counts.mid_p()

    is_higher = np.where(is_sparse, estimate.difference, estimate.statistic) > 0
    level, tail, critical = (np.where(is_higher, x[0], x[1]) for x in (alphas, tails, criticals))
    score = -special.ndtri(p_value / 2)
    sceptical = np.where(is_higher, score, -score) * -special.ndtri(alpha / 2) / critical
    share_p = floats(rows, "share_p_value")[0]
    # Among ties the shares can differ while the percentiles are equal, which is no finding.
    is_share_test = np.isfinite(share_p) & np.isfinite(p_value) & (estimate.difference != 0)
    p_value = np.where(
        is_sequence,
        always_valid_p(score, users, tuning, level) * alpha / level,
        np.where(is_share_test, share_p, p_value) * np.where(tail == 0, np.nan, alpha / tail),
    )
    is_bounded = np.isfinite(lift_low + lift_high)
    lift_low, lift_high = np.where(is_bounded, [lift_low, lift_high], np.nan)
    chance = special.ndtr(sceptical)
    return Intervals(low, high, lift_low, lift_high, np.minimum(p_value, 1), chance, criticals)
