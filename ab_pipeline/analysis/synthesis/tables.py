"""The step that fits each synthesis once, and makes all of its tables."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from ab_pipeline.analysis.outputs import produces
from ab_pipeline.analysis.synthesis import diagnostics, impact, moderators, pooled
from ab_pipeline.analysis.synthesis.fit import Columns, Fit
from ab_pipeline.analysis.synthesis.selection import Catalogue, syntheses_of
from ab_pipeline.config.project import Config
from ab_pipeline.tables import synthesis as declared
from ab_pipeline.tables.schema import Table

TABLES = (
    declared.SYNTHESIS,
    declared.SYNTHESIS_TESTS,
    declared.SYNTHESIS_LEFT_OUT,
    declared.SYNTHESIS_VARIANTS,
    declared.SYNTHESIS_IMPACT,
    declared.SYNTHESIS_SUBGROUPS,
    declared.SYNTHESIS_REGRESSION,
    declared.SYNTHESIS_LEAVE_ONE_OUT,
    declared.SYNTHESIS_CUMULATIVE,
    declared.SYNTHESIS_ASYMMETRY,
)


@produces(*TABLES)
def synthesis(
    arm_statistics: pd.DataFrame,
    odds_ratios: pd.DataFrame,
    experiments: pd.DataFrame,
    experiment_tags: pd.DataFrame,
    decisions: pd.DataFrame,
    config: Config,
) -> tuple[pd.DataFrame, ...]:
    catalogue = Catalogue(experiments, experiment_tags, decisions)
    shipped = impact.winners(decisions, arm_statistics)
    blocks: dict[Table, list[Columns]] = {table: [] for table in TABLES}
    for name, settings in syntheses_of(config, arm_statistics).items():
        alpha = settings.alpha or config.defaults.alpha
        fit = Fit(settings, catalogue.select(settings, arm_statistics), alpha)
        made: dict[Table, Iterable[Columns]] = {
            declared.SYNTHESIS: pooled.model_rows(fit, config.defaults.margin),
            declared.SYNTHESIS_TESTS: pooled.experiment_rows(fit),
            declared.SYNTHESIS_LEFT_OUT: pooled.left_out_rows(fit),
            declared.SYNTHESIS_VARIANTS: impact.variant_rows(fit, shipped, odds_ratios),
            declared.SYNTHESIS_IMPACT: impact.impact_rows(fit, shipped),
            declared.SYNTHESIS_SUBGROUPS: moderators.subgroup_rows(fit, catalogue.tags),
            declared.SYNTHESIS_REGRESSION: moderators.regression_rows(fit, catalogue.tags),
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
