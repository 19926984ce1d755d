"""The right answers for the ASOS and Upworthy archives."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from statsmodels.stats.meta_analysis import combine_effects

from ab_pipeline import api
from ab_pipeline.config.loading import load_config
from benchmarks import upworthy as measure
from tests.synthesis.helpers import pooled

FIGURES = ["k", "ssmu", "std_error", "tau2", "q"]
ASOS = [78, 0.00110664386, 0.00057082019, 2.31382982e-05, 2103.33044]
UPWORTHY = [4873, -0.01978674470, 0.00239401766, 0.01786768487, 16993.5515]


@pytest.fixture(scope="module")
def upworthy(shared_data):
    return measure.upworthy_arms(shared_data)


def test_asos_totals(shared_data):
    found = pooled(api.synthesize(shared_data / "asos" / "totals.csv"), "dersimonian_laird")
    assert_allclose([*found[FIGURES], found.p_value], [*ASOS, 0.052539], rtol=1e-7)


def test_the_asos_example_pools_all_four_metrics(shared_data):
    path = shared_data / "asos" / "checkpoints.parquet"
    example = load_config(Path(__file__).parents[2] / "examples" / "asos_metrics")
    tables = api.synthesize(path, query=example.sources.summaries[0].query)
    found = tables["synthesis"].query("model == 'dersimonian_laird'").set_index("metric")
    assert_allclose(found.loc["metric_1", FIGURES].astype(float), ASOS, rtol=1e-7)
    assert list(found.k) == [78, 75, 75, 75]

    last = pd.read_parquet(path).query("metric_id == 4").sort_values("time_since_start")
    last = last.groupby(["experiment_id", "variant_id"]).tail(1).dropna()
    last = last.assign(total=last.count_t * last.mean_t)
    last["squares"] = (last.count_t - 1) * last.variance_t + last.total * last.mean_t
    old, new = last.groupby("experiment_id").first(), last.groupby("experiment_id").sum()
    mean = new.total / new.count_t
    variance = (new.squares - new.total * mean) / (new.count_t - 1)
    noise = variance / new.count_t / mean**2 + old.variance_c / old.count_c / old.mean_c**2
    expected = combine_effects(np.log(mean / old.mean_c), noise, method_re="dl")
    assert_allclose(found.ssmu["metric_4"], expected.mean_effect_re, rtol=1e-7)


def test_upworthy_with_the_first_row_as_control(upworthy):
    found = pooled(api.synthesize(upworthy), "dersimonian_laird")
    assert_allclose(list(found[FIGURES]), UPWORTHY, rtol=1e-8)


def test_upworthy_without_effects_misleads_only_the_classic_models(upworthy):
    found = measure.statistics_without_effects(np.random.default_rng(0), upworthy)
    assert found["dersimonian_laird"] < -2 < found["calibrated"] < 2


def test_upworthy_winners_keep_their_shrunk_effect(upworthy):
    found = measure.winners_against_held_out(np.random.default_rng(0), upworthy)
    assert found.smu > 1.7
    assert found.shrunk_smu == pytest.approx(1, abs=0.15)


def test_an_equal_split_flags_the_broken_weeks_of_upworthy(upworthy):
    flagged = measure.flagged_by_period(upworthy)
    assert flagged[True] >= 0.6
    assert flagged[False] < 0.01
