"""What was shipped, holdouts and triggered tests, against known true effects."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ab_pipeline import api
from ab_pipeline.errors import UserError
from ab_pipeline.stats.meta.spike_and_slab import SpikeAndSlab
from tests.projects import run_project
from tests.synthesis.helpers import conversion_arms, run


def test_a_total_counts_only_what_is_recorded_and_compounds():
    arms = conversion_arms([(100, 1000), (150, 1000), (180, 1000)], [(90, 1000), (99, 1000)])
    found = run(arms, verdicts={"t0": "ship"})["synthesis_impact"].iloc[0]
    assert_allclose([found.ship_verdicts, found.typical_claimed_lift, found.winners], [1, 0.8, 0])
    assert np.isnan([found.claimed_lift, found.corrected_lift, found.claimed_impact]).all()
    tables = run(
        arms,
        experiments={"shipped_variant": ["v2", "v1"]},
        syntheses={"s": {"metric": "m", "shipped": {"T0": "v1"}}},
    )
    found, variants = tables["synthesis_impact"].iloc[0], tables["synthesis_variants"]
    assert_allclose([found.claimed_lift, found.claimed_impact], [1.5 * 1.1 - 1, 150 + 18])
    each = variants.shrunk_lift[variants.shipped]
    assert found.corrected_lift == pytest.approx(np.prod(1 + each) - 1)


def test_a_shipped_test_that_is_invalid_is_named():
    arms = conversion_arms(*[[(100, 1000), (150, 1000)]] * 3)
    tables = run(arms, verdicts={"t1": "invalid"}, experiments={"shipped_variant": "v1"})
    found = tables["synthesis_impact"].iloc[0]
    assert found.winners == 2 and found.note.endswith("of the total: 't1'.")


def test_a_holdout_is_no_fourth_winner():
    launches, flat = [[(4000, 20_000), (4480, 20_000)]] * 3, [[(4000, 20_000)] * 2] * 9
    arms = conversion_arms(*launches, *flat, [(500, 2500), (13_347, 47_500)])
    totals = arms[["experiment", "variant", "users", "conversions"]].replace("t12", "q1_holdout")
    shipped = dict.fromkeys(["t0", "t1", "t2", "q1_holdout"], "v1")
    tables = api.synthesize(totals, shipped=shipped, holdouts="q1_holdout")
    total, holdout = tables["synthesis_impact"].iloc[0], tables["synthesis_holdouts"].iloc[0]
    assert (total.winners, total.ship_verdicts, holdout.launches) == (3, 3, 3)
    assert_allclose([total.claimed_lift, holdout.lift], 1.12**3 - 1, atol=1e-4)
    assert holdout.agrees and holdout.corrected_lift == total.corrected_lift
    assert set(tables["synthesis"].k) == {12}
    priors = tables["learnt_priors"].set_index("experiment").learnt_prior_tests
    assert priors["t0"] == 11 and pd.isna(priors["q1_holdout"])
    assert "mark it as a holdout" in api.synthesize(totals)["synthesis"].note.iloc[0]
    with pytest.raises(UserError, match="Did you mean 'q1_holdout'"):
        api.synthesize(totals, holdouts="q1holdout")


def test_a_triggered_test_is_pooled_by_its_lift_over_everyone(tmp_path):
    """A fifth of the users reach the change, where half as many again buy: +10% in all."""
    user = np.arange(20_000)
    is_new, reaches, luck = user % 2 == 1, user // 2 % 5 == 0, user // 10 % 20
    users = pd.DataFrame({"user_id": user, "timestamp": pd.Timestamp("2026-03-01")})
    users["variant"] = np.where(is_new, "new", "control")
    later = users[["user_id"]].assign(timestamp=pd.Timestamp("2026-03-02"), amount=3.0)
    events = [
        later[reaches].assign(event="checkout"),
        later[luck < np.where(is_new & reaches, 6, 4)].assign(event="buy"),
    ]
    config = """
        metrics:
          bought: {type: conversion, event: buy}
          spent: {type: sum, event: buy, value: amount}
        experiments:
          triggered: {trigger: checkout, decision: new}
        syntheses: {bought: {metric: bought}, spent: {metric: spent}}
    """
    both = pd.concat(users.assign(experiment=name) for name in ("triggered", "plain"))
    tables = run_project(tmp_path, config, assignments=both, events=pd.concat(events))
    assert tables.row("decisions", experiment="triggered").lift == pytest.approx(0.5)
    assert_allclose(tables.synthesis_tests.lift, 0.1, atol=0.001)
    assert_allclose(tables.synthesis_impact.claimed_lift, 0.1)
    assert_allclose(tables.synthesis_impact.claimed_impact, [400, 1200])
    for metric in ("bought", "spent"):
        pooled = tables.row("synthesis_variants", synthesis=metric, experiment="triggered")
        diluted = tables.row("overall_results", metric=metric, method="diluted")
        ends = ["lift_ci_low", "lift_ci_high"]
        assert_allclose(pooled[ends].astype(float), diluted[ends].astype(float), atol=0.005)


@pytest.mark.parametrize("share_that_win", [0.2, 0.5])
def test_winners_that_stopped_early_are_corrected_to_their_true_total(share_that_win):
    rng, run_so_far = np.random.default_rng(0), np.arange(1, 29) / 28
    truth = 2.8 * (rng.random(1500) < share_that_win)
    means = np.cumsum(rng.normal(truth[:, None] / 28, 28**-0.5, (1500, 28)), axis=1) / run_so_far
    z = means * np.sqrt(run_so_far)
    last = np.where((abs(z) > 2.7).any(axis=1), (abs(z) > 2.7).argmax(axis=1), 27)
    effect, won = means[range(1500), last], z[range(1500), last] > 2.7
    total = SpikeAndSlab(effect, 1 / run_so_far[last], 0.05).total(won.astype(float))
    assert effect[won].sum() > 1.5 * truth[won].sum()
    assert total.estimate == pytest.approx(truth[won].sum(), rel=0.15)


def test_winners_picked_with_cuped_are_corrected_with_it(tmp_path):
    """The history explains most of the noise, so without it much of a win looks like luck."""
    rng, user = np.random.default_rng(0), np.arange(40 * 400)
    truth = rng.normal(0, 0.01, 40)
    before = rng.normal(10, 1, len(user))
    after = before * (1 + truth[user // 400] * (user % 2)) + rng.normal(0, 0.2, len(user))
    users = pd.DataFrame({"experiment": user // 400, "before": before, "after": after})
    users["variant"] = np.where(user % 2, "new", "control")
    config = """
        metrics: {spent: {type: mean, column: after, history: before}}
        syntheses: {spent: {metric: spent}}
    """
    winners = run_project(tmp_path, config, assignments=users).synthesis_variants.query("winner")
    true_total = truth[winners.experiment.astype(int)].sum()
    assert winners.corrected_lift.sum() == pytest.approx(true_total, rel=0.15)
    assert winners.shrunk_lift.sum() < 0.7 * true_total
