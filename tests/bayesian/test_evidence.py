"""Bayes factors under other priors, and day by day."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ab_pipeline.analysis.bayesian import daily_bayes_factors, prior_sensitivity
from benchmarks.bayesian import conversion_arms, upstream


def test_each_prior_width_gives_the_large_sample_bayes_factor():
    arms = conversion_arms("e", [10**6] * 2, [500_000, 502_000])
    table = prior_sensitivity.run(upstream(arms))["prior_sensitivity"]
    estimate, error = np.log(502 / 498), np.sqrt(8e-6)
    expected = stats.norm.logpdf(estimate, 0, np.hypot(error, table.prior_sd)) - stats.norm.logpdf(
        estimate, 0, error
    )
    assert table.prior_sd.tolist() == [0.02, 0.05, 0.1, 0.25, 0.5, 1]
    assert table.log_bf10.tolist() == pytest.approx(expected, abs=1e-3)


def test_sensitivity_keeps_the_rest_of_an_informed_prior():
    priors = {"m": {"log_odds_ratio": {"mean": 0.05, "sd": 3}, "log_odds": {"mean": -3}}}
    inputs = upstream(conversion_arms("e", [500, 500], [249, 269]), priors=priors)
    table = prior_sensitivity.run(inputs)["prior_sensitivity"].set_index("prior_sd")
    assert table.log_bf10[0.1] == pytest.approx(0.32558304)


def test_each_day_of_the_primary_metric_has_its_own_bayes_factor():
    counts = {
        "2026-03-01": ([3, 0], [1, 0]),
        "2026-03-02": ([10, 10], [2, 7]),
        "2026-03-03": ([500, 500], [249, 269]),
    }
    days = pd.concat(
        conversion_arms("e", *arms).assign(day=pd.Timestamp(day)) for day, arms in counts.items()
    )
    daily_arms = pd.concat([days.assign(metric="m"), days.assign(metric="secondary")])
    table = daily_bayes_factors.run(upstream(days) | {"daily_arms": daily_arms})[
        "daily_bayes_factors"
    ]
    assert table.day.dt.day.tolist() == [1, 2, 3]
    assert table.log_bf10.tolist() == pytest.approx([np.nan, 1.0686437, -1.2840086], nan_ok=True)
    assert table.note[0] == "An arm has no users."
