"""Every type of metric against each user's events taken one by one, on logs that crowd edges."""

import numpy as np
import pandas as pd
import pytest
import tea_tasting as tt
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from ab_pipeline.assets import user_days
from ab_pipeline.warehouse import slices
from tests.experiments import metric_values as expected
from tests.experiments.metric_values import assert_equal_values
from tests.projects import run_project

ZONE = "America/New_York"


@settings(max_examples=2, deadline=None, derandomize=True, phases=[Phase.explicit, Phase.generate])
@given(seed=st.integers(0, 2**32), zone=st.sampled_from(expected.ZONES), adds_up=st.booleans())
@example(seed=1, zone="America/Havana", adds_up=True)
@example(seed=2, zone="America/New_York", adds_up=False)
def test_every_user_and_day_has_the_value_of_the_events(tmp_path_factory, seed, zone, adds_up):
    logs = expected.simulate(seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(user_days, "_is_worth_adding_up", lambda _: adds_up)
        patch.setattr(slices, "ROWS_PER_SLICE", 50)
        tables = run_project(tmp_path_factory.mktemp("edges"), expected.config(zone), **logs)
        users = tables.user_metrics.astype({"user_id": int}).set_index(["experiment", "user_id"])
    for experiment in ("one", "other"):
        table, own = expected.user_table(logs, experiment, zone), users.loc[experiment]
        for metric, rows in table.set_index("user_id").groupby("metric"):
            found = own.get(metric, None)
            if found is None:
                found = own[f"{metric}_numerator"] / own[f"{metric}_denominator"]
            wanted = (rows.x / rows.y).reindex(own.index)
            np.testing.assert_allclose(found, wanted, rtol=1e-9, err_msg=metric)
        assert_equal_values(tables.arm_statistics.query("experiment == @experiment"), table)
    for day in pd.to_datetime(["2026-03-07", "2026-03-08", "2026-03-10"]):
        until = (day + expected.DAY).tz_localize(zone, nonexistent="shift_forward")
        table = expected.user_table(logs, "one", zone, until)
        assert_equal_values(tables.daily_arms.query("experiment == 'one' and day == @day"), table)


@pytest.fixture(scope="module")
def logs():
    return expected.simulate(seed=3, users=500)


@pytest.fixture(scope="module")
def tables(logs, tmp_path_factory):
    config = expected.config(ZONE).replace("lookback: 3d", "lookback: 3d, segments: [plan]")
    users = pd.DataFrame({"user_id": range(500), "plan": ["free"] * 300 + ["paid"] * 200})
    return run_project(tmp_path_factory.mktemp("types"), config, **logs, users=users)


@pytest.fixture(scope="module")
def table(logs):
    return expected.user_table(logs, "one", ZONE, with_pre_period=True)


def result(tables, metric, method):
    return tables.row("results", experiment="one", metric=metric, method=method)


def test_standard_errors_equal_tea_tastings(tables, table):
    for metric, users in table.groupby("metric"):
        row, method = result(tables, metric, "delta"), tt.RatioOfMeans("x", "y")
        if users.y.max() == 1:
            users, method = users[users.y == 1], tt.Mean("x")
        found = method.analyze(users, "control", "new", "variant")
        assert row.std_error == pytest.approx(found.effect_size / found.statistic), metric
        assert row.control_users + row.variant_users == len(users), metric
        resampled = result(tables, metric, "bootstrap")
        assert resampled.std_error == pytest.approx(row.std_error, rel=0.1), metric


def test_the_pre_period_is_measured_as_the_metric_is(tables, table):
    arms = tables.log_statistics.query("experiment == 'one' and dimension_key == 0")
    found = arms.set_index(["metric", "variant"]).sort_index()
    wanted = table.groupby(["metric", "variant"])[["px", "py"]].mean()
    pd.testing.assert_series_equal(found.mean_px, wanted.px, check_names=False)
    pd.testing.assert_series_equal(found.mean_py, wanted.py, check_names=False)
    for metric, users in table.query("user_id < 300").groupby("metric"):
        adjusted = tt.RatioOfMeans("x", "y", "px", "py").analyze(users, "control", "new", "variant")
        where = {"experiment": "one", "metric": metric, "method": "cuped", "segment": "free"}
        row = tables.row("segment_results", **where)
        assert row.difference == pytest.approx(adjusted.effect_size, abs=0.1 * row.std_error)


def test_segments_have_their_own_users_values(tables, table):
    rows = tables.segment_results.query("experiment == 'one' and method == 'delta'")
    found = rows[rows.segment == "paid"].assign(value=rows.variant_value)
    assert_equal_values(found, table.query("user_id >= 300 and variant == 'new'"))


def test_a_funnel_shows_each_steps_rate(tables, logs):
    entries = logs["assignments"].query("experiment == 'one' and variant == 'new'")
    entries = entries[entries.timestamp >= expected.START].set_index("user_id").timestamp
    events = logs["events"][logs["events"].timestamp >= logs["events"].user_id.map(entries)]
    steps = [("view", None), ("cart", None), ("buy", None)]
    furthest = [
        expected.steps_reached(list(e.itertuples()), steps) for _, e in events.groupby("user_id")
    ]
    users = np.array([sum(reached >= step for reached in furthest) for step in (1, 2, 3)])
    rows = tables.funnel_steps.query("experiment == 'one' and variant == 'new'")
    rows = rows[rows.metric == "checkout"]
    assert rows.event.tolist() == ["view", "cart", "buy"]
    assert rows.users.tolist() == users.tolist()
    assert rows.rate.tolist() == pytest.approx(users / 250)
    assert rows.step_rate.tolist() == pytest.approx(users / [250, *users[:2]])


def test_every_type_has_chances_and_funnels_are_pooled_as_rates(tables):
    assert tables.bayesian_results.prob_better.between(0, 1).sum() == 2 * len(expected.METRICS)
    pooled = tables.synthesis.query("model == 'dersimonian_laird'").set_index("synthesis")
    assert pooled.k[["checkout", "quick_of_carts", "two_sessions"]].tolist() == [2, 2, 2]
