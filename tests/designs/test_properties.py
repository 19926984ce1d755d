import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ab_pipeline.stats.designs import phase_weights

SIZES = st.lists(st.tuples(st.integers(2, 10**7), st.integers(2, 10**7)), min_size=1, max_size=6)


@settings(max_examples=50, derandomize=True, deadline=None)
@given(SIZES, st.randoms(use_true_random=False))
def test_both_arms_get_the_textbooks_weights_in_any_order_of_rows(sizes, random):
    rows = [(units, phase, arm) for phase, own in enumerate(sizes) for arm, units in enumerate(own)]
    random.shuffle(rows)
    units, phase, arm = np.array(rows).T
    found = phase_weights(units.astype(float), units > 1, phase, arm, 0 * arm)
    expected = np.array([n0 * n1 / (n0 + n1) for n0, n1 in sizes])
    assert found == pytest.approx((expected / expected.sum())[phase])
