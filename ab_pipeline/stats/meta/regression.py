"""Meta-regression: how much of the spread among tests their traits explain."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, fdtrc

from ab_pipeline.stats.arrays import Floats
from ab_pipeline.stats.meta.classic import knapp_hartung_factor
from ab_pipeline.stats.meta.inference import Inference, wald
from ab_pipeline.stats.meta.likelihood import WeightedFits, reml_tau2, weighted_fits
from ab_pipeline.stats.meta.mixture import MASS, GridReader, Mixture, confidence_score, tau2_grid


@dataclass(frozen=True)
class Regression:
    terms: Inference  # the intercept, then one for each moderator column
    p_value: float  # that no moderator matters
    tau2: float  # the spread that remains
    r2: float  # the share of tau² that is explained; NaN where there was none


def is_estimable(moderators: Floats) -> bool:
    """Whether the columns (k by m) vary independently and leave a test to spare."""
    tests, columns = moderators.shape
    if columns == 0 or tests < columns + 2:
        return False
    if (np.ptp(moderators, axis=0) <= 1e-9 * np.abs(moderators).max(axis=0)).any():
        return False
    return bool(np.linalg.matrix_rank(_standardise(moderators)[0], rtol=1e-7) == columns + 1)


def knapp_hartung_regression(
    effect: Floats, variance: Floats, moderators: Floats, alpha: float = 0.05
) -> Regression:
    """REML, with Knapp and Hartung's t and F tests."""
    tau2 = reml_tau2(effect, variance, _standardise(moderators)[0])
    terms, p_value = _knapp_hartung(effect, variance + tau2, moderators, alpha)
    return Regression(terms, p_value, tau2, _explained(tau2, effect, variance))


def calibrated_regression(
    effect: Floats, variance: Floats, moderators: Floats, alpha: float = 0.05
) -> Regression:
    """Averaged over the uncertainty in the remaining tau², as the calibrated mean is."""
    design, to_original = _standardise(moderators)
    fits = weighted_fits(effect, variance, design, tau2_grid(effect, variance))
    scores = confidence_score(fits.scatter, fits.expected_scatter, fits.scatter_df)
    reader = GridReader(scores[:, None])
    coefficients, variances = _original_terms(fits, to_original)
    terms = Mixture(reader.read(coefficients), reader.read_variance(variances)).inference(alpha)
    chi_square = reader.read_variance(_moderator_chi_square(fits)[:, None], unit=1e-12)[:, 0]
    columns = moderators.shape[1]
    tau2 = reml_tau2(effect, variance, design)
    return Regression(
        terms=terms,
        # A single column keeps its own p-value, so that the test agrees with its interval.
        p_value=float(terms.p_value[1] if columns == 1 else MASS @ chdtrc(columns, chi_square)),
        tau2=tau2,
        r2=_explained(tau2, effect, variance),
    )


def egger(effect: Floats, variance: Floats, alpha: float = 0.05) -> Inference:
    """Egger's (1997) test: the effect of an infinitely large test, and the slope on the error."""
    return _knapp_hartung(effect, variance, np.sqrt(variance)[:, None], alpha)[0]


def _knapp_hartung(
    effect: Floats, variance: Floats, moderators: Floats, alpha: float
) -> tuple[Inference, float]:
    """Weighted least squares, scaled by its residuals: the terms, and the F test's p-value."""
    design, to_original = _standardise(moderators)
    fit = weighted_fits(effect, variance, design, np.zeros(1))
    columns, df = moderators.shape[1], effect.size - design.shape[1]
    factor = knapp_hartung_factor(fit.q[0], df)
    coefficients, variances = _original_terms(fit, to_original)
    terms = wald(coefficients[0], np.sqrt(factor * variances[0]), alpha, df)
    return terms, float(fdtrc(columns, df, _moderator_chi_square(fit)[0] / columns / factor))


def _standardise(moderators: Floats) -> tuple[Floats, Floats]:
    """A design that stays well conditioned with years or week numbers, and the way back."""
    centre, scale = moderators.mean(axis=0), moderators.std(axis=0)
    to_original = np.diag(np.r_[1, 1 / scale])
    to_original[0, 1:] = -centre / scale
    return np.c_[np.ones(len(moderators)), (moderators - centre) / scale], to_original


def _original_terms(fits: WeightedFits, to_original: Floats) -> tuple[Floats, Floats]:
    variances = np.einsum("gij,ij->gi", to_original @ fits.covariance, to_original)
    return fits.coefficients @ to_original.T, variances


def _moderator_chi_square(fits: WeightedFits) -> Floats:
    slopes = fits.coefficients[:, 1:, None]
    return np.asarray((slopes * np.linalg.solve(fits.covariance[:, 1:, 1:], slopes)).sum((1, 2)))


def _explained(remaining: float, effect: Floats, variance: Floats) -> float:
    tau2 = reml_tau2(effect, variance)
    return max(0.0, 1 - remaining / tau2) if tau2 > 0 else np.nan
