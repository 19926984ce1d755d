"""Which columns of assignments and users look like the unit that was really randomised."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from ab_pipeline.analysis.frames import floats, group_numbers
from ab_pipeline.analysis.levels import primary_metric
from ab_pipeline.config.project import Config
from ab_pipeline.config.sources import SourceName
from ab_pipeline.metrics.context import TemplateContext
from ab_pipeline.metrics.fields import Need, needs
from ab_pipeline.sources import Field
from ab_pipeline.sources.columns import OWN_COLUMNS, is_id, key
from ab_pipeline.stats.designs import alike_p_value

MOST_COLUMNS = 30
_COLUMN = ["experiment_key", "field"]
_NAMES_A_UNIT = re.compile(
    r"(?i)account|company|organi[sz]ation|\borg|tenant|workspace|team|household|shop|store|merchant"
    r"|seller|school|region|city|market|cluster|slot"
)


def candidate_fields(
    config: Config, source: SourceName, header: Collection[str]
) -> dict[str, Field]:
    """Of a database or a bucket, only what is named like a unit: the rest is not ours to fetch."""
    blocks, own = getattr(config.sources, source), OWN_COLUMNS[source]
    taken = [*own, *(n.column for n in needs(config) if n.kind != "text" or n.level == "outcome")]
    taken += [block.columns[name] for block in blocks for name in block.columns.keys() & set(taken)]
    names = {key(name): name for name in header if name}
    others = [name for folded, name in names.items() if folded not in set(map(key, taken))]
    likely = [name for name in others if is_id(name) or _NAMES_A_UNIT.search(name)]
    is_far = any(block.database or block.is_remote for block in blocks)
    chosen = list(dict.fromkeys(likely if is_far else likely + others))[:MOST_COLUMNS]
    return {Need(n, "text", "attribute").alias: Field(n, "text", is_optional=True) for n in chosen}


def samples(populations: pd.DataFrame) -> pd.DataFrame:
    """For each experiment, enough buckets to hold some hundred pairs of users of one unit."""
    users = populations.groupby("experiment_key")["analysed"].sum().astype(float).clip(1)
    share = np.minimum(np.maximum(5000, 30 * np.sqrt(users)) / users, 1)
    buckets = np.ceil(share * TemplateContext.buckets).astype(int)
    return buckets.rename("buckets").reset_index().assign(metric_key=-1)


def primary_keys(config: Config, context: TemplateContext, names: pd.Series) -> list[int]:
    keys = {metric.name: metric.key for metric in context.metrics}
    measured = ((name, config.metrics_of(config.experiment(name))) for name in names)
    return [keys.get(primary_metric(config, *each) or "", -1) for each in measured]


@np.errstate(all="ignore")
def by_column(groups: pd.DataFrame) -> pd.DataFrame:
    """From the rows of `column_groups`: how far each column's labels keep to one variant.

    `crossings` counts the units that part from the others of their label, and `expected` how many
    would if each had been randomised alone.
    """
    groups = groups.sort_values([*_COLUMN, "phase", "variant_key"], ignore_index=True)
    phase = group_numbers(groups, [*_COLUMN, "phase"])
    share = groups["units"] / groups["units"].groupby(phase).transform("sum")
    differs = 1 - (share**2).groupby(phase).transform("sum")
    # A second name for the variant has one label in each arm, and so has a setting of one arm.
    in_arm = (groups["labels"] > 1).groupby(phase).transform("sum")
    rows = groups.assign(expected=groups["repeats"] * differs, arms=in_arm)
    columns = rows.groupby(_COLUMN, as_index=False).agg(
        labels=("labels", "sum"),
        crossings=("crossings", "sum"),
        expected=("expected", "sum"),
        arms=("arms", "max"),
    )
    names = list(groups.columns.drop(_COLUMN))
    sums = dict(zip(names, floats(groups, *names), strict=True))
    return columns.assign(alike_p_value=alike_p_value(sums, group_numbers(groups, _COLUMN)))


def keeps_to_one_variant(columns: pd.DataFrame, *, is_sample: bool = False) -> pd.Series:
    """A few strays are allowed for. A sample only says which columns to read in full."""
    fewest, largest_share = (3, 0.5) if is_sample else (15, 0.2)
    return (
        (columns["expected"] >= fewest)
        & (columns["crossings"] <= largest_share * columns["expected"])
        & (columns["arms"] > 1)
    )
