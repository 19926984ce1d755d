"""The textbook models, which treat their estimate of tau² as known, and its Q and I²."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial import chebyshev
from scipy.special import chdtrc, chdtri

from ab_pipeline.stats.arrays import Floats
from ab_pipeline.stats.meta.inference import Inference, wald
from ab_pipeline.stats.meta.likelihood import reml_tau2
from ab_pipeline.stats.meta.roots import find_variance
from ab_pipeline.stats.meta.subsets import Total, all_tests

UNKNOWN = np.full(2, np.nan)


@dataclass(frozen=True)
class Pooled:
    """A fitted model. Intervals are (low, high), and NaN where the model has none."""

    mean: Inference
    tau2: float
    tau2_interval: Floats
    i2: float
    i2_interval: Floats
    q: float
    prediction: Floats
    weight: Floats  # each test's share of the mean
    shrunk: Inference  # each test's true effect, given all the tests

    @property
    def q_p_value(self) -> float:
        return float(chdtrc(self.weight.size - 1, self.q)) if self.weight.size > 1 else np.nan


def dersimonian_laird_tau2(effect: Floats, variance: Floats, total: Total = all_tests) -> Floats:
    """Tau² by DerSimonian and Laird (1986), floored at 0 so that no weight is negative."""
    weight = 1 / variance
    centred = effect - np.average(effect, weights=weight)
    tests, weights = total(np.ones_like(weight)), total(weight)
    q = total(weight * centred**2) - total(weight * centred) ** 2 / weights
    scale = np.where(tests > 1, weights - total(weight**2) / weights, np.inf)
    return np.maximum(0.0, (q - (tests - 1)) / scale)


def dersimonian_laird(effect: Floats, variance: Floats, alpha: float = 0.05) -> Pooled:
    """ABSynthesis: random effects with a z test."""
    return _pool(effect, variance, float(dersimonian_laird_tau2(effect, variance)[0]), alpha)


def fixed(effect: Floats, variance: Floats, alpha: float = 0.05) -> Pooled:
    """One true effect for all tests. I² still describes the data, so it comes from Q."""
    pooled = _pool(effect, variance, 0.0, alpha)
    i2 = 1 - (effect.size - 1) / pooled.q if pooled.q > effect.size - 1 else 0.0
    return replace(pooled, i2=i2, tau2_interval=UNKNOWN, prediction=UNKNOWN)


def reml_knapp_hartung(effect: Floats, variance: Floats, alpha: float = 0.05) -> Pooled:
    """REML with Knapp and Hartung's (2003) t test, whose scale factor is not floored."""
    df = effect.size - 1 if effect.size > 1 else None
    return _pool(effect, variance, reml_tau2(effect, variance), alpha, df)


def dersimonian_laird_subsets(
    effect: Floats, variance: Floats, total: Total, alpha: float = 0.05
) -> tuple[Inference, Floats]:
    """ABSynthesis and its tau² for every subset, without a refit of each.

    Each subset has its own tau², so its own weights. Their sums are smooth in log(tau² + unit),
    and Chebyshev interpolation between a few values of tau² is exact to rounding.
    """
    tau2 = dersimonian_laird_tau2(effect, variance, total)
    unit = variance.min()
    position = np.log(tau2 + unit)
    middle, radius = (position.max() + position.min()) / 2, np.ptp(position) / 2 + 0.01
    degree = int(np.ceil(36 / np.arcsinh(np.pi / radius)))  # the poles lie π off the real line
    nodes = chebyshev.chebpts1(degree + 1)
    shares = np.linalg.solve(
        chebyshev.chebvander(nodes, degree).T,
        chebyshev.chebvander((position - middle) / radius, degree).T,
    )
    weights, weighted_effects = np.zeros((2, tau2.size))
    for share, level in zip(shares, np.exp(middle + radius * nodes), strict=True):
        weight = level / (variance - unit + level)
        weights += share * total(weight)
        weighted_effects += share * total(weight * effect)
    return wald(weighted_effects / weights, np.sqrt((tau2 + unit) / weights), alpha), tau2


def knapp_hartung_factor(q: float, df: int) -> float:
    """NaN when the tests agree to the last digit, where it would claim perfect precision."""
    return q / df if q > 1e-20 else np.nan


def _pool(
    effect: Floats, variance: Floats, tau2: float, alpha: float, df: int | None = None
) -> Pooled:
    weight = 1 / (variance + tau2)
    mean, mean_variance = np.asarray(weight @ effect / weight.sum()), 1 / weight.sum()
    kept = tau2 * weight
    shrunk_variance = kept * variance + (1 - kept) ** 2 * mean_variance
    if df is not None:
        mean_variance *= knapp_hartung_factor(cochran_q(effect, variance + tau2), df)
    next_test = wald(mean, np.sqrt(mean_variance + tau2), alpha, df)
    has_spread = effect.size > 1
    tau2_interval = q_profile_interval(effect, variance, alpha) if has_spread else UNKNOWN
    return Pooled(
        mean=wald(mean, np.sqrt(mean_variance), alpha, df),
        tau2=tau2,
        tau2_interval=tau2_interval,
        i2=float(i_squared(np.asarray(tau2), variance)) if has_spread else 0.0,
        i2_interval=i_squared(tau2_interval, variance) if has_spread else UNKNOWN,
        q=cochran_q(effect, variance),
        prediction=np.array([next_test.low, next_test.high]) if has_spread else UNKNOWN,
        weight=weight / weight.sum(),
        shrunk=wald(mean + kept * (effect - mean), np.sqrt(shrunk_variance), alpha),
    )


def cochran_q(effect: Floats, variance: Floats) -> float:
    """Chi-square with k - 1 degrees of freedom when all tests share one true effect."""
    weight = 1 / variance
    residual = effect - np.average(effect, weights=weight)
    return float(np.sum(weight * residual**2)) if effect.size > 1 else 0.0


def i_squared(tau2: Floats, variance: Floats) -> Floats:
    """The share of a typical test's variance that is real spread (Higgins and Thompson, 2002)."""
    weight = 1 / variance
    typical = (weight.size - 1) / (weight.sum() - (weight**2).sum() / weight.sum())
    return np.asarray(tau2 / (tau2 + typical))


def q_profile_interval(effect: Floats, variance: Floats, alpha: float) -> Floats:
    """The values of tau² at which Q is not surprising (Viechtbauer, 2007); [0, 0] if none."""

    def tau2_where_q_is(target: float) -> float:
        if cochran_q(effect, variance) <= target:
            return 0.0
        return find_variance(
            lambda tau2: float(np.log(cochran_q(effect, variance + tau2) / target)),
            low=0.0,
            high=2 * effect.size * effect.var() / target,
            unit=variance.min(),
        )

    targets = chdtri(effect.size - 1, [alpha / 2, 1 - alpha / 2])
    return np.array([tau2_where_q_is(target) for target in targets])
