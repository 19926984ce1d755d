"""An estimate's intervals and p-value at a chosen level, fixed-sample or sequential."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from ab_pipeline.analysis.estimates import counts_of, estimate_of
from ab_pipeline.analysis.frames import floats, setting_of
from ab_pipeline.stats.arrays import Bools, Floats
from ab_pipeline.stats.sequential import DEFAULT_TUNING_USERS, always_valid_p, boundary


@dataclass(frozen=True)
class Inference:
    low: Floats
    high: Floats
    lift_low: Floats
    lift_high: Floats
    p_value: Floats


def infer(
    rows: pd.DataFrame, experiments: pd.DataFrame, alpha: Floats, is_sequential: Bools
) -> Inference:
    """`rows` are rows of `estimates`."""
    estimate = estimate_of(rows)
    is_sparse = rows["is_sparse"].to_numpy(bool)
    users = estimate.control_users + estimate.variant_users
    planned = setting_of(rows, experiments, "planned_users").astype(float)
    tuning = planned.fillna(DEFAULT_TUNING_USERS).to_numpy()

    critical = np.where(is_sequential, boundary(users, tuning, alpha), -special.ndtri(alpha / 2))
    is_welch = ~is_sequential & ~is_sparse
    critical[is_welch] = estimate_of(rows[is_welch]).critical_value(alpha[is_welch])
    # The boundary is for a known variance, and one from a few units is far from known.
    is_student = is_sequential & ~is_sparse & rows["is_designed"].to_numpy(bool)
    student = estimate_of(rows[is_student])
    critical[is_student] = student.critical_value(2 * special.ndtr(-critical[is_student]))
    bounds = np.array([*estimate.interval(critical), *estimate.lift_interval(critical)])
    p_value, statistic = estimate.p_value(), estimate.statistic
    statistic[is_student] = special.ndtri(p_value[is_student] / 2)

    sparse = rows[is_sparse]
    effective = floats(sparse, "control_effective_users", "variant_effective_users")
    counts = counts_of(estimate_of(sparse), *effective)
    bounds[:, is_sparse] = np.concatenate(counts.intervals(critical[is_sparse]))
    p_value[is_sparse] = counts.mid_p()
    statistic[is_sparse] = special.ndtri(p_value[is_sparse] / 2)

    share_p = floats(rows, "share_p_value")[0]
    is_share_test = np.isfinite(share_p) & np.isfinite(p_value)
    # Among ties the shares can differ while the percentiles are equal, which is no finding.
    p_value = np.where(is_share_test & (estimate.difference != 0), share_p, p_value)
    p_value = np.where(is_sequential, always_valid_p(statistic, users, tuning, alpha), p_value)
    bounds[2:, ~np.isfinite(bounds[2:]).all(axis=0)] = np.nan
    low, high, lift_low, lift_high = bounds
    return Inference(low, high, lift_low, lift_high, p_value)
