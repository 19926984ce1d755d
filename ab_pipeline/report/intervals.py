"""Where an interval stands on an axis around 0. plots.css draws it from these positions."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ab_pipeline.report.display import Form, View, interval, rate, texts
from ab_pipeline.wording import percent

_ROUND = np.array([1, 1.5, 2, 3, 4, 5, 6, 8, 10])
_FEW = 12
_MOST_MEDIANS = (12, 2.5)
"""Among few intervals and among many: one that is this many times the typical one runs off the
axis, rather than squash the rest."""


def lifts(frame: pd.DataFrame, by: Sequence[str] = (), reach: float | None = None) -> View:
    """Each lift as text and as a bar. Rows that agree in `by` share an axis."""
    lift, ends = texts(frame["lift"], percent), interval(frame, "lift_ci")
    ends = [span or (value and "no interval") for value, span in zip(lift, ends, strict=True)]
    words = {"lift": lift, "interval": ends}
    return words | bars(frame, ["lift_ci_low", "lift", "lift_ci_high"], by, reach=reach)


def bars(
    frame: pd.DataFrame,
    columns: list[str],
    by: Sequence[str] = (),
    form: Form = rate,
    reach: float | None = None,
) -> View:
    """`columns` are the lower end, the estimate and the upper end. The axis holds any `reach`."""
    values = frame[columns].to_numpy(float)
    groups = [frame[name].to_numpy() for name in by] or [np.zeros(len(frame))]
    half = _reach(values if reach is None else np.full_like(values, reach), groups)
    places = np.clip(50 + 50 * values / half[:, None], -1, 101).round(1)
    is_open = np.isnan(places[:, [0, 2]]).any(axis=1)
    places[is_open, 0] = places[is_open, 2] = places[is_open, 1]
    shape = np.select(
        [np.isnan(places[:, 1]), places[:, 1] < 0, places[:, 1] > 100, is_open],
        ["blank", "below", "above", "open"],
        "",
    )
    return {
        "bar": [f"--l:{a};--m:{b};--h:{c}" for a, b, c in np.nan_to_num(places).tolist()],
        "shape": shape.tolist(),
        "reach": texts(pd.Series(half), form),
    }


def _reach(values: np.ndarray, groups: list[np.ndarray]) -> np.ndarray:
    """Half the axis's length: a round number."""
    sizes = pd.Series(np.fmax.reduce(np.abs(values), axis=1)).groupby(groups)
    medians = np.where(sizes.transform("size") <= _FEW, *_MOST_MEDIANS)
    needed = np.minimum(sizes.transform("max"), medians * sizes.transform("median")).to_numpy()
    needed = np.where(needed > 0, needed, 0.1)
    power = 10.0 ** np.floor(np.log10(needed))
    return power * _ROUND[np.searchsorted(_ROUND[:-1], needed / power)]
