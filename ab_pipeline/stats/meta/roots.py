"""A root finder for many brackets at once.

Importing scipy.optimize takes as long as a whole synthesis, which is why it is not used.
"""

from collections.abc import Callable

import numpy as np

from ab_pipeline.stats.arrays import Floats

MAX_STEPS = 200


def find_root(
    function: Callable[[Floats], Floats], low: Floats, high: Floats, tolerance: float = 1e-12
) -> Floats:
    """Where `function` changes sign in each bracket, by the Illinois method."""
    old, new, at_old, at_new = low, high, function(low), function(high)
    for _ in range(MAX_STEPS):
        is_open = (np.abs(at_new) > tolerance) & (np.abs(new - old) > tolerance)
        is_open &= at_old * at_new <= 0
        if not is_open.any():
            break
        step = np.where(is_open, at_new * (new - old), 0) / np.where(is_open, at_new - at_old, 1)
        guess = new - step
        at_guess = function(guess)
        crossed = at_guess * at_new < 0
        old, at_old = np.where(crossed, new, old), np.where(crossed, at_new, at_old / 2)
        new, at_new = guess, at_guess
    return new


def find_variance(
    function: Callable[[float], float], low: float, high: float, unit: float
) -> float:
    """The root among variances, found to a relative precision however small `unit` is."""

    def on_log_scale(position: Floats) -> Floats:
        return np.asarray(function(unit * float(np.expm1(position))))

    bounds = np.log1p(np.array([low, high]) / unit)
    return unit * float(np.expm1(find_root(on_log_scale, bounds[0], bounds[1])))


def variance_grid(effect: Floats, variance: Floats, step: float, reach: float) -> Floats:
    """Values of tau² from 0 to `reach` times the largest plausible one, evenly spaced in logs."""
    unit = variance.min()
    top = reach * (variance.max() + np.ptp(effect) ** 2)
    return np.asarray(unit * np.expm1(np.arange(0, np.log1p(top / unit) + step, step)))
