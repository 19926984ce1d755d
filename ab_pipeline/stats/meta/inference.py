"""An estimate with its test and interval, in the form that every model returns."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from ab_pipeline.stats.arrays import Floats


@dataclass(frozen=True)
class Inference:
    estimate: Floats
    std_error: Floats
    p_value: Floats
    low: Floats
    high: Floats

    def __getitem__(self, index: int) -> "Inference":
        return Inference(**{name: values[index] for name, values in vars(self).items()})


def wald(
    estimate: Floats, std_error: Floats, alpha: float | Floats, df: int | None = None
) -> Inference:
    """By the normal distribution, or by Student's t where `df` is given."""
    distance = np.abs(estimate / std_error)
    tail = ndtr(-distance) if df is None else stdtr(df, -distance)
    margin = -std_error * (ndtri(alpha / 2) if df is None else stdtrit(df, alpha / 2))
    return Inference(estimate, std_error, 2 * tail, estimate - margin, estimate + margin)
