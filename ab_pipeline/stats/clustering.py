"""Whether users who share a label, such as an account, are more alike than others."""

import numpy as np
from scipy import special

from ab_pipeline.stats.arrays import Floats, Ints


def alike_p_value(sums: dict[str, Floats], test: Ints) -> Floats:
    """An analysis of variance within arms, from the sums in `sql/queries/column_groups.sql`.

    Its F distribution would take two rare purchases under one label for a finding, so the
    statistic is referred to the gamma distribution that has its first three moments.
    """
    units = sums["units"]
    variance, third = sums["squares"] / units, sums["cubes"] / units
    excess = sums["products"] + variance * (1 - sums["labels"] / units)
    # Each arm's own mean was taken out, which costs one label's worth.
    spread = 2 * variance**2 * np.maximum(sums["pairs"] - 1 + sums["labels"] / units, 0)
    skew = 4 * third**2 * sums["light_pairs"] + 8 * variance**3 * np.maximum(sums["triples"] - 1, 0)
    excess, spread, skew = (
        np.bincount(test, each).astype(float) for each in (excess, spread, skew)
    )
    scale = np.maximum(skew / (2 * spread), 1e-3 * np.sqrt(spread))
    shape = spread / scale**2
    return np.where(spread > 0, special.gammaincc(shape, np.maximum(shape + excess / scale, 0)), 1)
