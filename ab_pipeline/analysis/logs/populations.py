"""Who entered each experiment in the logs, and how they are divided for analysis."""

import pandas as pd

from ab_pipeline.analysis.logs.calendar import as_dates
from ab_pipeline.analysis.logs.refusals import refuse_input_problems, refuse_mixed_currencies
from ab_pipeline.analysis.outputs import produces
from ab_pipeline.config.project import Config
from ab_pipeline.metrics.context import TemplateContext
from ab_pipeline.tables.experiments import DAILY_ENTRIES, POPULATIONS
from ab_pipeline.tables.internal import COVARIATE_ARMS, DIMENSIONS, FIRST_VARIANTS, LOG_POPULATIONS

ARM_KEY = ["experiment_key", "variant_key"]
MOST_IN_SEVERAL_VARIANTS = 0.01
LARGEST_STRAY_SHARE = 0.01
"""A variant with more of the users was an arm in earnest, and could have been picked."""
COUNTS = [column.name for column in POPULATIONS.columns if column.type == "BIGINT"]


@produces(LOG_POPULATIONS, DAILY_ENTRIES)
def log_populations(
    config: Config,
    context: TemplateContext,
    analysis_windows: pd.DataFrame,
    arms: pd.DataFrame,
    entry_days: pd.DataFrame,
    ignored_users: pd.DataFrame | None,
    input_problems: pd.DataFrame,
    mixed_currencies: pd.DataFrame | None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    refuse_input_problems(input_problems, context)
    if mixed_currencies is not None:
        refuse_mixed_currencies(mixed_currencies.merge(analysis_windows), config, context)
    counts = entry_days.assign(ignored=0).groupby(ARM_KEY, as_index=False)[COUNTS].sum()
    if ignored_users is not None:
        outside = ignored_users["assigned"] - ignored_users["ignored"]
        counts = pd.concat([counts, ignored_users.assign(outside_dates=outside)])
    populations = arms.merge(counts, on=ARM_KEY, how="left").fillna(dict.fromkeys(COUNTS, 0))
    timed = analysis_windows.loc[analysis_windows["has_entry_times"], "experiment_key"]
    days = entry_days[entry_days["experiment_key"].isin(timed) & (entry_days["analysed"] > 0)]
    days = days.merge(arms, on=ARM_KEY).sort_values([*ARM_KEY, "day_number"])
    return populations, days.assign(day=as_dates(days["day_number"]), users=days["analysed"])


@produces(DIMENSIONS)
def dimensions(
    config: Config,
    context: TemplateContext,
    analysis_windows: pd.DataFrame,
    log_populations: pd.DataFrame,
    interaction_arms: pd.DataFrame,
) -> pd.DataFrame:
    key_of = {field.alias: key for key, field in context.segment_fields.items()}
    share = share_in_several_variants(log_populations)
    rows = []
    for key, name in zip(
        analysis_windows["experiment_key"], analysis_windows["experiment"], strict=True
    ):
        keys = {key_of[context.attribute(c).alias] for c in config.experiment(name).segments}
        keys |= {FIRST_VARIANTS} if share.get(name, 0) > MOST_IN_SEVERAL_VARIANTS else set()
        rows += [(key, dimension) for dimension in sorted(keys)]
    rows += interaction_arms[DIMENSIONS.column_names].drop_duplicates().to_numpy().tolist()
    return pd.DataFrame(rows, columns=DIMENSIONS.column_names)


@produces(COVARIATE_ARMS)
def covariate_arms(config: Config, arms: pd.DataFrame) -> pd.DataFrame:
    return arms.loc[[bool(config.experiment(name).covariates) for name in arms["experiment"]]]


def share_in_several_variants(populations: pd.DataFrame) -> pd.Series:
    """Each experiment's users in several variants, over its smallest arm."""
    filled = populations[populations["analysed"] > 0].groupby("experiment")["analysed"].min()
    several = populations.groupby("experiment")["multiple_variants"].sum()
    return (several / filled.reindex(several.index, fill_value=1)).astype(float)


def ignored_arms(populations: pd.DataFrame) -> pd.DataFrame:
    """The variants that `split` leaves out, each with its `share` of the experiment's users."""
    inside = (populations["assigned"] - populations["outside_dates"]).astype(float)
    ignored = populations["ignored"].astype(float)
    share = ignored / inside.groupby(populations["experiment"]).transform("sum")
    return populations.assign(share=share, shares_alpha=share > LARGEST_STRAY_SHARE)[ignored > 0]
