"""What must hold for any counts at all."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.bayesian import answers, conversion_arms


@st.composite
def arm(draw):
    users = draw(st.integers(1, 10 ** draw(st.integers(0, 8))))
    return users, draw(st.integers(0, users))


def table_of(*experiments, better="higher"):
    names = [name for name, arms in enumerate(experiments) for _ in arms]
    users, conversions = np.concatenate(experiments).T
    return answers(conversion_arms(names, users, conversions).assign(better=better))


@settings(max_examples=30)
@given(arm(), arm())
def test_swapping_the_arms_mirrors_every_answer(a, b):
    one, other = table_of([a, b], [b, a]).itertuples()
    assert one.prob_better + other.prob_better == pytest.approx(1, abs=1e-6)
    assert one.prob_best == pytest.approx(one.prob_better, abs=1e-6)
    assert one.expected_loss == pytest.approx(other.expected_loss_control, rel=1e-4)
    assert one.expected_loss_control - one.expected_loss == pytest.approx(one.difference, abs=1e-9)
    assert one.log_bf_plus0 == pytest.approx(other.log_bf_minus0, abs=1e-4)
    assert (1 + one.lift_low) * (1 + other.lift_high) == pytest.approx(1, rel=1e-4)
    assert one.lift_low < one.lift < one.lift_high
    assert one.prob_no_effect + one.prob_plus + one.prob_minus == pytest.approx(1)


@settings(max_examples=15)
@given(arm(), arm())
def test_better_lower_mirrors_the_chances_and_losses_but_not_the_lift(a, b):
    higher, lower = (table_of([a, b], better=better).iloc[0] for better in ("higher", "lower"))
    assert lower.prob_better == pytest.approx(1 - higher.prob_better, abs=1e-6)
    assert lower.prob_best == pytest.approx(higher.control_prob_best, abs=1e-6)
    assert lower.expected_loss == pytest.approx(higher.expected_loss_control, rel=1e-4)
    assert (lower.lift, lower.log_bf_plus0) == (higher.lift, higher.log_bf_plus0)


@settings(max_examples=15)
@given(st.lists(arm(), min_size=2, max_size=5), st.lists(arm(), min_size=2, max_size=5))
def test_other_experiments_do_not_change_an_answer(arms, others):
    alone, together = table_of(arms), table_of(arms, others)
    pd.testing.assert_frame_equal(alone, together.head(len(alone)), rtol=1e-6, atol=1e-9)
    assert (alone.prob_best <= alone.prob_better + 1e-6).all()
