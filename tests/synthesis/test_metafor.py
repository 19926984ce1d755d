"""The published tables against R's metafor."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ab_pipeline.stats.meta.effects import SMU_PER_LOG_ODDS, Contrasts
from ab_pipeline.stats.meta.likelihood import reml_tau2
from ab_pipeline.stats.meta.shared_control import reduce_tests
from tests.synthesis.helpers import METAFOR, metafor_arms, pooled, rows, run

MODELS = {"fixed": "EE", "dersimonian_laird": "DL", "reml_knapp_hartung": "REML_knha"}
MODERATORS = {"bcg": ["ablat", "year", "alloc"], "ab_k12_moderators": ["page", "discount"]}


def cases_with(key):
    return pytest.mark.parametrize("case", [name for name in METAFOR if key in METAFOR[name]])


@cache
def tables_of(case, moderators=()):
    tags = {tag: [str(x) for x in METAFOR[case]["tests"][tag]] for tag in moderators}
    syntheses = {"s": {"metric": "m", "moderators": moderators}}
    return run(metafor_arms(case), tags=tags, syntheses=syntheses)


def assert_matches(found, expected, **pairs):
    for ours, theirs in pairs.items():
        assert_allclose(found[ours], expected[theirs], rtol=1e-8, atol=1e-14, err_msg=ours)


@cases_with("per_test")
def test_odds_ratios_match(case):
    expected = METAFOR[case].get("per_treatment", METAFOR[case]["per_test"])
    found = tables_of(case)["odds_ratios"]
    assert_matches(
        found,
        expected,
        smu="yi",
        smu_var="vi",
        log_odds_ratio="lnOR",
        log_odds_ratio_var="var_lnOR",
    )
    assert_allclose(found.odds_ratio, np.exp(expected["lnOR"]))


@pytest.mark.parametrize("model", MODELS)
@cases_with("DL")
def test_classic_models_match(case, model):
    expected, found = METAFOR[case][MODELS[model]], pooled(tables_of(case), model)
    assert_matches(
        found, expected, k="k", ssmu="estimate", std_error="se", statistic="stat", p_value="p"
    )
    assert_matches(found, expected, tau2="tau2", q="Q")
    assert_allclose([found.ci_low, found.ci_high], expected["ci"], rtol=1e-8)
    assert_allclose(found.i2 * 100, expected["I2"], rtol=1e-8)
    prediction = [found.prediction_low, found.prediction_high]
    assert_allclose(prediction, expected.get("pi_default", [np.nan] * 2), rtol=1e-8)
    tests = rows(tables_of(case), "synthesis_tests", model)
    assert_allclose(tests.weight * 100, expected["weights_percent"], rtol=1e-8)
    assert_matches(tests, METAFOR[case]["per_test"], smu="yi", smu_var="vi")


@cases_with("q_profile")
def test_heterogeneity_matches(case):
    expected, found = METAFOR[case], pooled(tables_of(case), "reml_knapp_hartung")
    assert_allclose([found.tau2_low, found.tau2_high], expected["q_profile"]["tau2_ci"], rtol=1e-8)
    assert_allclose([found.i2_low * 100, found.i2_high * 100], expected["q_profile"]["I2_ci"])
    assert_matches(found, expected["DL"], q_p_value="Q_p")


@pytest.mark.parametrize(
    ("model", "key"), [("dersimonian_laird", "blup_DL"), ("reml_knapp_hartung", "blup_REML")]
)
@cases_with("blup_DL")
def test_shrunk_effects_match(case, model, key):
    found = rows(tables_of(case), "synthesis_tests", model)
    assert_matches(
        found,
        METAFOR[case][key],
        shrunk_smu="pred",
        shrunk_smu_low="pi_lb",
        shrunk_smu_high="pi_ub",
    )


@pytest.mark.parametrize("kind", ["leave_one_out", "cumulative"])
@cases_with("cumulative_DL")
def test_subsets_match(case, kind):
    found = rows(tables_of(case), f"synthesis_{kind}", "dersimonian_laird")
    expected = METAFOR[case][f"{kind}_DL"]
    assert_matches(found, expected, ssmu="estimate", std_error="se", p_value="p", tau2="tau2")
    assert_matches(found, expected, ci_low="ci_lb", ci_high="ci_ub")


@cases_with("egger_classic")
def test_eggers_test_matches(case):
    found = rows(tables_of(case), "synthesis_asymmetry", "egger").iloc[0]
    expected = METAFOR[case]["egger_classic"]
    assert_matches(
        found,
        expected,
        slope="slope_on_se",
        statistic="stat",
        p_value="p",
        limit_smu="limit_estimate",
    )
    assert_allclose([found.limit_smu_low, found.limit_smu_high], expected["limit_ci"], rtol=1e-8)


@pytest.mark.parametrize(
    ("case", "formula"),
    [(case, f) for case in MODERATORS for f in METAFOR[case]["meta_regression"]],
)
def test_meta_regression_matches(case, formula):
    tables = tables_of(case, tuple(formula.split(" + ")))
    found = rows(tables, "synthesis_regression", "reml_knapp_hartung")
    found, expected = found[found.moderators == formula], METAFOR[case]["meta_regression"][formula]
    assert_matches(found, expected, coefficient="coef", std_error="se", p_value="p", tau2="tau2")
    assert_matches(found, expected, ci_low="ci_lb", ci_high="ci_ub", p_moderators="QM_p")
    assert_allclose(found.r2 * 100, expected["R2"], rtol=1e-8)


@cases_with("mv_REML_nested")
def test_variants_that_share_a_control_match_the_nested_model(case):
    table, effects = pd.DataFrame(METAFOR[case]["tests"]), METAFOR[case]["per_treatment"]
    failures = table.control_users - table.control_conversions
    shared = (1 / table.control_conversions + 1 / failures).to_numpy() * SMU_PER_LOG_ODDS**2
    test = pd.factorize(table.experiment)[0]
    tests = reduce_tests(Contrasts(test, np.array(effects["yi"]), effects["vi"] - shared, shared))
    tau2 = reml_tau2(tests.effect, tests.variance)
    weight = 1 / (tests.variance + tau2)
    expected = METAFOR[case]["mv_REML_nested"]
    assert_allclose([tau2, tests.variant_tau2], expected["sigma2"], rtol=1e-5)
    assert_allclose(np.average(tests.effect, weights=weight), expected["estimate"], rtol=1e-5)
    assert_allclose(weight.sum() ** -0.5, expected["se"], rtol=1e-5)
    shares = 100 * tests.share * weight[test] / weight.sum()
    assert_allclose(shares, expected["weights_rowsum_percent"], rtol=1e-5)
