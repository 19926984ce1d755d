"""Arms with `unit` or `phases`, as moments that every method can take for a plain arm's.

A method reads the covariance of an arm's means as its moments over `units`. So each arm gets the
weighted means of its phases, and the moments that give those means' true covariance.
"""

import numpy as np
import pandas as pd

from ab_pipeline.analysis.frames import (
    floats,
    group_numbers,
    joined_notes,
    moments_of,
    note_where,
    with_commas,
)
from ab_pipeline.analysis.outputs import produces
from ab_pipeline.metrics.types import PERCENTILES, RATES
from ab_pipeline.stats.designs import few_units_allowance, phase_weights, rate_design_effect
from ab_pipeline.tables.designs import PHASE_ARMS
from ab_pipeline.tables.internal import DESIGN_COLUMNS, MOMENT_COLUMNS

COMPARED = ["metric_key", "experiment_key", "dimension_key", "segment"]
ARM = [*COMPARED, "variant_key"]
ARM_IN_PHASE = [*COMPARED, "phase", "variant_key"]
_MEANS = [name for name in MOMENT_COLUMNS if name.startswith("mean")]
_COVARIANCES = [name for name in MOMENT_COLUMNS if name.startswith("cov")]
_SLOPE = ["slope_xy", "slope_xx"]


@produces(PHASE_ARMS)
def phase_arms(
    entry_phases: pd.DataFrame,
    arm_moments: pd.DataFrame,
    unit_moments: pd.DataFrame | None,
    percentile_arms: pd.DataFrame,
) -> pd.DataFrame:
    if entry_phases.empty:
        return pd.DataFrame()
    ramps = entry_phases.loc[entry_phases["unit_field"].isna(), "experiment_key"]
    by_user = arm_moments[arm_moments["experiment_key"].isin(ramps) & (arm_moments["units"] > 0)]
    users = by_user["units"].astype(float)
    by_user = by_user.assign(
        **{name: by_user[name] / users for name in _COVARIANCES},
        **dict.fromkeys(_SLOPE, np.nan),
        users=users,
        concentration=1 / users,
    )
    rows = pd.concat([by_user, unit_moments])
    rows = rows.merge(percentile_arms, "left", ARM_IN_PHASE, indicator="ranked")
    is_unknown = (rows["ranked"] == "both") & rows["outer_variance"].isna()
    groups = (group_numbers(rows, [*COMPARED, *more]) for more in (["phase"], ["variant_key"], []))
    units = floats(rows, "units")[0]
    return rows.assign(weight=phase_weights(units, (units > 1) & ~is_unknown.to_numpy(), *groups))


def with_designs(arms: pd.DataFrame, phases: pd.DataFrame) -> pd.DataFrame:
    """`arms` has a row per phase, whose users are taken as independent. Gives a row per arm."""
    is_designed = arms["experiment_key"].isin(phases["experiment_key"])
    plain = arms[~is_designed].assign(**dict.fromkeys(DESIGN_COLUMNS, np.nan))
    if not is_designed.any():
        return plain
    own = arms[is_designed].rename(columns={"users": "counted", "variance": "user_variance"})
    own = own.drop(columns=[*MOMENT_COLUMNS, "units"]).merge(phases, "left", ARM_IN_PHASE)
    # A metric that was refused keeps no value.
    own.loc[own["is_refused"].eq(True), list(MOMENT_COLUMNS)] = np.nan
    return pd.concat([plain, _combined(own)]).sort_values(ARM, ignore_index=True)


def _combined(phases: pd.DataFrame) -> pd.DataFrame:
    """One row per arm. What is not added up is as in the arm's weightiest phase."""
    phases = phases.sort_values(["weight", "phase"], ascending=False, ignore_index=True)
    arm = group_numbers(phases, ARM)
    weight = np.nan_to_num(floats(phases, "weight")[0])
    is_used = np.bincount(arm, weight) > 0

    def total(values: pd.Series, power: int) -> np.ndarray:
        terms = np.where(weight > 0, weight**power * values.to_numpy(float, na_value=np.nan), 0)
        return np.where(is_used, np.bincount(arm, terms), np.nan)

    arms = phases.drop_duplicates(ARM, ignore_index=True)
    users = total(phases["counted"], 0)
    left_out = np.bincount(arm, phases["counted"] * (weight == 0))
    # Unequal weights leave fewer in effect (Kish, 1965).
    units = 1 / total(1 / phases["units"], 2)
    balanced_users = users / total(phases["users"], 0) / total(1 / phases["users"], 2)
    is_known = total(phases["units"] < 2, 0) == 0
    arms = arms.assign(
        **{name: total(phases[name], 1) for name in _MEANS},
        **{
            name: np.where(is_known, total(phases[name], 2) * units, np.nan)
            for name in _COVARIANCES
        },
        **{name: total(phases[name], 0) for name in _SLOPE},
        units=units,
    )
    moments, is_percentile = moments_of(arms), arms["metric_type"].isin(PERCENTILES)
    variance = moments.unit_variance / units
    if is_percentile.any():
        variance = np.where(is_percentile, total(phases["outer_variance"], 2), variance)
    variance = np.where(is_known, variance, np.nan)
    independent = total(phases["user_variance"] / phases["counted"], 2)
    own_share = total(phases["top_user_share"] * phases["user_variance"] / phases["counted"], 2)
    arms = arms.assign(
        entered=np.bincount(arm, phases["entered"]) - left_out,
        users=np.nan_to_num(users),
        value=np.where(is_percentile, total(phases["value"], 1), moments.ratio),
        variance=variance * users,
        randomised_units=np.nan_to_num(total(phases["units"], 0)),
        freedom=np.fmax(1 / total(phases["concentration"], 2) - 1, 1),
        top_user_share=own_share / independent,
        # The shares above a common percentile are tested within one phase.
        share_p_value=arms["share_p_value"].where(np.bincount(arm, weight > 0) == 1),
        note=joined_notes(
            arms["note"],
            note_where(
                left_out > 0,
                "Left out, from phases in which an arm has too few to compare: "
                + with_commas(pd.Series(left_out))
                + " users of '"
                + arms["variant"]
                + "'.",
            ),
            note_where(
                (users > 1) & ~is_known, "An arm has only one unit, so there is no variance."
            ),
        ),
    )
    return with_effective_users(arms, group_numbers(arms, COMPARED), balanced_users, independent)


def with_effective_users(
    arms: pd.DataFrame, test: np.ndarray, balanced_users: np.ndarray, independent: np.ndarray
) -> pd.DataFrame:
    """`independent` is the variance that each value would have if its users shared no unit."""
    value, users, units, freedom = floats(arms, "value", "users", "units", "freedom")
    variance = floats(arms, "variance")[0] / users
    # An empty arm takes no part in what the others share.
    test = np.where(np.isfinite(variance), test, test.max() + 1 + np.arange(len(test)))
    effect = np.where(
        arms["metric_type"].isin(RATES),
        rate_design_effect(value, variance, balanced_users, units, test),
        variance / independent,
    )
    # With one unit, its users are worth one. A percentile has no variance without its units.
    effect = np.where(
        np.isfinite(effect), effect, np.where(np.isnan(variance), balanced_users / units, 1)
    )
    effect = np.fmax(effect, balanced_users / users)
    allowance = few_units_allowance(variance, freedom, test)
    effective = balanced_users / effect / allowance
    return arms.assign(
        design_effect=effect,
        balanced_users=balanced_users,
        effective_users=effective,
        effective_variance=variance * allowance * effective,
    )
