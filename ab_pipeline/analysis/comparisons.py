"""Pairs each treatment with its control."""

from collections.abc import Sequence

import pandas as pd


def with_controls(
    arms: pd.DataFrame, by: Sequence[str] = ("experiment", "metric")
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
