import numpy as np
import pytest

from ab_pipeline.stats.estimates import Estimate
from ab_pipeline.stats.multiple_testing import same_lift_p


def p_values(control, variant, errors):
    """A row is a comparison, and a column a segment."""
    family = np.indices(control.shape)[0].ravel()
    users, variances = np.full(family.size, 1000.0), np.resize(errors, family.size) ** 2
    values = (control.ravel(), variant.ravel())
    estimate = Estimate.of_independent_arms((users, users), values, (variances, variances))
    return same_lift_p(estimate, users > 0, np.ones(family.size), family)


def test_segments_differ_when_their_lifts_do_whatever_their_differences():
    control, errors = np.array([[1000.0, 2000.0]]), np.array([10, 20])
    assert p_values(control, 1.25 * control, errors) == pytest.approx(1)
    assert p_values(control, control + 250, errors).max() < 1e-4


@pytest.mark.parametrize(("lift", "noise"), [(0, 0.02), (0.25, 0.1), (-0.5, 0.1), (1, 0.2)])
def test_one_lift_on_unlike_baselines_is_rejected_5_percent_of_the_time(lift, noise):
    random, means = np.random.default_rng(1), np.array([1, 3, 10, -2, 40])
    errors = noise * np.abs(means)
    control = random.normal(means, errors, (20_000, 5))
    variant = random.normal(means + lift * np.abs(means), errors, (20_000, 5))
    assert 0.04 < np.mean(p_values(control, variant, errors) < 0.05) < 0.06
