"""The tables of comparisons: overall, by segment and by day."""

import numpy as np
import pandas as pd

from ab_pipeline.analysis.estimates import GROUP, delta_estimates, estimate_of
from ab_pipeline.analysis.frames import COMPARISON, floats, group_numbers, joined_notes, note_where
from ab_pipeline.analysis.intervals import infer
from ab_pipeline.analysis.outputs import produces
from ab_pipeline.metrics.types import WITH_TOTALS
from ab_pipeline.stats.arrays import Floats
from ab_pipeline.stats.multiple_testing import holm, same_lift_p
from ab_pipeline.tables.internal import EVERYONE, FIRST_INTERACTION, NOT_ENTERED, SEVERAL_VARIANTS
from ab_pipeline.tables.results import DAILY_RESULTS, EXPOSURE_RESULTS, RESULTS, SEGMENT_RESULTS

_INFERRED = ["ci_low", "ci_high", "lift_ci_low", "lift_ci_high", "p_value"]
_FEWEST_USERS_IN_A_SEGMENT = 30


@produces(RESULTS)
def results(experiments: pd.DataFrame, estimates: pd.DataFrame) -> pd.DataFrame:
    rows = effects(estimates[estimates["dimension_key"] == EVERYONE], experiments)
    return rows.assign(p_adjusted=_adjusted(rows))


@produces(SEGMENT_RESULTS)
def segment_results(
    experiments: pd.DataFrame, estimates: pd.DataFrame, uneven_entries: pd.DataFrame
) -> pd.DataFrame:
    rows = effects(estimates[estimates["dimension_key"] > EVERYONE], experiments)
    is_lone = rows[["control_users", "variant_users"]].min(axis=1) < 2
    rows.loc[is_lone, ["difference", "lift", "total_impact"]] = np.nan
    if len(uneven_entries):
        rows = _without_selected(rows, uneven_entries)
    return rows.assign(p_adjusted=_adjusted(rows), p_heterogeneity=_heterogeneity(rows))


def _without_selected(rows: pd.DataFrame, uneven_entries: pd.DataFrame) -> pd.DataFrame:
    """Where a treatment decides who is in a segment, the arms there are different people."""
    rows = rows.merge(uneven_entries, "left")
    is_selected = rows["variant_share"].notna()
    totals = ["total_impact", "total_impact_low", "total_impact_high"]
    rows.loc[is_selected, ["difference", "std_error", "lift", *totals, *_INFERRED]] = np.nan
    own, control = (rows[f"{arm}_share"].map("{:.1%}".format) for arm in ("variant", "control"))
    note = (
        "The treatment changes who enters the other experiment (" + own + " of its users did later,"
        " and " + control + " of the control's), so this row has no lift. The test still holds."
    )
    return rows.assign(note=note.where(is_selected, rows["note"]))


@produces(DAILY_RESULTS)
def daily_results(experiments: pd.DataFrame, daily_estimates: pd.DataFrame) -> pd.DataFrame:
    rows = effects(daily_estimates, experiments)
    adjusted = holm(floats(rows, "p_value")[0], group_numbers(rows, ["experiment", "day"]))
    return rows.assign(p_adjusted=adjusted).sort_values([*COMPARISON, "day"])


@produces(EXPOSURE_RESULTS)
def exposure_results(experiments: pd.DataFrame, weekly_statistics: pd.DataFrame) -> pd.DataFrame:
    rows = effects(delta_estimates(weekly_statistics, [*GROUP, "week"]), experiments)
    rows["p_adjusted"] = holm(floats(rows, "p_value")[0], group_numbers(rows, ["experiment"]))
    return rows.sort_values([*COMPARISON, "week"])


def effects(estimates: pd.DataFrame, experiments: pd.DataFrame) -> pd.DataFrame:
    rows = estimates.reset_index(drop=True)
    estimate = estimate_of(rows)
    is_sparse = rows["is_sparse"].to_numpy(bool)
    # The exact test is on the raw counts, so it cannot speak for an adjusted difference.
    is_declined = is_sparse & (rows["method"] == "cuped").to_numpy()
    found = infer(rows, experiments)
    inferred = (found.low, found.high, found.lift_low, found.lift_high, found.p_value)
    rows[_INFERRED] = np.where(is_declined, np.nan, inferred).T
    scale = rows["all_users"].where(rows["metric_type"].isin(WITH_TOTALS))
    has_interval = rows["ci_low"].notna()
    # Totals do not tell the skew, so their textbook test cannot be corrected for it.
    is_uncorrected = (rows["method"] == "delta") & rows["skewness"].isna() & ~is_sparse
    return rows.assign(
        difference=estimate.difference,
        std_error=np.sqrt(estimate.variance),
        lift=estimate.lift,
        total_impact=estimate.difference * scale,
        total_impact_low=rows["ci_low"] * scale,
        total_impact_high=rows["ci_high"] * scale,
        note=joined_notes(
            rows["note"],
            note_where(
                is_sparse & ~is_declined, "Few conversions: the p-value is an exact test's."
            ),
            note_where(
                (rows["skewness"].abs() > 0) & (rows["method"] != "sequential"),
                "The p-value and the intervals allow for skewed values in unequal arms.",
            ),
            note_where(
                is_uncorrected & (estimate.cautious().variance > 2 * estimate.variance),
                "The smaller arm varies far less than the larger, and may have missed some rare"
                " large values. The verdict allows for that, but this row does not.",
            ),
            note_where(is_declined, "Too few conversions to test with CUPED; see the delta row."),
            note_where(
                (estimate.variance == 0) & ~is_sparse, "No variance is left, so there is no test."
            ),
            note_where(
                estimate.control_value == 0, "The control's value is 0, so there is no lift."
            ),
            note_where(
                has_interval & rows["lift_ci_low"].isna() & (estimate.control_value != 0),
                "The lift's interval is unbounded, because the control's value could be 0.",
            ),
        ),
    )


def _adjusted(rows: pd.DataFrame) -> Floats:
    """Holm's method over each experiment and method. A percentile's Z-test stands with `delta`."""
    comparison = [*GROUP, "variant"]
    tests = rows[[*comparison, "p_value"]].assign(
        method=rows["method"].replace("proportion_z", "delta")
    )
    # A metric with no CUPED test is still looked at, so its plain test stands in that family too.
    stand_ins = tests[tests["method"] == "delta"].assign(method="cuped")
    members = pd.concat([tests, stand_ins], ignore_index=True)
    tested = members.dropna(subset="p_value").drop_duplicates([*comparison, "method"])
    adjusted = holm(floats(tested, "p_value")[0], group_numbers(tested, ["experiment", "method"]))
    return pd.Series(adjusted, index=tested.index).reindex(rows.index).to_numpy()


def _heterogeneity(rows: pd.DataFrame) -> Floats:
    """Only segments large enough for a normal approximation take part, and of another
    experiment only its variants: nothing else about it was randomised.
    """
    estimate = estimate_of(rows).cautious()
    units = np.minimum(estimate.control_units, estimate.variant_units)
    is_large = (units >= _FEWEST_USERS_IN_A_SEGMENT) & ~rows["is_sparse"].to_numpy(bool)
    is_large &= ~(
        (rows["dimension_key"] >= FIRST_INTERACTION)
        & rows["segment"].isin([NOT_ENTERED, SEVERAL_VARIANTS])
    ).to_numpy()
    freedom = estimate.degrees_of_freedom
    allowance = np.where(rows["is_designed"], freedom / np.maximum(freedom - 2, 0.1), 1)
    family = group_numbers(rows, ["experiment", "metric", "variant", "method", "dimension_key"])
    p_value = same_lift_p(estimate, is_large, allowance, family)
    return np.where(rows["method"] == "sequential", np.nan, p_value)
