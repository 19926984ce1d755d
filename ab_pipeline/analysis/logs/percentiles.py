"""Each arm's percentile, its variance by both methods, and the proportion Z-test."""

import numpy as np
import pandas as pd
from scipy import special

from ab_pipeline.analysis.frames import floats, note_where, over_units
from ab_pipeline.analysis.logs.designs import ARM_IN_PHASE, COMPARED
from ab_pipeline.analysis.outputs import produces
from ab_pipeline.config.project import Config
from ab_pipeline.metrics.context import TemplateContext
from ab_pipeline.stats.arrays import Floats
from ab_pipeline.stats.estimates import Estimate
from ab_pipeline.stats.percentiles import Grid, outer_variance, resampled_variance
from ab_pipeline.tables.internal import EVERYONE, PERCENTILE_ARMS

SEGMENT = [*COMPARED, "phase"]
FEWEST_BEYOND = 10
_SIDE = TemplateContext.edges_a_side


@produces(PERCENTILE_ARMS)
def percentile_arms(
    config: Config,
    analysis_windows: pd.DataFrame,
    arm_moments: pd.DataFrame,
    unit_moments: pd.DataFrame | None,
    percentile_targets: pd.DataFrame | None,
    percentile_edges: pd.DataFrame,
    percentile_shares: pd.DataFrame,
    percentile_buckets: pd.DataFrame,
) -> pd.DataFrame:
    if percentile_targets is None or percentile_targets.empty:
        return pd.DataFrame()
    arms = percentile_targets.merge(arm_moments, on=ARM_IN_PHASE).merge(
        analysis_windows, on="experiment_key"
    )
    arms = _with_units(arms, unit_moments)
    grid = _grid(arms, percentile_edges)
    alpha = np.array([config.experiment(name).alpha for name in arms["experiment"]])
    outer = outer_variance(
        grid, _own_share_variance(arms, percentile_shares), -special.ndtri(alpha / 2)
    )
    beyond = grid.events * np.minimum(arms["percentile"], 100 - arms["percentile"]) / 100
    is_thin = (beyond < FEWEST_BEYOND) | (arms["units"] < 2)
    resampled = _bootstrap(arms, percentile_edges, percentile_buckets)
    # Resampling a few large units understates their noise, which the jackknife does not.
    resampled = np.where(arms["freedom"].notna(), np.maximum(resampled, outer), resampled)
    return arms.assign(
        percentile=grid.percentile,
        outer_variance=np.where(is_thin, np.nan, outer),
        bootstrap_variance=np.where(is_thin, np.nan, resampled),
        share_p_value=_share_test(arms, percentile_shares),
        note=note_where(
            is_thin, f"An interval needs {FEWEST_BEYOND} events beyond the percentile in each arm."
        ),
    )


def _with_units(arms: pd.DataFrame, unit_moments: pd.DataFrame | None) -> pd.DataFrame:
    if unit_moments is None:
        return arms.assign(users=arms["units"], freedom=np.nan)
    units = arms[ARM_IN_PHASE].merge(unit_moments, "left", ARM_IN_PHASE)
    return arms.assign(
        users=arms["units"],
        units=units["units"].fillna(arms["units"]),
        freedom=np.maximum(1 / units["concentration"] - 1, 1),
    )


def _grid(arms: pd.DataFrame, edges: pd.DataFrame) -> Grid:
    placed = edges.merge(arms[ARM_IN_PHASE].assign(arm=range(len(arms))), on=ARM_IN_PHASE)

    def by_edge(column: str) -> pd.DataFrame:
        table = np.full((len(arms), 2 * _SIDE + 1), np.nan)
        table[placed["arm"], placed["edge"] + _SIDE] = floats(placed, column)[0]
        # A tie covers the edges after its own, and edges before the first event have no value.
        return pd.DataFrame(table).ffill(axis=1)

    events, target_rank, rank_step = floats(arms, "events", "target_rank", "rank_step")
    return Grid(
        events,
        target_rank,
        rank_step,
        values=by_edge("amount").bfill(axis=1).to_numpy(),
        last_ranks=by_edge("last_rank").fillna(0).to_numpy(),
        gap=by_edge("gap")[_SIDE].to_numpy(),
    )


def _share_above(arms: pd.DataFrame, shares: pd.DataFrame) -> tuple[Floats, Floats]:
    """Each arm's share of events above its threshold with `other_key`, and the delta variance."""
    keys = [*ARM_IN_PHASE, "other_key"]
    sums = arms[keys].merge(shares, "left", keys).fillna(0)
    above, squared, by_events = floats(sums, "above", "above_squared", "above_by_events")
    events, users = floats(arms, "events", "users")
    share = above / events
    residuals = squared - 2 * share * by_events + share**2 * _squared_events(arms)
    return share, np.maximum(residuals, 0) * users / (users - 1) / events**2


def _squared_events(arms: pd.DataFrame) -> Floats:
    mean, variance, users = floats(arms, "mean_x", "cov_x_x", "users")
    of_units = floats(arms, "unit_squares")[0]
    return np.where(np.isnan(of_units), variance * (users - 1) + mean**2 * users, of_units)


def _own_share_variance(arms: pd.DataFrame, shares: pd.DataFrame) -> Floats:
    share, variance = _share_above(arms.assign(other_key=arms["variant_key"]), shares)
    percentile, events = floats(arms, "percentile", "events")
    spread = percentile * (100 - percentile) / 100**2
    # Ties leave fewer events above the percentile than its rank says, and so too little variance.
    scaled = variance * np.maximum(1, spread / (share * (1 - share)))
    return np.where(share > 0, scaled, spread * _squared_events(arms) / events**2)


def _share_test(arms: pd.DataFrame, shares: pd.DataFrame) -> Floats:
    """On each treatment's row: the test of the shares above the pair's common percentile."""
    is_control = arms["variant_key"] == arms["control_key"]
    controls = arms[SEGMENT].merge(arms[is_control], how="left", on=SEGMENT)
    controls = controls.assign(variant_key=arms["control_key"], other_key=arms["variant_key"])
    share_0, variance_0 = _share_above(controls, shares)
    share_1, variance_1 = _share_above(arms.assign(other_key=arms["control_key"]), shares)
    users = (floats(controls, "units")[0], floats(arms, "units")[0])
    estimate = Estimate.of_independent_arms(users, (share_0, share_1), (variance_0, variance_1))
    return np.where(is_control, np.nan, over_units(estimate, controls, arms).cautious().p_value())


def _bootstrap(arms: pd.DataFrame, edges: pd.DataFrame, buckets: pd.DataFrame) -> Floats:
    is_whole = (arms["dimension_key"] == EVERYONE).to_numpy()
    whole, variances = arms[is_whole], np.full(len(arms), np.nan)
    keys = ["metric_key", "experiment_key", "phase", "variant_key"]
    phase, bucket = divmod(buckets["percentile_bucket"], TemplateContext.percentile_buckets)
    buckets = buckets.assign(phase=phase, percentile_bucket=bucket)
    placed = buckets.merge(whole[keys].assign(arm=range(len(whole))), on=keys)
    place = placed["arm"] * TemplateContext.percentile_buckets + placed["percentile_bucket"]
    places, row = np.unique(place, return_inverse=True)
    counts = np.zeros((len(places), 2 * _SIDE + 2))
    counts[row, placed["edge"] + _SIDE] = placed["events"]
    if len(whole):
        arm = places // TemplateContext.percentile_buckets
        variances[is_whole] = resampled_variance(_grid(whole, edges), arm, counts)
    return variances
