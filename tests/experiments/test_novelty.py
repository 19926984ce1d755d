"""`exposure_results` against pandas, and the novelty check against simulated truths."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ab_pipeline.analysis.logs import weeks
from benchmarks.calibration.exposure import DAY, METRICS, START, UNLIKE, Weeks, simulated
from tests.projects import run_project

ZONE, BUSY = "America/New_York", Weeks(1500, rate=1)
ORDER = {"event": "order"}
WEEKLY = METRICS | {
    "capped": {"type": "sum", "value": "amount", "cap": 50} | ORDER,
    "twice": {"type": "conversion", "at_least": 2} | ORDER,
    "largest": {"type": "mean", "value": "amount", "per_user": "max", "missing": "skip"} | ORDER,
    "days": {"type": "active_days"} | ORDER,
    "early": {"type": "mean", "within": "15d"} | ORDER,
}
NOT_WEEKLY = {
    "again": {"type": "funnel", "steps": ["order", "order"]},
    "median": {"type": "percentile", "percentile": 50, "value": "amount"} | ORDER,
    "wait": {"type": "time_to", "within": "14d", "better": "lower"} | ORDER,
    "at_once": {"type": "conversion", "within": "7d"} | ORDER,
}
KINDS = {
    "plain": BUSY,
    "triggered": BUSY,
    "ramped": replace(BUSY, early=1, is_ramped=True),
    "accounts": replace(BUSY, account_size=30),
    "funnel": Weeks(200),
    "short": Weeks(200),
    "fading": Weeks(20_000, 7, rate=0.6, lifts=(0.3, 0.1, -0.08, -0.08)),
    "growing": Weeks(8000, lifts=(-0.1, 0.2, 0.5, 0.5), primary="bought"),
    "cohorts": replace(UNLIKE, users=30_000, early=2),
    "saturated": Weeks(30_000, 7, rate=3, decay=0.3, lifts=(0.3,) * 4, primary="bought"),
}


@pytest.fixture(scope="module")
def logs():
    config, sources = simulated(KINDS, 1)
    settings = config["experiments"]
    settings["plain 0"]["metrics"] = [*WEEKLY, *NOT_WEEKLY]
    settings["triggered 0"]["trigger"] = "order"
    settings["funnel 0"]["primary"] = "again"
    settings["short 0"]["end"] = f"{START + 11 * DAY:%F}"
    return config | {"metrics": WEEKLY | NOT_WEEKLY, "timezone": ZONE}, sources


@pytest.fixture(scope="module")
def tables(logs, tmp_path_factory):
    return run_project(tmp_path_factory.mktemp("weeks"), logs[0], **logs[1])


def user_weeks(logs, experiment):
    """One row per user and full week. The logs' times are local, and the clocks change in them."""
    users = logs[1]["assignments"].query("experiment == @experiment").set_index("user_id")
    events = logs[1]["events"].query("user_id in @users.index")
    entered = users.timestamp
    if experiment == "triggered 0":
        entered = events.groupby("user_id").timestamp.min()
    day, entry_day = events.timestamp.dt.floor("D"), entered.dt.floor("D")
    week = (day - events.user_id.map(entry_day)).dt.days // 7 + 1
    by_week = events.assign(day=day, week=week).groupby(["user_id", "week"])
    values = by_week.amount.agg(orders="size", revenue="sum", largest="max")
    values["days"] = by_week.day.nunique()
    full = (START + 28 * DAY - entry_day).dt.days // 7
    index = [(user, at + 1) for user, count in full.items() for at in range(count)]
    rows = values.reindex(index).fillna({"orders": 0, "revenue": 0, "days": 0})
    rows = rows.assign(bought=rows.orders > 0, twice=rows.orders > 1, early=rows.orders)
    return rows.assign(capped=rows.revenue.clip(upper=50)).reset_index().join(users, "user_id")


def found(tables, experiment, metric):
    rows = tables.exposure_results.query("experiment == @experiment and metric == @metric")
    return rows.set_index("week")


@pytest.mark.parametrize(
    ("experiment", "metric"),
    [*(("plain 0", name) for name in WEEKLY if name != "order_value"), ("triggered 0", "orders")],
)
def test_a_week_has_the_mean_of_the_users_who_have_had_all_of_it(logs, tables, experiment, metric):
    rows = user_weeks(logs, experiment).query(f"week <= {2 if metric == 'early' else 4}")
    arms = rows.astype({metric: float}).groupby(["variant", "week"])[metric]
    results = found(tables, experiment, metric)
    for side, variant in (("control", "control"), ("variant", "new")):
        assert list(results[f"{side}_users"]) == list(arms.count()[variant])
        assert list(results[f"{side}_value"]) == pytest.approx(list(arms.mean()[variant]))
    error = np.hypot(arms.sem()["control"], arms.sem()["new"])
    assert list(results.std_error[:2]) == pytest.approx(list(error[:2]), rel=0.2)


def test_an_average_is_over_the_weeks_events(logs, tables):
    sums = user_weeks(logs, "plain 0").query("variant == 'new'").groupby("week").sum(True)
    expected = list(sums.revenue / sums.orders)
    assert list(found(tables, "plain 0", "order_value").variant_value) == pytest.approx(expected)


def test_a_ramp_is_compared_within_its_phases(logs, tables):
    rows = user_weeks(logs, "ramped 0").query("week == 2")
    arms = rows.groupby(["variant", rows.timestamp >= START + 4 * DAY]).orders
    weight = 1 / (1 / arms.size()["new"] + 1 / arms.size()["control"])
    expected = np.average(arms.mean()["new"] - arms.mean()["control"], weights=weight)
    assert found(tables, "ramped 0", "orders").difference[2] == pytest.approx(expected)


def test_a_weeks_error_is_over_accounts(logs, tables):
    rows = user_weeks(logs, "accounts 0").query("week == 1")
    errors = rows.groupby(["variant", "account"]).orders.mean().groupby("variant").sem()
    assert found(tables, "accounts 0", "orders").std_error[1] == pytest.approx(
        np.hypot(*errors), rel=0.25
    )


def check(tables, kind):
    return tables.row("health", experiment=f"{kind} 0", check_name="novelty")


def test_where_a_week_has_no_meaning_the_check_says_why(tables):
    assert set(tables.exposure_results.metric) == set(WEEKLY)
    assert "'again' has no value for a single week" in check(tables, "funnel").detail
    assert "two full weeks" in check(tables, "short").detail


def test_a_lift_that_fades_fails_the_check_and_the_reason_gives_the_latest_week(tables):
    failed, verdict = check(tables, "fading"), tables.row("decisions", experiment="fading 0")
    assert not failed.passed
    assert not failed.invalidates
    lifts = found(tables, "fading 0", "orders").lift
    assert list(lifts[:3]) == pytest.approx([0.3, 0.1, -0.08], abs=0.05)
    assert verdict.verdict != "invalid"
    assert f"falls with the time since entry: it is {lifts[4]:+.1%} in week 4" in verdict.reason
    assert "rises" in check(tables, "growing").detail


@pytest.mark.parametrize("kind", ["cohorts", "saturated"])
def test_weeks_can_differ_although_no_users_effect_changes(tables, kind):
    results = found(tables, f"{kind} 0", KINDS[kind].primary)
    assert results.lift_ci_low[3] > results.lift[1]
    assert check(tables, kind).value > 0.02
    assert "since entry" not in tables.row("decisions", experiment=f"{kind} 0").reason


def test_steady_effects_have_even_p_values(tmp_path):
    config, sources = simulated({"steady": replace(UNLIKE, users=400)}, 100, seed=1)
    p = run_project(tmp_path, config, **sources).health.query("check_name == 'novelty'").value
    assert p.count() == 100
    assert (p < 0.05).sum() <= 10
    assert 35 <= (p < 0.5).sum() <= 65


def test_only_a_large_precise_experiment_with_no_effect_is_sampled(tmp_path, monkeypatch):
    monkeypatch.setattr(weeks, "MOST_UNSAMPLED", 3000)
    monkeypatch.setattr(weeks, "SMALLEST_SAMPLE", 1000)
    flat = Weeks(4000, 3, rate=5, lifts=(0,) * 4, primary="bought")
    kinds = {"flat": flat, "noisy": replace(flat, rate=0.1)}
    kinds["effect"] = replace(flat, lifts=(-0.7,) * 4)
    config, sources = simulated(kinds, 1)
    tables = run_project(tmp_path, config, **sources)
    first = tables.exposure_results.query("week == 1")
    rate = tables.row("results", experiment="flat 0", method="delta").control_value
    enough = pytest.approx(4 * (1 - rate) / rate * (2 / 0.01) ** 2, rel=0.25)
    users = dict(zip(first.experiment, first.control_users + first.variant_users, strict=True))
    assert users == {"flat 0": enough, "noisy 0": 4000, "effect 0": 4000}
    assert list(first.note.str.startswith("From a sample of")) == [False, True, False]


def test_a_metric_whose_data_stop_early_has_no_weeks_after_that(tmp_path):
    config, sources = simulated({"one": Weeks(3000, 1, rate=1)}, 1)
    orders = sources["events"]
    views = orders[orders.timestamp < START + 16 * DAY].assign(event="view")
    config["metrics"] = METRICS | {"views": {"type": "mean", "event": "view"}}
    config["experiments"]["one 0"]["metrics"] = ["orders", "views"]
    tables = run_project(tmp_path, config, **sources | {"events": pd.concat([orders, views])})
    orders, views = (found(tables, "one 0", name).lift for name in ("orders", "views"))
    assert list(orders.index) == [1, 2, 3, 4]
    assert list(views) == pytest.approx(list(orders[:2]))


def test_weeks_end_with_the_events_although_users_still_enter(tmp_path):
    config, sources = simulated({"one": Weeks(3000, 27, rate=1)}, 1)
    events = sources["events"].query("timestamp < '2026-03-18'")
    tables = run_project(tmp_path, config, **sources | {"events": events})
    assert list(tables.exposure_results.week) == [1, 2]
