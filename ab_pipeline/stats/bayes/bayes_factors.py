"""Bayes factors of logit transformation testing (Gronau, Raj and Wagenmakers, 2021).

It is the model of R's abtest. The arms' log odds are β - ψ/2 and β + ψ/2, with normal priors on
both, so the log posterior is concave.
"""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import log_ndtr, logit

from ab_pipeline.stats.arrays import Floats, Ints
from ab_pipeline.stats.bayes.numerics import peaked_rule, softplus

MAX_STEPS = 200
DROP = 19.0  # ψ is integrated until the log density has fallen this far


@dataclass(frozen=True)
class LogitModel:
    """One entry per comparison in every field."""

    control_users: Floats
    control_conversions: Floats
    variant_users: Floats
    variant_conversions: Floats
    psi_mean: Floats
    psi_sd: Floats
    beta_mean: Floats
    beta_sd: Floats

    def __getitem__(self, rows: Ints) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def log_density(self, beta: Floats, psi: Floats) -> Floats:
        """Likelihood times prior, without the constants; at ψ = 0 it is H0's too."""
        control, variant = beta - psi / 2, beta + psi / 2
        return (
            self.control_conversions * control
            - self.control_users * softplus(control)
            + self.variant_conversions * variant
            - self.variant_users * softplus(variant)
            - ((beta - self.beta_mean) / self.beta_sd) ** 2 / 2
            - psi * (psi - 2 * self.psi_mean) / (2 * self.psi_sd**2)
        )

    def _arms(self, beta: Floats, psi: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Each arm's slope and curvature in its own log odds: the control's, then the variant's."""
        control = (1 + np.tanh(beta / 2 - psi / 4)) / 2
        variant = (1 + np.tanh(beta / 2 + psi / 4)) / 2
        return (
            self.control_conversions - self.control_users * control,
            self.control_users * control * (1 - control),
            self.variant_conversions - self.variant_users * variant,
            self.variant_users * variant * (1 - variant),
        )

    def best_beta(self, psi: Floats, beta: Floats) -> tuple[Floats, Floats]:
        """The likeliest β at each ψ, searched from `beta`, and the standard deviation there."""
        for _ in range(MAX_STEPS):
            slope_0, curve_0, slope_1, curve_1 = self._arms(beta, psi)
            curve = curve_0 + curve_1 + self.beta_sd**-2
            step = (slope_0 + slope_1 - (beta - self.beta_mean) / self.beta_sd**2) / curve
            beta = beta + _damped(step)
            if np.abs(step).max() < 1e-3:
                break
        return beta, curve**-0.5

    def profile(self, psi: Floats, beta: Floats) -> tuple[Floats, Floats, Floats]:
        """Slope and curvature in ψ along the ridge of likeliest β, and the ridge's own slope."""
        slope_0, curve_0, slope_1, curve_1 = self._arms(beta, psi)
        cross = (curve_1 - curve_0) / 2
        drift = -cross / (curve_0 + curve_1 + self.beta_sd**-2)
        off_ridge = slope_0 + slope_1 - (beta - self.beta_mean) / self.beta_sd**2
        slope = (slope_1 - slope_0) / 2 - (psi - self.psi_mean) / self.psi_sd**2 + drift * off_ridge
        return slope, (curve_0 + curve_1) / 4 + self.psi_sd**-2 + cross * drift, drift

    def mode(self) -> tuple[Floats, Floats]:
        """The likeliest β and ψ."""
        control = logit((self.control_conversions + 0.5) / (self.control_users + 1))
        variant = logit((self.variant_conversions + 0.5) / (self.variant_users + 1))
        beta, psi = (control + variant) / 2, variant - control
        for _ in range(MAX_STEPS):
            beta, _ = self.best_beta(psi, beta)
            slope, curve, drift = self.profile(psi, beta)
            step = _damped(slope / curve)
            beta, psi = beta + drift * step, psi + step
            if np.abs(step).max() < 1e-4:
                break
        return beta, psi


def _damped(step: Floats) -> Floats:
    """Newton's step, shortened so that it cannot overshoot on a logistic likelihood."""
    return np.copysign(np.log1p(np.abs(step)), step)


@dataclass(frozen=True)
class Rule:
    """Nodes and weights for β, in standard deviations from the ridge, and a count for ψ."""

    nodes: Floats
    weights: Floats
    psi_nodes: int


def _hermite_rule(size: int, psi_nodes: int) -> Rule:
    nodes, weights = hermegauss(size)
    return Rule(nodes, weights * np.exp(nodes**2 / 2), psi_nodes)


# Few conversions make the posterior wide and lopsided. The limits are on the arms' log odds.
_STEPS = np.linspace(-4.5, 4.5, 91)
RULE_LIMITS = (0.3, 0.8)
RULES = (_hermite_rule(5, 20), _hermite_rule(11, 26), Rule(np.sinh(_STEPS), np.cosh(_STEPS), 48))
BATCH = 512  # rows at a time, so that the work stays in the processor's cache


@dataclass(frozen=True)
class BayesFactors:
    """Natural logs of the evidence against ψ = 0: for any ψ, for ψ > 0 and for ψ < 0."""

    log_bf10: Floats
    log_bf_plus0: Floats
    log_bf_minus0: Floats

    def hypothesis_chances(self, prior_no_effect: Floats) -> Floats:
        """The posterior of H0, H+ and H-; the last two share the rest of the prior evenly."""
        log_odds = np.log((1 - prior_no_effect) / (2 * prior_no_effect))
        sides = [log_odds + self.log_bf_plus0, log_odds + self.log_bf_minus0]
        logs = np.stack([np.zeros_like(log_odds), *sides])
        return np.exp(logs - np.logaddexp.reduce(logs))


def bayes_factors(model: LogitModel) -> BayesFactors:
    """Each side of ψ = 0 has its own integral, so the unlikely side is as exact as the likely."""
    plus, minus = np.empty((2, model.psi_sd.size))
    if plus.size:
        beta, psi = model.mode()
        spread = np.maximum(model.profile(psi, beta)[1] ** -0.5, 2 * model.best_beta(psi, beta)[1])
        tiers = np.digitize(spread, RULE_LIMITS)
        for tier, rule in enumerate(RULES):
            members = np.flatnonzero(tiers == tier)
            for first in range(0, members.size, BATCH):
                rows = members[first : first + BATCH]
                plus[rows], minus[rows] = _log_sides(model[rows], beta[rows], psi[rows], rule)
    z = model.psi_mean / model.psi_sd
    log_prior_at_zero = -(z**2) / 2 - np.log(np.sqrt(2 * np.pi) * model.psi_sd)
    plus, minus = plus + log_prior_at_zero, minus + log_prior_at_zero
    return BayesFactors(np.logaddexp(plus, minus), plus - log_ndtr(z), minus - log_ndtr(-z))


def _log_sides(model: LogitModel, beta: Floats, psi: Floats, rule: Rule) -> Floats:
    """The log integrals over ψ > 0 and ψ < 0, relative to the integral over β at ψ = 0."""
    null = _log_marginal(model, np.zeros_like(psi), beta, rule)
    return np.stack([_log_side(model, beta, psi, side, rule) for side in (1, -1)]) - null


def _log_side(model: LogitModel, beta: Floats, mode: Floats, side: int, rule: Rule) -> Floats:
    peak = side * np.maximum(side * mode, 0)
    beta, _ = model.best_beta(peak, beta)
    _, curve, drift = model.profile(peak, beta)
    outer = _edge(model, beta, peak, side)
    inner = side * np.maximum(side * _edge(model, beta, mode, -side), 0)
    low, high = np.minimum(inner, outer), np.maximum(inner, outer)
    width = np.minimum(2 * np.minimum(curve**-0.5, 1), (high - low) / 4)
    psi, weights = peaked_rule(low, high, peak, width, rule.psi_nodes)
    logs = _log_marginal(model, psi, beta + drift * (psi - peak), rule)
    top = logs.max(axis=0)
    return top + np.log((weights * np.exp(logs - top)).sum(axis=0))


def _edge(model: LogitModel, beta: Floats, peak: Floats, side: int) -> Floats:
    """Where the ridge has fallen by `DROP`. A tangent to a concave ridge never stops short."""
    beta, _ = model.best_beta(peak, beta)
    floor = model.log_density(beta, peak) - DROP
    slope, curve, _ = model.profile(peak, beta)
    fall = np.abs(slope)
    psi = peak + side * 2 * DROP / (fall + np.sqrt(fall**2 + 2 * DROP * curve))
    for _ in range(8):
        beta, _ = model.best_beta(psi, beta)
        excess = model.log_density(beta, psi) - floor
        psi = psi - excess / model.profile(psi, beta)[0]
        if np.abs(excess).max() < 3:
            break
    return psi


def _log_marginal(model: LogitModel, psi: Floats, guess: Floats, rule: Rule) -> Floats:
    """The log of the integral over β at each ψ, up to a constant of the rule."""
    beta, sd = model.best_beta(psi, guess)
    top = model.log_density(beta, psi)
    total = sum(
        weight * np.exp(model.log_density(beta + node * sd, psi) - top)
        for node, weight in zip(rule.nodes, rule.weights, strict=True)
    )
    return top + np.log(sd * total)
