"""The step that fits each synthesis once, and makes all of its tables."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from ab_pipeline.analysis.outputs import produces
from ab_pipeline.analysis.synthesis import diagnostics, pooled
from ab_pipeline.analysis.synthesis.effect_sizes import over_everyone
from ab_pipeline.analysis.synthesis.fit import CALIBRATED, Columns, Fit
from ab_pipeline.analysis.synthesis.impact import Impact, holdout_lifts, holdout_rows
from ab_pipeline.analysis.synthesis.selection import Catalogue, syntheses_of
from ab_pipeline.config.project import Config
from ab_pipeline.tables import synthesis as declared
from ab_pipeline.tables.learning import SYNTHESIS_HOLDOUTS
from ab_pipeline.tables.schema import Table

TABLES = (
    declared.SYNTHESIS,
    declared.SYNTHESIS_TESTS,
    declared.SYNTHESIS_LEFT_OUT,
    declared.SYNTHESIS_VARIANTS,
    declared.SYNTHESIS_IMPACT,
    SYNTHESIS_HOLDOUTS,
    declared.SYNTHESIS_SUBGROUPS,
    declared.SYNTHESIS_REGRESSION,
    declared.SYNTHESIS_LEAVE_ONE_OUT,
    declared.SYNTHESIS_CUMULATIVE,
    declared.SYNTHESIS_ASYMMETRY,
)
_NO_IMPACT = {"ship_verdicts": 0, "winners": 0, "reason": "There is no usable test to pool."}


@produces(*TABLES)
def synthesis(
    arm_statistics: pd.DataFrame,
    odds_ratios: pd.DataFrame,
    experiments: pd.DataFrame,
    experiment_tags: pd.DataFrame,
    decisions: pd.DataFrame,
    review: pd.DataFrame,
    results: pd.DataFrame,
    overall_results: pd.DataFrame,
    config: Config,
) -> tuple[pd.DataFrame, ...]:
    catalogue = Catalogue(experiments, experiment_tags, decisions, review)
    arms = over_everyone(arm_statistics, overall_results, experiments)
    held_out = holdout_lifts(results, overall_results, catalogue)
    blocks: dict[Table, list[Columns]] = {table: [] for table in TABLES}
    has_record = experiments.shipped_variant.notna() | experiments.is_holdout
    with_record = set(experiments.primary_metric[has_record])
    for name, settings in syntheses_of(config, arm_statistics, with_record).items():
        metric, alpha = settings.metric, settings.alpha or config.defaults.alpha
        fit = Fit(settings, catalogue.select(settings, arms), alpha)
        own_results = results[results.metric == metric]
        impact = Impact(fit, catalogue, own_results) if CALIBRATED in fit.models else None
        total = impact.total_columns() if impact else _NO_IMPACT
        is_own = (held_out.metric == metric) & held_out.experiment.isin(fit.selection.holdouts)
        made: dict[Table, Iterable[Columns]] = {
            declared.SYNTHESIS: pooled.model_rows(fit, config.defaults.margin),
            declared.SYNTHESIS_TESTS: pooled.experiment_rows(fit),
            declared.SYNTHESIS_LEFT_OUT: pooled.left_out_rows(fit),
            declared.SYNTHESIS_VARIANTS: [impact.variant_columns(odds_ratios)] if impact else [],
            declared.SYNTHESIS_IMPACT: [{"metric": metric, **total}],
            SYNTHESIS_HOLDOUTS: holdout_rows(held_out[is_own], catalogue, impact),
            declared.SYNTHESIS_SUBGROUPS: diagnostics.subgroup_rows(fit, catalogue.tags),
            declared.SYNTHESIS_REGRESSION: diagnostics.regression_rows(fit, catalogue.tags),
            declared.SYNTHESIS_LEAVE_ONE_OUT: diagnostics.leave_one_out_rows(fit),
            declared.SYNTHESIS_CUMULATIVE: diagnostics.cumulative_rows(fit, catalogue.last_day),
            declared.SYNTHESIS_ASYMMETRY: diagnostics.asymmetry_rows(fit),
        }
        for table, rows in made.items():
            blocks[table] += [{"synthesis": name, **block} for block in rows]
    return tuple(stacked(table, blocks[table]) for table in TABLES)


def stacked(table: Table, blocks: list[Columns]) -> pd.DataFrame:
    """One frame of all the blocks' rows, with NULL in the columns that a block lacks."""
    if not blocks:
        return pd.DataFrame()
    sizes = [max(np.size(values) for values in block.values()) for block in blocks]
    columns = {}
    for column in table.columns:
        dtype, null = (float, np.nan) if column.type in ("DOUBLE", "BIGINT") else (object, None)
        parts = [
            np.broadcast_to(np.asarray(block.get(column.name, null), dtype), size)
            for block, size in zip(blocks, sizes, strict=True)
        ]
        columns[column.name] = np.concatenate(parts)
    return pd.DataFrame(columns)
