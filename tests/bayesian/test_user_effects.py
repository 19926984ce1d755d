"""Per-user effects and their summary, on simulated users whose true effects are known."""

import sys

import numpy as np
import pandas as pd
import pytest

from ab_pipeline.analysis.bayesian.user_effects import user_effects
from ab_pipeline.errors import UserError
from ab_pipeline.stats.bayes.forest import balanced_sample
from benchmarks.bayesian import conversion_arms, upstream
from benchmarks.who_benefits import claims_variation, effects_of, scores, shop

pytest.importorskip("stochtree")


def summary_of(found):
    return found["user_effect_summary"].iloc[0]


@pytest.fixture(scope="module")
def varying():
    users = shop("interaction", 5_000, seed=11)
    return users, effects_of(users)


def test_varying_effect_is_recovered_with_honest_intervals(varying):
    users, found = varying
    error_ratio, coverage = scores(users, found["user_effects"])
    assert found["user_effects"].user_id.tolist() == users.user_id.tolist()
    assert error_ratio <= 1 / 3
    assert coverage >= 0.85


def test_summary_names_the_true_drivers_and_no_others(varying):
    users, found = varying
    summary = summary_of(found)
    assert summary.average_effect_low < users.truth.mean() < summary.average_effect_high
    assert set(summary.drivers.split(", ")) == {"age", "country", "age × device"}
    assert "does best where" in summary.sentence
    assert summary.best_group_effect > 1 > 0 > summary.worst_group_effect


def test_group_intervals_hold_the_groups_true_effects(varying):
    users, found = varying
    groups = found["user_effect_groups"].set_index("user_group")
    for country, truth in users.groupby("country").truth.mean().items():
        row = groups.loc[f"country is {country}"]
        assert row.effect_low < truth < row.effect_high
        assert row.predicted_effect == pytest.approx(truth, abs=0.2)
    assert (groups.groupby("covariate").users.sum() == 5_000).all()
    assert groups.users["visits is (missing)"] == users.visits.isna().sum()


def test_conversions_beyond_the_sample_get_effects_that_average_to_everyone_s():
    users = shop("conversion", 24_000, seed=0)
    found = effects_of(users, ["age", "spend"], better="lower", bart_users=2_000)
    summary, effects = summary_of(found), found["user_effects"]
    error_ratio, coverage = scores(users, effects)
    assert (summary.fitted_users, len(effects)) == (2_000, 24_000)
    assert effects.effect.mean() == pytest.approx(users.truth.mean(), abs=0.015)
    assert error_ratio < 0.5
    assert coverage >= 0.85
    assert summary.best_group_effect < 0 < summary.worst_group_effect


def test_constant_effect_names_no_group_and_a_second_run_repeats_the_first():
    users = shop("constant", 400, seed=0)
    first, second = effects_of(users), effects_of(users)
    assert not summary_of(first).effect_varies
    assert pd.isna(summary_of(first).best_group)
    assert "treat them alike" in summary_of(first).sentence
    pd.testing.assert_frame_equal(first["user_effects"], second["user_effects"])


@pytest.mark.parametrize(
    ("shape", "share"), [("constant", 0.5), ("constant rare", 0.5), ("constant revenue", 0.1)]
)
def test_constant_effect_is_rarely_said_to_vary(shape, share):
    assert sum(claims_variation(shop(shape, 3_000, seed, share)) for seed in range(10)) <= 1


def test_covariates_that_leak_the_outcome_do_not_hide_the_effect():
    users = shop("conversion", 20_000, seed=0)
    age = users.age.astype(float).round() + users.outcome / 2
    leaky = users.assign(age=age.astype("str"), status=users.outcome.map({0: "lead", 1: "buyer"}))
    summary = summary_of(effects_of(leaky, ["age", "status", "device"], bart_users=1_000))
    assert summary.average_effect == pytest.approx(users.truth.mean(), abs=0.02)
    assert "age differs between the arms" in summary.note
    assert (
        "status differs between the arms as if it was recorded after entry, so it is left out"
        in summary.note
    )


def test_each_variant_is_compared_with_the_control_alone():
    users = shop("constant", 600, seed=0)
    harmed = users[users.variant == "1"].assign(variant="2", outcome=lambda u: u.outcome - 5)
    found = effects_of(pd.concat([users, harmed.assign(user_id="x" + harmed.user_id)]), ["device"])
    effects = found["user_effects"].groupby("variant").effect
    assert effects.size().tolist() == [600, 600]
    assert effects.mean().tolist() == pytest.approx([0.5, -4.5], abs=0.35)


@pytest.mark.parametrize(
    ("users", "reason"),
    [
        (shop("constant", 150, 0), "100 users in each arm"),
        (shop("constant", 400, 0).assign(outcome=0.0), "metric is the same"),
        (shop("constant", 400, 0).assign(age=None), "age is the same for every user"),
    ],
)
def test_what_cannot_be_fitted_has_no_effects_and_a_reason(users, reason):
    found = effects_of(users, ["age"])
    assert found["user_effects"].empty
    assert reason in summary_of(found).note


def test_ratio_has_no_per_user_effect():
    arms = conversion_arms("e", [500, 500], np.nan).assign(metric_type="ratio")
    found = user_effects.run(upstream(arms, covariates=["age"]) | {"read_users": None})
    assert "A ratio has no value per user" in summary_of(found).note


def test_without_the_extra_the_message_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "stochtree", None)
    with pytest.raises(UserError, match=r"pip install 'ab-pipeline\[bart\]'"):
        effects_of(shop("constant", 400, 0))


def test_sample_takes_all_of_a_small_arm():
    treated = np.arange(10_000) % 50 == 0
    sample = balanced_sample(treated, 1_000)
    assert (sample.size, treated[sample].sum()) == (1_000, 200)


def test_a_sample_of_the_users_is_called_one():
    users = shop("constant", 150, 0)
    given = upstream(conversion_arms("e", [500, 500], 50), covariates=["age"])
    users["variant"] = np.resize(given["arm_statistics"]["variant"], len(users))
    found = user_effects.run(given | {"read_users": lambda *_: users})
    assert summary_of(found).note.startswith("These are a random 150 of the 1,000 users.")
