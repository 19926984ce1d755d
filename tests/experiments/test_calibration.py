"""A quick part of the calibration suite. 600 tests measure a rate of 5% to within 2.7 points."""

from dataclasses import replace

import pytest

from benchmarks.calibration.looks import SHOPS, false_verdicts
from benchmarks.calibration.measure import error_rates, one_look_verdict_rate
from benchmarks.calibration.scenarios import FIXED_SAMPLE, SKEWED

SCENARIOS = {scenario.name: replace(scenario, users=600) for scenario in FIXED_SAMPLE}


@pytest.mark.parametrize("name", ["clustered clicks", "p50"])
def test_methods_reject_one_aa_test_in_twenty_and_cover_a_real_effect(name):
    assert error_rates(SCENARIOS[name], 600, 0, seed=1).rejects.between(0.023, 0.077).all()
    assert error_rates(SCENARIOS[name], 600, 0.1, seed=2).lift_misses.between(0.023, 0.077).all()


@pytest.mark.parametrize("name", ["p95 with ties", "0.2% conversion at 90/10"])
def test_hard_cases_are_not_rejected_too_often(name):
    assert (error_rates(SCENARIOS[name], 600, 0, seed=3).rejects < 0.077).all()


def test_skew_with_unequal_arms_neither_inflates_nor_wastes_alpha():
    skewed = replace(SKEWED, users=600)
    assert error_rates(skewed, 600, 0, seed=4).rejects.between(0.015, 0.077).all()
    assert 0.015 < one_look_verdict_rate(skewed, 600, seed=4) < 0.077


def test_daily_looks_at_users_who_come_back_spend_alpha_and_no_more():
    shop = replace(SHOPS[2], users=300, days=35, metrics=("common conversion", "count"))
    assert false_verdicts(shop, 600, seed=5).between(0.02, 0.075).all()
