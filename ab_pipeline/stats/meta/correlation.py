"""The correlation of two metrics' true effects across tests.

Two metrics of one test share their users' noise, so their estimates correlate even where no effect
is real. The sampling covariance is subtracted (Bibaut, Chou, Ejdemyr and Kallus, 2024).
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from ab_pipeline.stats.arrays import Floats
from ab_pipeline.stats.meta.likelihood import reml_tau2

_CANDIDATES = np.linspace(-1, 1, 401)


@dataclass(frozen=True)
class Correlation:
    """`estimate` and `slope` are NaN where the interval is the whole of -1 to 1."""

    estimate: float
    low: float
    high: float
    slope: float  # of the second metric's true effect on the first's
    observed: float  # with the noise left in


def true_correlation(
    effect: Floats, variance: Floats, covariance: Floats, alpha: float
) -> Correlation:
    """`effect` and `variance` have a row for each of the two metrics, and a column for each test.

    The interval holds each correlation that a score test or a robust t test does not reject. So it
    holds 0 unless the covariance is significant, however badly the two variances are known.
    """
    spread = variance + [[reml_tau2(*each)] for each in zip(effect, variance, strict=True)]
    weight = 1 / np.sqrt(spread.prod(axis=0))
    weight /= weight.sum()
    x, y = effect - (effect @ weight)[:, None]
    # Centring takes this much of each test's variance out of the weighted sum of squares.
    share = weight * (1 - weight)
    seen = np.array([x * x, y * y, x * y]) @ weight / share.sum()
    var_x, var_y, cov = seen - np.array([*variance, covariance]) @ share / share.sum()
    observed = seen[2] / np.sqrt(seen[0] * seen[1])
    unknown = Correlation(np.nan, -1.0, 1.0, np.nan, observed)
    if min(var_x, var_y) <= 0:
        return unknown

    scale = np.sqrt(var_x * var_y)
    estimate = float(np.clip(cov / scale, -1, 1))
    rho = np.r_[_CANDIDATES, estimate][:, None]
    # The variance of xy - rho (x² + y²) / 2 for normal effects, in units of the true spreads.
    xx, yy, xy = 1 + variance[0] / var_x, 1 + variance[1] / var_y, rho + covariance / scale
    of_each = xx * yy + xy**2 - 2 * rho * xy * (xx + yy) + rho**2 * (xx**2 + yy**2 + 2 * xy**2) / 2
    error = of_each @ (weight * share) / share.sum() ** 2
    # With no noise, this root is the variance of a slope's t test, which uses the residuals.
    of_slope = np.sqrt(error * np.minimum(error, error[-1]))
    robust = of_slope * _robust_critical(x * np.sqrt(weight), y * np.sqrt(weight), alpha) ** 2
    is_held = (estimate - _CANDIDATES) ** 2 <= np.fmax(ndtri(alpha / 2) ** 2 * error, robust)[:-1]
    if is_held[[0, -1]].all():
        return unknown
    held = np.r_[estimate, _CANDIDATES[is_held]]
    return Correlation(estimate, held.min(), held.max(), estimate * scale / var_x, observed)


def _robust_critical(x: Floats, y: Floats, alpha: float) -> float:
    """For y's slope on x, in usual standard errors: HC3's, with the leverage's degrees of freedom.

    A few bold tests often move both metrics, each its own way, and then they alone set the slope.
    """
    leverage = x**2 / (x @ x)
    residual = y - x * (x @ y) / (x @ x)
    robust = leverage @ (residual / (1 - leverage)) ** 2
    usual = residual @ residual / (x.size - 2)
    return float(-stdtrit(1 / (leverage @ leverage), alpha / 2) * np.sqrt(robust / usual))
