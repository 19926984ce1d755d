"""Subgroups, the winner's curse and the learnt prior, against known true effects."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit

from tests.synthesis.helpers import conversion_arms, pooled, random_tests, rows, run

LEARNT = ["learnt_prob_better", "learnt_lift", "learnt_lift_low", "learnt_expected_loss"]


def true_lift(log_odds_ratio):
    return expit(logit(0.1) + log_odds_ratio) / 0.1 - 1


@pytest.fixture(scope="module")
def programme():
    tests, truth = random_tests(np.random.default_rng(1), 3000, spread=0.05, users=5000)
    won = {f"t{i}": "ship" for i, (old, new) in enumerate(tests) if new[0] - old[0] > 60}
    syntheses = {"s": {"metric": "m", "shipped": dict.fromkeys(won, "v1")}}
    return run(conversion_arms(*tests), verdicts=won, syntheses=syntheses), true_lift(truth)


def test_shrunk_intervals_cover_the_truth_even_for_winners(programme):
    tables, truth = programme
    found = tables["synthesis_variants"]
    covered = (found.shrunk_lift_low < truth) & (truth < found.shrunk_lift_high)
    assert covered.mean() == pytest.approx(0.95, abs=0.02)
    assert covered[found.shipped].mean() > 0.9


def test_corrected_impact_is_near_the_truth_and_the_claim_is_not(programme):
    tables, truth = programme
    found, shipped = tables["synthesis_impact"].iloc[0], tables["synthesis_variants"].shipped
    total = truth[shipped].sum()
    assert found.winners == shipped.sum()
    compounded = np.prod(1 + truth[shipped]) - 1
    assert np.log1p(found.claimed_lift) > 2 * np.log1p(compounded)
    assert found.corrected_lift_low < compounded < found.corrected_lift_high
    assert "No rate can rise that far" in found.note
    assert found.corrected_impact == pytest.approx(total * 0.1 * 10_000, rel=0.15)


def test_learnt_chances_and_losses_come_true(programme):
    tables, truth = programme
    found = tables["learnt_priors"]
    likely = found.learnt_prob_better > 0.75
    assert (truth[likely] > 0).mean() == pytest.approx(
        found.learnt_prob_better[likely].mean(), abs=0.04
    )
    assert found.learnt_expected_loss.mean() == pytest.approx(
        np.maximum(-truth, 0).mean() * 0.1, rel=0.1
    )
    covered = (found.learnt_lift_low < truth) & (truth < found.learnt_lift_high)
    assert covered.mean() == pytest.approx(0.95, abs=0.02)


def test_a_test_has_no_say_in_its_own_prior():
    tests, _ = random_tests(np.random.default_rng(2), 10)
    arms = conversion_arms([(2000, 20_000), (3000, 20_000), (1000, 20_000)], *tests)
    ended = run(arms)["learnt_priors"]
    running = run(arms, experiments={"has_ended": [False] + [True] * 10})["learnt_priors"]
    assert_allclose(ended[LEARNT][:2], running[LEARNT][:2], rtol=1e-9)
    assert list(running.learnt_prior_tests[:3]) == [10, 10, 9]
    assert not np.allclose(ended[LEARNT][2:], running[LEARNT][2:], rtol=1e-3)


def test_a_prior_needs_eight_other_finished_valid_tests():
    tests, _ = random_tests(np.random.default_rng(3), 9)
    found = run(conversion_arms(*tests), verdicts={"t0": "invalid"})["learnt_priors"]
    assert list(found.learnt_lift.notna()) == [True] + [False] * 8
    assert found.note[1:].str.contains("needs 8").all()


def test_lower_is_better_mirrors_the_chance_and_the_loss():
    arms = conversion_arms(*random_tests(np.random.default_rng(4), 12)[0])
    higher, lower = (run(arms.assign(better=way))["learnt_priors"] for way in ("higher", "lower"))
    assert_allclose(higher.learnt_prob_better, 1 - lower.learnt_prob_better, atol=1e-12)
    gain = lower.learnt_expected_loss - higher.learnt_expected_loss
    assert_allclose(gain, higher.learnt_lift * 0.1, rtol=0.06, atol=1e-4)


@pytest.mark.parametrize("model", ["dersimonian_laird", "calibrated"])
def test_subgroups_and_leave_one_out_equal_refits(model):
    rng = np.random.default_rng(5)
    checkout, search = random_tests(rng, 6, mean=0.3)[0], random_tests(rng, 7)[0]
    area = ["checkout"] * 6 + ["search"] * 6 + [None]
    tables = run(conversion_arms(*checkout, *search), tags={"area": area})
    groups = rows(tables, "synthesis_subgroups", model)
    assert list(groups.value) == ["checkout", "search", "(missing)"]
    assert groups.p_difference.iloc[0] < 0.01
    found = pd.concat([groups[:1], rows(tables, "synthesis_leave_one_out", model)[:1]])
    refits = [pooled(run(conversion_arms(*t)), model) for t in (checkout, checkout[1:] + search)]
    columns = ["k", "ssmu", "std_error", "ci_low", "ci_high"]
    assert_allclose(found[columns].astype(float), pd.DataFrame(refits)[columns], rtol=5e-3)


def test_leave_one_out_names_the_test_that_a_finding_rests_on():
    tests = [[(1000, 10_000), (treated, 10_000)] for treated in (1030, 1030, 1030)]
    tables = run(conversion_arms(*tests, [(10_000, 100_000), (10_400, 100_000)]))
    found = rows(tables, "synthesis_leave_one_out", "dersimonian_laird")
    assert list(found.changes_conclusion) == [False, False, False, True]


@pytest.mark.parametrize(
    "values", [["a"] * 25, [f"name {i}" for i in range(25)], [None] * 24 + ["1"]]
)
def test_a_moderator_that_cannot_be_used_has_a_note_only_if_it_was_asked_for(values):
    arms = conversion_arms(*random_tests(np.random.default_rng(6), 25)[0])
    assert run(arms, tags={"x": values})["synthesis_regression"].empty
    asked = run(arms, tags={"x": values}, syntheses={"s": {"metric": "m", "moderators": "x"}})
    assert list(asked["synthesis_regression"].note.notna()) == [True, True]
    assert asked["synthesis_regression"].coefficient.isna().all()
