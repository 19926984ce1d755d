"""The designs combine with one another and with every type of metric."""

import numpy as np
import pandas as pd
import pytest

from ab_pipeline.explanation import explain_user
from tests.experiments import all_designs as designs
from tests.experiments import metric_values
from tests.projects import run_project

PERCENTILE = "\n  p50: {type: percentile, percentile: 50, event: buy, value: amount}\ndefaults"


@pytest.fixture(scope="module")
def logs():
    return designs.simulate(seed=3)


@pytest.fixture(scope="module")
def tables(logs, tmp_path_factory):
    config = designs.CONFIG.replace("\ndefaults", PERCENTILE)
    return run_project(tmp_path_factory.mktemp("designs"), config, **logs)


@pytest.fixture(scope="module")
def steady(logs):
    return designs.user_table(logs, "steady")


def arms_of(tables, experiment):
    return tables.arm_statistics.query("experiment == @experiment and metric != 'p50'")


@pytest.mark.parametrize("experiment", ["steady", "ramped"])
def test_users_enter_at_their_trigger_in_their_arm(logs, tables, experiment):
    wanted = designs.entries(logs, experiment).dropna()
    found = tables.user_metrics.query("experiment == @experiment").astype({"user_id": int})
    found = found.set_index("user_id").sort_index()
    assert len(wanted) > 40 and found.variant.to_dict() == wanted.variant.to_dict()
    assert list(found.entered_at) == list(wanted.triggered_at.dt.tz_localize(None))


def test_every_type_of_metric_counts_from_the_trigger_to_the_end_of_the_follow_up(tables, steady):
    metric_values.assert_equal_values(arms_of(tables, "steady"), steady)


def test_the_pre_period_ends_a_lag_before_the_first_assignment(tables, steady):
    cells = tables.log_statistics.query("experiment == 'steady' and dimension_key == 0")
    found = cells[cells.metric == "views"].set_index("variant").mean_px.to_dict()
    wanted = steady[steady.metric == "views"].groupby("variant").px.mean().to_dict()
    assert found == pytest.approx(wanted)


def test_a_percentile_ranks_the_events_of_the_triggered_and_of_everyone(logs, tables):
    buys = (
        logs["events"]
        .query("event == 'buy' and timestamp < @designs.UNTIL")
        .dropna(subset="amount")
    )
    users = designs.entries(logs, "steady").drop(columns="timestamp").reset_index()
    buys = buys.merge(users).query("variant == 'control'")
    for table, method, entry in (
        ("results", "proportion_z", "triggered_at"),
        ("overall_results", "direct", "exposed_at"),
    ):
        wanted = np.quantile(buys.amount[buys.timestamp >= buys[entry]], 0.5, method="inverted_cdf")
        row = tables.row(table, experiment="steady", metric="p50", method=method)
        assert row.control_value == wanted


def test_every_type_of_metric_has_its_effect_over_everyone(logs, tables):
    table = designs.user_table(logs, "steady", entry="exposed_at")

    def difference(rows):
        sums = rows.groupby(["variant", "metric"])[["x", "y"]].sum()
        return (sums.x / sums.y)["new"] - (sums.x / sums.y)["control"]

    rows = tables.overall_results.query("experiment == 'steady' and metric != 'p50'")
    found = rows.set_index(["method", "metric"]).difference.sort_index()
    assert found["direct"].to_dict() == pytest.approx(difference(table).to_dict())
    diluted = difference(table[table.has_triggered]) * table.groupby("metric").has_triggered.mean()
    per_user = table.groupby("metric").y.agg(lambda y: (y == 1).all())
    assert (
        {"bought", "net_capped", "checkout"}
        <= set(found["diluted"].index)
        <= set(per_user.index[per_user])
    )
    assert found["diluted"].to_dict() == pytest.approx(diluted[found["diluted"].index].to_dict())


def test_an_experiment_with_no_design_is_not_touched(logs, tables):
    table = metric_values.user_table(logs, "other", designs.ZONE)
    metric_values.assert_equal_values(arms_of(tables, "other"), table)


def by_phase(rows):
    """The difference in means within each phase, weighted by n0 n1 / (n0 + n1) in accounts."""
    arms = rows.groupby(["phase", "variant"]).agg(mean=("x", "mean"), size=("account", "nunique"))
    arms = arms.unstack()
    weight = arms["size"].prod(axis=1) / arms["size"].sum(axis=1)
    return np.average(arms["mean"].new - arms["mean"].control, weights=weight)


@pytest.mark.parametrize(
    ("table", "method", "entry"),
    [("results", "delta", "triggered_at"), ("overall_results", "direct", "exposed_at")],
)
def test_a_ramp_of_accounts_is_compared_within_phases(logs, tables, table, method, entry):
    users = designs.user_table(logs, "ramped", entry)
    for metric in ("views", "bought", "net", "checkout"):
        rows = users[users.metric == metric]
        found = tables.row(table, experiment="ramped", metric=metric, method=method)
        assert found.difference == pytest.approx(by_phase(rows)), metric


def test_its_error_is_that_of_leaving_out_one_account_at_a_time(logs, tables):
    rows = designs.user_table(logs, "ramped").query("metric == 'views'")
    without = pd.Series([by_phase(rows[rows.account != one]) for one in rows.account.unique()])
    found = tables.row("results", experiment="ramped", metric="views", method="delta")
    assert found.std_error == pytest.approx(
        np.sqrt(len(without) - 1) * without.std(ddof=0), rel=0.1
    )


def test_explain_says_the_unit_and_the_phase(logs, tables):
    user = designs.entries(logs, "ramped").dropna().query("phase").iloc[0]
    told = explain_user(tables.work.config.folder, "ramped", str(user.name))
    assert f"account '{user.account}'" in told.entry and "phase 2" in told.entry
    assert any("the trigger" in outcome for _, _, outcome in told.events)


def test_the_trigger_check_allows_for_accounts_and_for_a_ramp(tmp_path):
    """Accounts trigger as one, and less in the later phase. A test of users would fail most."""
    random, tests, accounts = np.random.default_rng(0), 60, 200
    account = np.repeat(np.arange(tests * accounts), random.integers(1, 12, tests * accounts))
    is_late = account % 2 == 1
    is_new, triggers = (
        random.random(tests * accounts)[account] < np.where(is_late, *chances)
        for chances in ((0.5, 0.15), (0.2, 0.8))
    )
    users = pd.DataFrame(
        {
            "user_id": range(len(account)),
            "experiment": (account // accounts).astype(str),
            "variant": np.where(is_new, "new", "control"),
            "timestamp": pd.to_datetime(np.where(is_late, "2026-03-09 10:00", "2026-03-02 10:00")),
            "account": account,
        }
    )
    phases = [{"start": day, "split": "equal"} for day in ("2026-03-01", "2026-03-08")]
    config = {
        "metrics": {"opened": {"type": "conversion", "event": "open"}},
        "defaults": {"trigger": "open", "unit": "account"},
        "experiments": {str(test): {"phases": phases} for test in range(tests)},
    }
    events = users.loc[triggers, ["user_id", "timestamp"]].assign(event="open")
    tables = run_project(tmp_path, config, assignments=users, events=events).make("user_metrics")
    p_values = tables.work["trigger_rates"].query("variant == 'new'").p_value
    assert len(p_values) == tests and p_values.min() > 0.001 and 0.35 < p_values.median() < 0.7
