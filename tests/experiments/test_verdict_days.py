"""Verdicts over the days: they stay, are taken back, look ahead, and use what is known at entry."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from benchmarks.calibration.shop import METRICS, Shop, day_of
from tests.experiments.small import DAY, normal, run_values
from tests.projects import run_project

MARCH = pd.Timestamp("2026-03-01")
SHOP = Shop("shop", ("count", "conversion", "ratio"), 1500, days=21, entry_days=14, visits=0.3)
ESTIMATE = ["lift", "lift_ci_low", "lift_ci_high", "ci_low", "ci_high", "control_value"]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """The same logs on any day, with a fixed cap among the metrics."""
    logs, config = SHOP.logs(8, {"view": 0.12}, seed=0), SHOP.config()
    config["metrics"]["capped"] = METRICS["count"] | {"cap": 8}

    def tables(**changes):
        return run_project(tmp_path_factory.mktemp("shop"), config | changes, **logs)

    return logs, tables(), tables


def test_a_days_row_is_the_same_in_every_later_run(shop):
    _, latest, tables = shop
    earlier = tables(as_of=day_of(11))
    keys = ["experiment", "metric", "day"]
    then, now = (each.daily_results.set_index(keys)[ESTIMATE] for each in (earlier, latest))
    pd.testing.assert_frame_equal(then, now.loc[then.index])
    assert set(then.index.get_level_values("metric")) == {*SHOP.metrics, "capped"}
    decided = earlier.decisions.query("verdict == 'ship'").set_index("experiment")
    assert len(decided) >= 2
    kept = ["verdict", "decided_on", *ESTIMATE]
    stayed = latest.decisions.set_index("experiment").loc[decided.index]
    pd.testing.assert_frame_equal(decided[kept], stayed[kept])


def test_a_verdict_has_the_estimate_of_the_first_day_past_the_boundary(shop):
    tables = shop[1]
    days = tables.daily_results.query("metric == 'count'")
    first = days[days.ci_low > 0].groupby("experiment").first()
    shipped = tables.decisions.query("verdict == 'ship'").set_index("experiment")
    assert list(shipped.decided_on) == list(first.day[shipped.index])
    pd.testing.assert_frame_equal(shipped[ESTIMATE], first.loc[shipped.index, ESTIMATE])
    assert (shipped.prob_better > 0.975).all()
    assert ((days.p_value < 0.05) == (days.ci_low * days.ci_high > 0)).all()
    latest = tables.results.query("metric == 'count' and method == 'sequential'")
    assert list(latest.ci_low) == list(days.groupby("experiment").ci_low.last())


def test_cuped_leaves_what_least_squares_leaves_on_activity_and_time(shop):
    logs, tables, _ = shop
    users = logs["assignments"].query("experiment == 'test_0'").set_index("user_id")
    events = logs["events"].join(users.timestamp.rename("entered"), "user_id", how="inner")
    is_after = events.timestamp >= events.entered
    is_before = ~is_after & (events.timestamp >= events.entered - 14 * DAY)
    counts = {"y": is_after & (events.event == "view"), "own": is_before & (events.event == "view")}
    users = users.join(pd.DataFrame(counts | {"busy": is_before}).groupby(events.user_id).sum())
    users = users.fillna(0).assign(t=(users.timestamp - MARCH) / DAY)
    errors = [
        smf.ols(f"y ~ variant{terms}", users).fit(cov_type="HC1").bse.iloc[1]
        for terms in (" + own", " + t * (own + busy)")
    ]
    found = tables.row("results", experiment="test_0", metric="count", method="cuped").std_error
    assert errors[1] < 0.95 * errors[0]
    assert found == pytest.approx(errors[1], rel=0.02)


def test_adding_a_metric_changes_no_others_result(shop):
    _, latest, tables = shop
    alone = tables(metrics={"conversion": METRICS["conversion"]}).results
    beside = latest.results.query("metric == 'conversion'").reset_index(drop=True)
    pd.testing.assert_frame_equal(alone[ESTIMATE], beside[ESTIMATE])


def by_day(name, errors, users=400, mean=10):
    """Users who are seen once. Each day's arms differ by so many of its standard errors."""
    days = []
    for day, error in enumerate(errors):
        control = normal(users, mean, seed=2 * day)
        new = normal(users, mean + error * (2 / users) ** 0.5, seed=2 * day + 1)
        rows = {"variant": np.repeat(["control", "new"], users), "y": [*control, *new]}
        days.append(pd.DataFrame(rows).assign(experiment=name, timestamp=MARCH + day * DAY))
    return pd.concat(days)


@pytest.fixture(scope="module")
def courses(tmp_path_factory):
    # The statistic on day n is the sum of the days' errors over the root of n.
    tests = {
        "stays": [3, 3, 0, 0, 0, 0, 0, 0],
        "taken_back": [3, 3, 0, 0, 0, 0, -1, -1],
        "near": [0.85] * 8,
        "flat": [0] * 8,
    }
    rows = pd.concat([by_day(*test) for test in tests.items()], ignore_index=True)
    config = "metrics: {y: {type: mean, column: y}}\ndefaults: {margin: 0}"
    folder = tmp_path_factory.mktemp("courses")
    tables = run_project(folder, config, assignments=rows.reset_index(names="user_id"))
    return tables.decisions.set_index("experiment"), tables


def test_a_verdict_stays_while_one_look_supports_it(courses):
    verdicts, tables = courses
    assert verdicts.verdict["stays"] == "ship"
    assert verdicts.decided_on["stays"] == MARCH + DAY
    assert "That was on 2026-03-02; the latest lift is +0.53%" in verdicts.reason["stays"]
    assert tables.row("results", experiment="stays", method="sequential").ci_low < 0


def test_later_data_take_a_verdict_back(courses):
    verdict = courses[0].loc["taken_back"]
    assert verdict.verdict == "keep_running"
    assert pd.isna(verdict.decided_on)
    assert verdict.lift == pytest.approx(4 * (2 / 400) ** 0.5 / 8 / 10)


def test_an_open_verdict_says_how_long_it_may_take(courses):
    near, flat = courses[0].loc["near"], courses[0].loc["flat"]
    # At 0.85 errors a day, the statistic reaches a boundary of about 2.9 on day 12.
    assert 2 <= near.days_left <= 8
    assert f"about {near.days_left} more days" in near.reason
    assert pd.isna(flat.days_left)
    assert "unlikely ever" in flat.reason


@pytest.mark.parametrize(("as_of", "verdict"), [("06:00", "keep_running"), ("23:59", "ship")])
def test_a_day_that_is_not_over_needs_more(tmp_path, as_of, verdict):
    rows = by_day("test", [0.9] * 7, users=2000).reset_index(drop=True)
    config = "metrics: {y: {type: mean, column: y}}\ndefaults: {duration: 7d, margin: 0}\n"
    config += f"as_of: 2026-03-07 {as_of}"
    tables = run_project(tmp_path, config, assignments=rows.reset_index(names="user_id"))
    assert tables.decisions.verdict.item() == verdict


def test_named_attributes_adjust_unless_the_treatment_changed_them(tmp_path):
    random, size = np.random.default_rng(3), 3000
    rows = pd.DataFrame({"user_id": range(size), "variant": ["control", "new"] * (size // 2)})
    rows["plan"], rows["age"] = random.choice(list("abcd"), size), random.integers(18, 80, size)
    rows["y"] = rows.plan.map({"a": 0, "b": 3, "c": 1, "d": 6}) + rows.age / 10
    rows["y"] += random.normal(size=size) + (rows.variant == "new")
    rows["later"] = rows.y.round(1)
    config = """
    metrics: {y: {type: mean, column: y}}
    experiments: {named: {covariates: [plan, age, later]}}
    """
    both = pd.concat([rows.assign(experiment=name) for name in ("named", "unnamed")])
    results = run_project(tmp_path, config, assignments=both).results.query("method == 'cuped'")
    expected = smf.ols("y ~ variant + plan + age", rows).fit()
    assert results.experiment.item() == "named"
    assert results.std_error.item() == pytest.approx(expected.bse.iloc[1], rel=0.03)
    assert results.difference.item() == pytest.approx(expected.params.iloc[1], abs=0.005)


def test_a_small_arm_whose_users_all_have_nothing_is_no_finding(tmp_path):
    # A fifth of the users have something, so eight have nothing 17% of the time.
    values = {"control": [1, 0, 0, 0, 0] * 60, "new": [0] * 8}
    settings = "duration: 1d, split: {control: 300, new: 8}"
    verdict = run_values(tmp_path, values, settings=settings, timestamp=MARCH).decisions.iloc[0]
    assert verdict.verdict == "keep_running"
    assert verdict.ci_high > 0
