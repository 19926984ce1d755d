"""Tests with several treatments: the control is counted once, and variants may differ.

The model is nested: a treatment's true effect is the mean, plus its test's deviation, plus its
own. Given the variance of the last, each test reduces to one independent effect.
"""

from dataclasses import dataclass

import numpy as np

from ab_pipeline.stats.arrays import Floats
from ab_pipeline.stats.meta.effects import Contrasts
from ab_pipeline.stats.meta.likelihood import reml_tau2
from ab_pipeline.stats.meta.roots import find_variance


@dataclass(frozen=True)
class Reduced:
    """Each test's treatments, averaged by their precision."""

    contrasts: Contrasts
    variant_tau2: float  # the variance of true effects among the treatments of one test
    share: Floats  # per treatment: its weight within its test
    effect: Floats  # per test
    variance: Floats  # per test: noise, and what remains of `variant_tau2` in the average

    @property
    def sampling_variance(self) -> Floats:
        return self.variance - self.variant_tau2 * self.contrasts.sum_by_test(self.share**2)


def reduce_tests(contrasts: Contrasts) -> Reduced:
    """One effect per test, at the REML estimate of the spread among variants."""

    def slope(variant_tau2: float) -> float:
        return _likelihood_slope(reduce_at(contrasts, variant_tau2))

    if contrasts.test.size == contrasts.test.max() + 1 or slope(0.0) <= 0:
        return reduce_at(contrasts, 0.0)
    high = 10 * (contrasts.variance.max() + np.ptp(contrasts.effect) ** 2)
    return reduce_at(contrasts, find_variance(slope, 0.0, high, contrasts.own_variance.min()))


def reduce_at(contrasts: Contrasts, variant_tau2: float) -> Reduced:
    """One effect per test, at a given spread among variants."""
    weight = 1 / (contrasts.own_variance + variant_tau2)
    weights = contrasts.sum_by_test(weight)
    share = weight / weights[contrasts.test]
    effect = contrasts.sum_by_test(share * contrasts.effect)
    variance = 1 / weights + contrasts.sum_by_test(share * contrasts.control_variance)
    return Reduced(contrasts, variant_tau2, share, effect, variance)


def _likelihood_slope(tests: Reduced) -> float:
    """Positive where the restricted likelihood, profiled over tau², rises with `variant_tau2`."""
    arms, test = tests.contrasts, tests.contrasts.test
    arm_weight = 1 / (arms.own_variance + tests.variant_tau2)
    weight = 1 / (tests.variance + reml_tau2(tests.effect, tests.variance))
    between = weight * (tests.effect - np.average(tests.effect, weights=weight))
    projected = arm_weight * (arms.effect - tests.effect[test]) + tests.share * between[test]
    trace = (
        arm_weight * (1 - tests.share) + tests.share**2 * (weight - weight**2 / weight.sum())[test]
    )
    # In logs the slope is nearly straight, so its root is found in a few steps.
    return float(np.log(np.sum(projected**2) / trace.sum() + 1e-300))
