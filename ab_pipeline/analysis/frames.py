"""Between tables and the arrays that the statistics take."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ab_pipeline.stats.arrays import Floats, Ints
from ab_pipeline.stats.cuped import ArmWithPrePeriod
from ab_pipeline.stats.estimates import Estimate
from ab_pipeline.stats.moments import Moments

MEASUREMENT = ["experiment", "metric"]
"""The key of one metric in one experiment. With a treatment, that makes a comparison."""
COMPARISON = [*MEASUREMENT, "variant"]


def floats(frame: pd.DataFrame, *names: str) -> list[Floats]:
    return [frame[name].to_numpy(float, na_value=np.nan) for name in names]


def group_numbers(frame: pd.DataFrame, keys: Sequence[str]) -> Ints:
    return frame.groupby(list(keys), sort=False, dropna=False).ngroup().to_numpy()


def setting_of(rows: pd.DataFrame, experiments: pd.DataFrame, column: str) -> pd.Series:
    """A column of `experiments`, for each row of a table."""
    values = experiments.set_index("experiment")[column]
    # Unlike `map`, this keeps the type when there are no rows.
    return values.reindex(rows["experiment"]).set_axis(rows.index)


def of_primary_metric(rows: pd.DataFrame, experiments: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["metric"] == setting_of(rows, experiments, "primary_metric")]


def moments_of(statistics: pd.DataFrame, x: str = "x", y: str = "y") -> Moments:
    names = ("units", f"mean_{x}", f"mean_{y}", f"cov_{x}_{x}", f"cov_{y}_{y}", f"cov_{x}_{y}")
    return Moments(*floats(statistics, *names))


def with_pre_period(statistics: pd.DataFrame) -> ArmWithPrePeriod:
    products = ("cov_x_px", "cov_x_py", "cov_y_px", "cov_y_py", "slope_xy", "slope_xx")
    users, *shared = floats(statistics, "users", *products)
    return ArmWithPrePeriod(
        users, moments_of(statistics), moments_of(statistics, "px", "py"), *shared
    )


def over_units(estimate: Estimate, controls: pd.DataFrame, variants: pd.DataFrame) -> Estimate:
    """With the arms' own units and degrees of freedom, where they have `unit` or `phases`."""
    changes = {}
    for side, arms in (("control", controls), ("variant", variants)):
        is_designed = arms["freedom"].notna().to_numpy()
        for name in ("units", "freedom"):
            field = f"{side}_{name}"
            changes[field] = np.where(is_designed, floats(arms, name)[0], getattr(estimate, field))
    return replace(estimate, **changes)


def note_where(condition: ArrayLike, text: str | pd.Series) -> pd.Series:
    """A note on some rows, and an empty one on the others."""
    holds = np.asarray(condition, bool)
    notes = pd.Series(text, index=range(len(holds))) if isinstance(text, str) else text
    return notes.reset_index(drop=True).astype("str").where(holds, "")


def joined_notes(*notes: pd.Series) -> pd.Series:
    """The notes of each row as one, or NULL."""
    filled = [note.reset_index(drop=True).astype("str").fillna("") for note in notes]
    joined = sum(((note + " ").where(note != "", "") for note in filled[1:]), filled[0] + " ")
    return joined.str.strip().replace("", np.nan)


def with_commas(counts: pd.Series) -> pd.Series:
    return counts.fillna(0).astype("int64").map("{:,}".format).astype("str")


def with_controls(
    arms: pd.DataFrame, by: Sequence[str] = MEASUREMENT
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The controls and the treatments of a table of arms, row for row.

    A control is repeated for each of its treatments. Experiments with no control drop out.
    """
    keys = list(by)
    is_control = arms["is_control"].to_numpy(bool)
    rows = arms[keys].reset_index(drop=True).reset_index(names="row")
    pairs = rows[~is_control].merge(rows[is_control], on=keys, suffixes=("", "_control"))
    return (
        arms.iloc[pairs["row_control"]].reset_index(drop=True),
        arms.iloc[pairs["row"]].reset_index(drop=True),
    )
