"""A new randomisation is told from users who now and then see another variant."""

import numpy as np
import pandas as pd
import pytest

from tests.experiments.small import check
from tests.projects import run_project

START = pd.Timestamp("2026-03-01")
MOVED = {
    "at_midnight": {"salts": [10]},
    "at_noon": {"salts": [10.5]},
    "early": {"salts": [2]},
    "daily_visitors": {"salts": [10], "visits": 25},
    "rare_visitors": {"salts": [10], "visits": 1.5},
    "uneven": {"salts": [10], "share": 0.1},
    "amid_noise": {"salts": [10], "noise": 0.02},
    "changes_only": {"salts": [10], "logs_repeats": False},
    "twice": {"salts": [10, 16], "visits": 10},
}
SOUND = {
    f"noise_{noise}_{visits}_{logs_repeats}": {
        "noise": noise,
        "visits": visits,
        "logs_repeats": logs_repeats,
    }
    for noise in (0.02, 0.1, 0.4)
    for visits in (1.5, 4, 15)
    for logs_repeats in (True, False)
}


def visits_of(name, random, salts=(), visits=4, share=0.5, noise=0, logs_repeats=True):
    """Three weeks of visits. The variant is drawn anew on the days of `salts`, and by `noise`."""
    user = np.repeat(np.arange(2000), random.poisson(visits, 2000))
    day = random.uniform(0, 21, len(user))
    is_new = (random.random((2000, len(salts) + 1)) < share)[user, np.searchsorted(salts, day)]
    is_new = np.where(random.random(len(user)) < noise, random.random(len(user)) < share, is_new)
    rows = pd.DataFrame(
        {
            "user_id": user,
            "experiment": name,
            "variant": np.where(is_new, "new", "control"),
            "timestamp": (START + pd.to_timedelta(day, unit="D")).floor("s"),
            "y": user % 2,
        }
    ).sort_values("timestamp")
    return rows if logs_repeats else rows.drop_duplicates(["user_id", "variant"])


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    random, designs = np.random.default_rng(0), MOVED | SOUND | {"restarted": {"salts": [10]}}
    logs = pd.concat(visits_of(name, random, **design) for name, design in designs.items())
    config = """
    metrics: {y: {type: mean, column: y}}
    experiments: {restarted: {start: 2026-03-11}, uneven: {split: {control: 90, new: 10}}}
    """
    return run_project(tmp_path_factory.mktemp("moved"), config, assignments=logs)


@pytest.mark.parametrize("name", MOVED)
def test_a_new_randomisation_is_invalid_and_the_reason_gives_its_day(tables, name):
    found = tables.row("decisions", experiment=name)
    days = [f"on {START + pd.Timedelta(days=day):%Y-%m-%d}" for day in MOVED[name]["salts"]]
    assert found.verdict == "invalid" and "set `start`" in found.reason
    assert any(day in check(tables, "rerandomised", experiment=name).detail for day in days)


def test_scattered_changes_and_a_new_start_pass(tables):
    failed = tables.health.query("check_name == 'rerandomised' and ~passed").experiment
    assert set(failed) == set(MOVED)
    assert tables.row("decisions", experiment="restarted").verdict == "keep_running"
