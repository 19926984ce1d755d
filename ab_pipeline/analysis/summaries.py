"""Tests that are known only by their totals."""

import numpy as np
import pandas as pd

from ab_pipeline.analysis.frames import COMPARISON
from ab_pipeline.analysis.logs.populations import COUNTS
from ab_pipeline.analysis.names import canonical, choose_control, require_metric, variant_names
from ab_pipeline.analysis.outputs import produces
from ab_pipeline.config.project import Config
from ab_pipeline.errors import UserError
from ab_pipeline.tables.internal import (
    ADJUSTED_COLUMNS,
    DESIGN_COLUMNS,
    EVERYONE,
    MOMENT_COLUMNS,
    SUMMARY_POPULATIONS,
    SUMMARY_STATISTICS,
)


@produces(SUMMARY_STATISTICS, SUMMARY_POPULATIONS)
def summary_statistics(config: Config, summaries: pd.DataFrame) -> tuple[pd.DataFrame, ...]:
    rows = named_summaries(config, summaries)
    known = sorted({*config.metrics, *rows["metric"].unique()})
    for name in sorted({name for each in config.all_settings for name in each.named_metrics}):
        require_metric(name, known, key="metrics")
    if rows.empty:
        return rows, rows
    control = rows["experiment"].map(_controls(config, rows))
    rows = rows.assign(is_control=rows["variant"] == control)
    arms = zip(rows["experiment"], rows["variant"], control, strict=True)
    rows["is_ignored"] = [config.experiment(name).ignores(*arm) for name, *arm in arms]
    # Totals have no empty arms to show a `split` that fits none of them, so there all stay.
    kept = rows["variant"].mask(rows["is_ignored"]).groupby(rows["experiment"]).transform("nunique")
    rows["is_ignored"] &= kept > 1
    rows = _without_repeats(rows)
    rows = rows[_is_chosen(config, rows)]
    return _statistics(config, rows[~rows["is_ignored"]]), _populations(rows)


def _populations(rows: pd.DataFrame) -> pd.DataFrame:
    keys = ["experiment", "variant", "is_ignored"]
    arms = rows.groupby(keys, as_index=False, sort=False)["users"].max()
    ignored = arms["users"] * arms["is_ignored"]
    return arms.assign(**dict.fromkeys(COUNTS, 0)).assign(
        assigned=arms["users"], ignored=ignored, analysed=arms["users"] - ignored
    )


def _statistics(config: Config, rows: pd.DataFrame) -> pd.DataFrame:
    users, is_count = rows["users"], rows["conversions"].notna()
    _refuse(
        rows[is_count != is_count.groupby([rows["experiment"], rows["metric"]]).transform("first")],
        "gives conversions for some arms of a metric and a mean for others. Give all the same way",
    )
    rate = rows["conversions"] / users
    value = rate.where(is_count, rows["mean"]).where(users > 0)
    variance = (rate * (1 - rate) * users / (users - 1)).where(is_count, rows["variance"])
    variance = variance.where(users > 1)
    sums = [name for name, metric in config.metrics.items() if metric.shows_total]
    costs = [name for name, metric in config.metrics.items() if metric.better == "lower"]
    unknown = ["skewness", "top_user_share", "cap", "share_p_value"]
    unknown += [*MOMENT_COLUMNS, *ADJUSTED_COLUMNS]
    return rows.assign(**dict.fromkeys(unknown, np.nan)).assign(
        dimension_key=EVERYONE,
        dimension="",
        segment="",
        metric_type=np.select([is_count, rows["metric"].isin(sums)], ["conversion", "sum"], "mean"),
        better=np.where(rows["metric"].isin(costs), "lower", "higher"),
        entered=users,
        units=users,
        **dict.fromkeys(DESIGN_COLUMNS, np.nan),
        value=value,
        variance=variance,
        mean_x=value,
        mean_y=1.0,
        cov_x_x=variance,
        cov_x_y=0.0,
        cov_y_y=0.0,
        note=pd.Series(
            "The summaries give no variance.", rows.index[variance.isna() & (users > 1)]
        ),
    )


def named_summaries(config: Config, summaries: pd.DataFrame) -> pd.DataFrame:
    """The rows in their order, with one spelling for each name."""
    rows = summaries.sort_values("position", ignore_index=True)
    for column, configured in (("experiment", config.experiments), ("metric", config.metrics)):
        names = canonical(rows[column].value_counts().to_dict(), configured)
        rows[column] = rows[column].map(names)
    pairs = list(zip(rows["experiment"], rows["variant"], strict=True))
    variants = variant_names(config, ((*pair, 1) for pair in pairs))
    return rows.assign(variant=[variants[experiment][variant] for experiment, variant in pairs])


def _controls(config: Config, rows: pd.DataFrame) -> dict[str, str | None]:
    marked = rows[rows["is_control"].fillna(False).astype(bool)]
    marked = marked.drop_duplicates(["experiment", "variant"])
    _refuse(marked[marked.duplicated("experiment")], "marks a second control. Mark only one")
    trusting = [i for i, block in enumerate(config.sources.summaries) if block.first_row_is_control]
    firsts = rows[rows["block"].isin(trusting)].drop_duplicates("experiment")
    marks = dict(pd.concat([firsts, marked])[["experiment", "variant"]].to_numpy())
    variants: dict[str, list[str]] = {}
    for experiment, variant in zip(rows["experiment"], rows["variant"], strict=True):
        variants.setdefault(experiment, []).append(variant)
    return {
        name: choose_control(config, name, arms, marks.get(name)) for name, arms in variants.items()
    }


def _without_repeats(rows: pd.DataFrame) -> pd.DataFrame:
    unique = rows.drop_duplicates([*COMPARISON, "users", "conversions", "mean", "variance"])
    _refuse(
        unique[unique.duplicated(COMPARISON)],
        "has a second row with other totals. Keep one row for each arm, with each user counted"
        " once, or tell them apart in a `metric` column",
    )
    return unique


def _is_chosen(config: Config, rows: pd.DataFrame) -> pd.Series:
    """An experiment's `metrics` picks among its totals, unless it names none of them."""
    pairs = zip(map(config.experiment, rows["experiment"]), rows["metric"], strict=True)
    named = [bool(settings.metrics) and name in settings.named_metrics for settings, name in pairs]
    is_named = pd.Series(named, index=rows.index)
    return is_named | ~is_named.groupby(rows["experiment"]).transform("any")


def _refuse(rows: pd.DataFrame, problem: str) -> None:
    for row in rows.itertuples():
        line = "" if pd.isna(row.line) else f", line {row.line:.0f}"
        raise UserError(f"{row.file}{line}: '{row.experiment}', '{row.variant}' {problem}.")
