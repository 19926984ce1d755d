"""The posterior surface of logit transformation testing (Gronau, Raj and Wagenmakers, 2021).

The arms' log odds are β - ψ/2 and β + ψ/2, with normal priors on both. The surface is concave.
"""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from ab_pipeline.stats.arrays import Floats, Ints
from ab_pipeline.stats.bayes.numerics import softplus

MAX_STEPS = 200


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
        control = np.log(
            (self.control_conversions + 0.5) / (self.control_users - self.control_conversions + 0.5)
        )
        variant = np.log(
            (self.variant_conversions + 0.5) / (self.variant_users - self.variant_conversions + 0.5)
        )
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
