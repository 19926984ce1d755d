"""The checks that find a forgotten `unit`, a wrong one, and a ramp that nobody declared."""

import re

import numpy as np
import pandas as pd
import pytest
import yaml

from tests.experiments.small import check
from tests.projects import run_project

USERS, SEATS = 2000, 10
BOUGHT = {"bought": {"type": "conversion", "column": "bought"}}


def people(seed=0):
    random, user = np.random.default_rng(seed), np.arange(USERS)
    account = user // SEATS
    return pd.DataFrame(
        {
            "user_id": user,
            "Clinic": account,
            "team_id": user // 5,
            "country": random.choice(["de", "fr", "us"], USERS),
            "bucket": random.integers(100, size=USERS),
            "email": [f"{n}@example.com" for n in user],
            "bought": random.random(USERS) < random.beta(1.5, 2.5, USERS // SEATS)[account],
            "load": random.lognormal(random.normal(5, 0.3, USERS // SEATS)[account], 0.5),
        }
    )


def assigned(users, name, by, seed=1):
    labels = pd.factorize(users[by])[0]
    is_new = np.random.default_rng(seed).permutation(labels.max() + 1)[labels] % 2
    variant = np.where(is_new, "new", "control")
    return pd.DataFrame({"user_id": users["user_id"], "experiment": name, "variant": variant})


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    users = people()
    by = dict.fromkeys(["forgotten", "named", "too_fine", "ranked", "strays", "accepted"], "Clinic")
    by |= {"by_user": "user_id", "by_bucket": "bucket", "wrong": "user_id", "gaps": "Clinic"}
    assignments = pd.concat(assigned(users, name, column) for name, column in by.items())
    assignments["variant_id"] = (assignments["variant"] == "new") * 7
    is_stray = (assignments["experiment"] == "strays") & (assignments["user_id"] % 150 == 0)
    assignments.loc[is_stray, "variant"] = "new"
    users["half_known"] = users["Clinic"].where(users["user_id"] % 2 == 0)
    experiments = {
        "named": {"unit": "clinic"},
        "too_fine": {"unit": "team_id"},
        "ranked": {"primary": "load"},
        "accepted": {"accept": ["randomisation_unit"]},
        "wrong": {"unit": "country"},
        "gaps": {"unit": "half_known"},
    }
    metrics = BOUGHT | {"load": {"type": "percentile", "percentile": 50, "column": "load"}}
    config = {"metrics": metrics, "experiments": experiments}
    return run_project(
        tmp_path_factory.mktemp("units"), config, assignments=assignments, users=users
    )


@pytest.mark.parametrize("name", ["forgotten", "too_fine", "ranked", "strays"])
def test_a_forgotten_unit_makes_the_test_invalid(tables, name):
    decision = tables.row("decisions", experiment=name)
    assert decision.verdict == "invalid"
    assert re.search(
        "Set `unit: (Clinic|half_known)`" if name == "strays" else "`unit: Clinic`", decision.reason
    )


@pytest.mark.parametrize("name", ["named", "by_user", "by_bucket"])
def test_countries_buckets_and_second_names_of_the_variant_pass(tables, name):
    assert check(tables, "randomisation_unit", experiment=name).passed
    assert tables.row("decisions", experiment=name).verdict != "invalid"


def test_a_team_may_accept_it(tables):
    assert not check(tables, "randomisation_unit", experiment="accepted").passed
    assert tables.row("decisions", experiment="accepted").verdict != "invalid"


def test_a_unit_that_was_not_randomised_or_is_often_empty_is_invalid(tables):
    assert "100% of the users are left out" in tables.row("decisions", experiment="wrong").reason
    assert (
        "1,000 users (50%) have no half_known" in tables.row("decisions", experiment="gaps").reason
    )


def test_a_csv_with_no_user_ids_is_checked_too(tmp_path):
    users = people()
    rows = (
        assigned(users, "test", "Clinic").join(users[["Clinic", "bought"]]).drop(columns="user_id")
    )
    tables = run_project(tmp_path, {"metrics": BOUGHT}, assignments=rows.to_csv(index=False))
    assert "`unit: Clinic`" in tables.row("decisions").reason


def ramp(shares, lost=0.0, seed=0):
    """A week at each share. The rate falls by 15 points a week, and `new` raises it by a tenth."""
    random, size = np.random.default_rng(seed), 20_000 * len(shares)
    day = random.uniform(0, 7 * len(shares), size)
    is_new = random.random(size) < np.array(shares)[day.astype(int) // 7]
    rows = pd.DataFrame(
        {
            "user_id": range(size),
            "experiment": "ramp",
            "variant": np.where(is_new, "new", "control"),
            "timestamp": pd.Timestamp("2026-03-01") + pd.to_timedelta(day, "D").floor("s"),
            "bought": random.random(size) < (0.6 - 0.15 * (day // 7)) * (1 + 0.1 * is_new),
        }
    )
    return rows[~(is_new & (day // 7 == 1) & (random.random(size) < lost))]


def test_an_undeclared_ramp_is_invalid_and_its_message_has_the_phases_that_mend_it(tmp_path):
    rows = ramp([0.01, 0.1, 0.5])
    decision = run_project(tmp_path / "a", {"metrics": BOUGHT}, assignments=rows).row("decisions")
    assert decision.verdict == "invalid" and decision.lift < 0
    printed = re.search("`(phases: .*?)`", decision.reason)[1]
    assert printed == (
        "phases: [{start: 2026-03-01, split: {control: 99, new: 1}},"
        " {start: 2026-03-08, split: {control: 90, new: 10}},"
        " {start: 2026-03-15, split: {control: 50, new: 50}}]"
    )
    config = {"metrics": BOUGHT, "experiments": {"ramp": yaml.load(printed, yaml.BaseLoader)}}
    tables = run_project(tmp_path / "b", config, assignments=rows)
    decision = tables.row("decisions")
    assert decision.verdict == "ship" and decision.lift_ci_low < 0.1 < decision.lift_ci_high
    assert tables.row("odds_ratios").odds_ratio_low > 1
    assert tables.row("bayesian_results").prob_better > 0.99

    lossy = run_project(tmp_path / "c", config, assignments=ramp([0.01, 0.1, 0.5], lost=0.15))
    assert "Users in the phase from 2026-03-08" in lossy.row("decisions").reason


def test_a_full_rollout_is_left_out_with_a_note(tmp_path):
    phases = [
        {"start": "2026-03-01", "split": "equal"},
        {"start": "2026-03-08", "split": {"new": 1}},
    ]
    config = {"metrics": BOUGHT, "experiments": {"ramp": {"phases": phases}}}
    rows = ramp([0.5, 1])
    tables = run_project(tmp_path, config, assignments=rows)
    first = rows[rows["timestamp"] < "2026-03-08"].groupby("variant")["bought"]
    row = tables.row("results", method="delta")
    assert (row.control_value, row.variant_value) == pytest.approx(tuple(first.mean()))
    assert (row.control_users, row.variant_users) == tuple(first.size())
    assert f"{len(rows) - first.size().sum():,} users of 'new'" in row.note
    assert tables.row("decisions").verdict == "ship"
