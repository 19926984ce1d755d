"""Which tests are pooled, and what is said when some cannot be."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from ab_pipeline.errors import UserError
from tests.synthesis.helpers import conversion_arms, mean_arms, pooled, random_tests, rows, run

THREE = [(100, 1000), (120, 1000)], [(200, 4000), (260, 4000)], [(50, 900), (45, 950)]


def test_no_usable_test_gives_null_rows_that_name_the_reason():
    tables = run(conversion_arms(THREE[0]), verdicts={"t0": "invalid"})
    found = tables["synthesis"]
    assert list(found.k) == [0] * 4
    assert found[["ssmu", "std_error", "p_value", "tau2"]].isna().all().all()
    assert found.note.str.contains("no usable test.*invalid.*'t0'").all()
    assert tables["synthesis_tests"].empty


def test_a_project_without_any_arm_has_empty_tables():
    tables = run(conversion_arms(THREE[0]).iloc[:0])
    assert all(tables[name].empty for name in ("synthesis", "odds_ratios", "learnt_priors"))


def test_invalid_experiments_are_left_out_by_name_but_keep_their_odds_ratio():
    tables = run(conversion_arms(*THREE), verdicts={"t2": "invalid"})
    assert pooled(tables).ssmu == pooled(run(conversion_arms(*THREE[:2]))).ssmu
    assert "'t2'" in pooled(tables, "dersimonian_laird").note
    assert set(tables["synthesis_left_out"].experiment) == {"t2"}
    assert len(tables["odds_ratios"]) == 3


def test_losers_and_running_tests_stay_in():
    tables = run(
        conversion_arms(*THREE), verdicts={"t2": "do_not_ship"}, experiments={"has_ended": False}
    )
    assert pooled(tables).k == 3


def test_an_arm_without_users_spoils_only_its_own_comparison():
    tables = run(conversion_arms([*THREE[0], (0, 0)], [(5, 50), (0, 0)], THREE[1]))
    assert list(tables["odds_ratios"].smu.isna()) == [False, True, True, False]
    assert_allclose(tables["synthesis"].ssmu, run(conversion_arms(*THREE[:2]))["synthesis"].ssmu)


def test_an_experiment_without_a_control_is_left_out():
    arms = conversion_arms(*THREE).replace({"variant": {"control": "old"}})
    tables = run(arms.assign(is_control=(arms.variant == "old") & (arms.experiment != "t1")))
    assert list(rows(tables, "synthesis_tests", "calibrated").experiment) == ["t0", "t2"]


def test_a_test_without_conversions_stays_in_absynthesis_but_not_in_the_verdict():
    tables = run(conversion_arms(*THREE, [(0, 9000), (0, 100)]))
    assert (pooled(tables, "dersimonian_laird").k, pooled(tables).k) == (4, 3)
    assert "nobody or everybody converted" in pooled(tables).note


def test_identical_tests_leave_knapp_hartung_null_and_the_calibrated_model_as_sure_as_fixed():
    tables = run(conversion_arms(*[THREE[1]] * 3))
    assert np.isnan(pooled(tables, "reml_knapp_hartung").p_value)
    assert "identical" in pooled(tables, "reml_knapp_hartung").note
    assert "equals `fixed`" in pooled(tables, "dersimonian_laird").note
    assert pooled(tables).std_error == pytest.approx(pooled(tables, "fixed").std_error, rel=0.01)


def test_pooled_effect_comes_back_as_an_odds_ratio_and_a_lift():
    found = pooled(run(conversion_arms(*[[(1000, 10_000), (1200, 10_000)]] * 2)), "fixed")
    assert_allclose([found.baseline, found.lift], [0.1, 0.2])
    assert found.odds_ratio == pytest.approx((12 / 88) / (10 / 90))


def test_tags_and_names_choose_the_experiments_in_any_letter_case():
    syntheses = {
        "tagged": {"metric": "m", "tags": {"area": "checkout"}},
        "either": {"metric": "m", "tags": {"area": ["checkout", "search"]}, "exclude": "T0"},
        "named": {"metric": "m", "experiments": ["t1"]},
    }
    tags = {"area": ["Checkout", "checkout", "search"]}
    tables = run(conversion_arms(*THREE), tags=tags, syntheses=syntheses)
    members = rows(tables, "synthesis_tests", "fixed").groupby("synthesis").experiment.agg(list)
    assert dict(members) == {"tagged": ["t0", "t1"], "either": ["t1", "t2"], "named": ["t1"]}


@pytest.mark.parametrize(
    ("keys", "hint"),
    [
        ({"tags": {"aera": "search"}}, "Did you mean 'area'?"),
        ({"tags": {"area": "serch"}}, "Did you mean 'search'?"),
        ({"moderators": "aera"}, "Did you mean 'area'?"),
        ({"exclude": "t11"}, "Did you mean 't1'?"),
    ],
)
def test_a_name_that_matches_nothing_is_pointed_out(keys, hint):
    syntheses = {"s": {"metric": "m", **keys}}
    tables = run(conversion_arms(*THREE), tags={"area": "search"}, syntheses=syntheses)
    assert hint in pooled(tables).note


def test_an_unknown_metric_is_refused_with_the_nearest_name():
    with pytest.raises(UserError, match=r"syntheses\.s\.metric.*Did you mean 'bought'"):
        run(conversion_arms(*THREE).assign(metric="bought"), syntheses={"s": {"metric": "bougt"}})


@pytest.mark.parametrize("when", [["10", "9", "9.5"], ["2026-03-01", "2025-12-31", "2026-01-02"]])
def test_cumulative_synthesis_follows_order_by(when):
    syntheses = {"s": {"metric": "m", "order_by": "when"}}
    tables = run(conversion_arms(*THREE), tags={"when": when}, syntheses=syntheses)
    assert list(rows(tables, "synthesis_cumulative", "calibrated").experiment) == ["t1", "t2", "t0"]


def test_cumulative_synthesis_follows_the_last_day_with_undated_tests_first():
    days = pd.to_datetime(["2026-02-01", "2026-01-01", None])
    tables = run(conversion_arms(*THREE), experiments={"last_day": days})
    assert list(rows(tables, "synthesis_cumulative", "calibrated").experiment) == ["t2", "t1", "t0"]


def test_dates_that_could_be_read_two_ways_are_refused():
    syntheses = {"s": {"metric": "m", "order_by": "when"}}
    with pytest.raises(UserError, match="'t0' has '01/02/2026'"):
        run(conversion_arms(*THREE), tags={"when": "01/02/2026"}, syntheses=syntheses)


def test_ratio_metrics_pool_the_log_ratio_of_merged_users_with_its_clustered_variance():
    rng = np.random.default_rng(0)
    users = pd.DataFrame({"variant": rng.choice(["control", "v1", "v2"], 900)})
    users["y"] = 1 + rng.poisson(np.where(users.variant == "v2", 6, 3))
    users["x"] = rng.binomial(users.y, rng.beta(2, np.where(users.variant == "v1", 3, 5)))

    def describe(arm):
        ratio = arm.x.sum() / arm.y.sum()
        variance = ((arm.x - ratio * arm.y) / arm.y.mean()).var()
        moments = {"covariance": arm.x.cov(arm.y), "value": ratio, "variance": variance}
        for name, values in (("numerator", arm.x), ("denominator", arm.y)):
            moments |= {f"{name}_mean": values.mean(), f"{name}_variance": values.var()}
        return pd.Series({"users": len(arm), **moments})

    arms = users.groupby("variant").apply(describe).reset_index()
    tables = run(arms.assign(experiment="t0", metric_type="ratio"))
    sides = users.groupby(users.variant != "control").apply(describe)
    found = pooled(tables, "dersimonian_laird")
    assert found.scale == "log_ratio"
    assert found.lift == pytest.approx(sides.value[True] / sides.value[False] - 1)
    assert found.std_error**2 == pytest.approx(
        (sides.variance / sides.users / sides.value**2).sum()
    )


def test_means_without_a_log_ratio_or_a_variance_are_left_out_with_the_reason():
    fine = [(10, 400, 5000), (10.5, 420, 5000)]
    bad = [(-1, 4, 500), (2, 4, 500)], [(3, np.nan, 500), (4, 1, 500)], [(3, 0, 50), (3, 0, 50)]
    tables = run(mean_arms(fine, *bad))
    assert_allclose(tables["synthesis"].lift, 0.05, rtol=1e-3)
    reasons = rows(tables, "synthesis_left_out", "calibrated").reason
    assert [reason[:10] for reason in reasons] == ["a value th", "no varianc", "no varianc"]


@pytest.mark.parametrize(
    ("mean", "better", "verdict"),
    [(0.2, "higher", "better"), (0.2, "lower", "worse"), (-0.2, "lower", "better")],
)
def test_words_follow_better_while_signs_stay(mean, better, verdict):
    tests, _ = random_tests(np.random.default_rng(0), 10, mean)
    found = pooled(run(conversion_arms(*tests).assign(better=better)))
    assert found.verdict == verdict
    assert f"made m {verdict}" in found.reason
    assert np.sign(found.ssmu) == np.sign(mean)


def test_a_mean_within_the_margin_is_no_difference():
    tests, _ = random_tests(np.random.default_rng(0), 20, spread=0, users=2_000_000)
    assert pooled(run(conversion_arms(*tests))).verdict == "no_difference"


def test_one_test_is_no_verdict_on_tests_in_general():
    found = pooled(run(conversion_arms([(1000, 10_000), (1500, 10_000)])))
    assert found.verdict == "inconclusive"
    assert found.p_value < 1e-10
    assert np.isnan(found.prediction_low)


def test_disagreement_over_few_tests_is_explained():
    tests = [[(10_000, 100_000), (treated, 100_000)] for treated in (10_400, 11_000, 11_600)]
    tables = run(conversion_arms(*tests))
    assert pooled(tables, "dersimonian_laird").p_value < 0.05 < pooled(tables).p_value
    assert "disagrees: it finds a rise" in pooled(tables).note
    assert "3 tests say little" in pooled(tables).note


def test_disagreement_over_sparse_unequal_arms_is_explained():
    rng = np.random.default_rng(0)
    tests = [[(rng.binomial(n, 0.003), n) for n in (9000, 1000)] for _ in range(300)]
    tables = run(conversion_arms(*tests))
    assert pooled(tables, "dersimonian_laird").p_value < 0.001
    assert pooled(tables).verdict == "inconclusive"
    assert "own outcome" in pooled(tables).note


arm = st.integers(0, 7).flatmap(lambda p: st.tuples(st.integers(0, 10**p), st.just(10**p)))


@settings(max_examples=40)
@given(st.lists(st.lists(arm, min_size=2, max_size=4), min_size=1, max_size=10))
def test_any_counts_give_a_coherent_row_or_a_note(tests):
    tables = run(conversion_arms(*tests), tags={"odd": [str(i % 2) for i in range(len(tests))]})
    for row in tables["synthesis"].itertuples():
        if np.isnan(row.p_value):
            assert isinstance(row.note, str)
            continue
        assert row.ci_low <= row.ssmu <= row.ci_high
        assert (row.p_value < 0.05) == (row.ci_low > 0 or row.ci_high < 0)
        assert row.tau2 >= 0
        members = rows(tables, "synthesis_tests", row.model)
        assert members.weight.sum() == pytest.approx(1)
        assert members.weight @ members.smu == pytest.approx(row.ssmu, abs=0.01 * row.std_error)
        low, high = np.minimum(members.smu, row.ssmu), np.maximum(members.smu, row.ssmu)
        assert members.shrunk_smu.between(low - 1e-9, high + 1e-9).all()
