"""The switchback recipe as the docs print it, and what `plan` and the archive make of units."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ab_pipeline import api
from ab_pipeline.incremental.archiving import archive_experiments
from tests.designs import test_checks as checks
from tests.manual import page
from tests.operations.shop import assert_same, built_afresh, published
from tests.projects import Tables, run_and_publish, write_project


def test_the_switchback_recipe_is_a_t_test_of_its_slots(tmp_path):
    random, hours = np.random.default_rng(0), pd.date_range("2026-03-01", periods=96, freq="h")
    slots = pd.MultiIndex.from_product([["lisbon", "porto"], hours], names=["city", "slot_start"])
    schedule = slots.to_frame(index=False)
    schedule["variant"] = random.permutation(["control", "new"] * 96)
    demand = random.normal(12, 2, len(schedule)) + 2 * (schedule["variant"] == "new")
    requests = schedule.assign(demand=demand).merge(pd.Series(range(0, 60, 2), name="at"), "cross")
    requests = requests.assign(
        request_id=range(len(requests)),
        requested_at=requests["slot_start"] + pd.to_timedelta(requests["at"], "min"),
        completed=random.integers(2, size=len(requests)),
        fare=random.normal(requests["demand"], 1).round(2),
    )
    schedule.to_csv(tmp_path / "schedule.csv", index=False)
    columns = ["request_id", "city", "requested_at", "completed", "fare"]
    requests[columns].to_csv(tmp_path / "requests.csv", index=False)
    (tmp_path / "ab.yaml").write_text(re.search(r"(?s)```yaml\n(.*?)```", page("switchbacks"))[1])

    tables = Tables(tmp_path)
    means = requests.query("at >= 10").groupby(["variant", "city", "slot_start"])["fare"].mean()
    expected = stats.ttest_ind(means["new"], means["control"], equal_var=False)
    row = tables.row("results", metric="fare", method="delta")
    assert (row.ci_low, row.ci_high) == pytest.approx(tuple(expected.confidence_interval()))
    assert tables.health.query("invalidates")["passed"].all()


def test_units_are_refreshed_archived_and_planned_for(tmp_path):
    users = checks.people()[["user_id", "Clinic", "bought"]]
    rows = pd.concat(checks.assigned(users, f"t{n}", "Clinic", seed=n) for n in range(4))
    config = {"metrics": checks.BOUGHT}
    folder = write_project(tmp_path / "project", config, assignments=rows, users=users)
    run_and_publish(folder)
    assert set(published(folder)["decisions"]["verdict"]) == {"invalid"}

    named = {f"t{n}": {"unit": "Clinic"} for n in range(3)}
    write_project(folder, config | {"experiments": named}, assignments=rows, users=users)
    run_and_publish(folder)
    before = published(folder)
    assert_same(before, built_afresh(folder, tmp_path / "fresh"))
    assert list(before["decisions"]["verdict"] == "invalid") == [False, False, False, True]

    clinics = users.merge(rows.query("experiment == 't0' and variant == 'control'"))
    clinics = clinics.groupby("Clinic")["bought"].mean()
    plan = api.plan(folder, like=["t0"], lift="10%").iloc[0]
    needed = 4 * (1.96 + 0.8416) ** 2 * clinics.var() / (0.1 * clinics.mean()) ** 2
    assert plan["units"] == pytest.approx(needed, rel=0.04)
    assert plan["users"] == pytest.approx(checks.SEATS * plan["units"], abs=checks.SEATS)

    assert archive_experiments(folder, list(named)).added == list(named)
    write_project(
        folder, config | {"experiments": named}, assignments=rows[-len(users) :], users=users
    )
    run_and_publish(folder)
    pooled = ["odds_ratios", "bayesian_results", "synthesis", "phase_populations"]
    after = published(folder)
    assert_same({name: after[name] for name in pooled}, {name: before[name] for name in pooled})
