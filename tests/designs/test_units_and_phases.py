"""`unit` and `phases`, against a jackknife and a weighted mean that are worked out here."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tests.experiments.small import check
from tests.projects import run_project

START = pd.Timestamp("2026-03-01")
PHASES = [
    {"start": "2026-03-01", "split": {"control": 90, "new": 10}},
    {"start": "2026-03-08", "split": {"control": 75, "new": 25}},
    {"start": "2026-03-15", "split": {"control": 50, "new": 50}},
]
BUY = {"event": "buy"}
METRICS = {
    "bought": {"type": "conversion"} | BUY,
    "revenue": {"type": "sum", "value": "amount"} | BUY,
    "capped": {"type": "mean", "value": "amount", "cap": "p90"} | BUY,
    "soon": {"type": "conversion", "within": "2d"} | BUY,
    "order_value": {"type": "average", "value": "amount"} | BUY,
    "per_view": {"type": "ratio", "numerator": BUY, "denominator": {"event": "view"}},
    "checkout": {"type": "funnel", "steps": ["view", "buy"], "per": "first_step"},
    "days": {"type": "active_days", "event": "view"},
    "last_order": {"type": "mean", "value": "amount", "per_user": "last", "missing": "skip"} | BUY,
    "wait": {"type": "time_to", "within": "1d", "better": "lower"} | BUY,
    "median": {"type": "percentile", "percentile": 50, "value": "amount"} | BUY,
}
DESIGNS = {
    "accounts": {"unit": "account"},
    "ramp": {"phases": PHASES},
    "both": {"unit": "account", "phases": PHASES},
    "plain": {},
}


def shop(seed=0, accounts=500):
    """Accounts of unequal size, whose users buy less with each week. `new` changes nothing."""
    random = np.random.default_rng(seed)
    account = np.repeat(
        np.arange(accounts), np.ceil(random.lognormal(1.5, 1, accounts)).astype(int)
    )
    day = np.minimum(random.uniform(0, 21, accounts)[account] + random.random(len(account)), 20.9)
    users = pd.DataFrame({"user_id": range(len(account)), "account": account, "day": day})
    users["timestamp"] = (START + pd.to_timedelta(day, "D")).round("s")
    users["device"] = random.choice(["phone", "desk"], len(users))
    first_day = users.groupby("account")["day"].transform("min")
    phases = {"ramp": day // 7, "both": first_day // 7}
    assignments = []
    for name, design in DESIGNS.items():
        draw = random.random(accounts)[account] if "unit" in design else random.random(len(users))
        phase = np.asarray(phases.get(name, 0 * day), int)
        share = np.array([0.1, 0.25, 0.5])[phase] if name in phases else 0.5
        unit = account if "unit" in design else users["user_id"]
        variant = np.where(draw < share, "new", "control")
        assignments.append(users.assign(experiment=name, variant=variant, phase=phase, unit=unit))
    appetite, events = random.gamma(3, 1 / 3, accounts)[account] * (1.5 - day / 21), []
    for event, rate in (("view", 2), ("buy", 1)):
        for since in (-5, 0):
            rows = users.loc[users.index.repeat(random.poisson(rate * appetite))]
            later = pd.to_timedelta(since + random.uniform(0.01, 3, len(rows)), "D").round("s")
            amount = random.lognormal(3, 0.5, len(rows)) * (1 + rows["account"] % 3)
            events.append(
                rows.assign(event=event, timestamp=rows["timestamp"] + later, amount=amount)
            )
    events = pd.concat(events)[["user_id", "event", "timestamp", "amount"]]
    return pd.concat(assignments), events


def run(folder, experiments=DESIGNS, **settings):
    assignments, events = shop()
    config = {"metrics": METRICS, "defaults": {"segments": ["device"]}, "experiments": experiments}
    logged = assignments[assignments["experiment"].isin(experiments)]
    logged = logged.drop(columns=["day", "phase", "unit"])
    return run_project(folder, config | settings, assignments=logged, events=events)


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    return run(tmp_path_factory.mktemp("designs"))


def users_of(tables, experiment):
    values = tables.user_metrics.query("experiment == @experiment").astype({"user_id": int})
    known = shop()[0].query("experiment == @experiment")[["user_id", "unit", "phase", "device"]]
    return values.merge(known).assign(one=1.0)


def by_hand(users, x, y="one"):
    """The difference, and its standard error from really leaving out each unit in turn."""
    units = users.dropna(subset=x).groupby(["variant", "phase", "unit"])[[x, "one"]].sum()
    units["y"] = users.dropna(subset=x).groupby(["variant", "phase", "unit"])[y].sum()
    sizes = units.groupby(["phase", "variant"]).size().unstack()
    weights = sizes.prod(axis=1) / sizes.sum(axis=1)

    def value(totals):
        return (weights @ (totals[x] / totals["one"])) / (weights @ (totals["y"] / totals["one"]))

    values, variance = {}, 0
    for variant in ("control", "new"):
        totals = units.loc[variant].groupby("phase").sum()
        values[variant] = value(totals)
        for phase, own in units.loc[variant].groupby("phase"):
            others = totals.drop(phase).div(totals["one"].drop(phase), axis=0)
            rest = totals.loc[phase] - own
            over, under = (
                weights.drop(phase) @ others[c] + weights[phase] * rest[c] / rest["one"]
                for c in (x, "y")
            )
            variance += ((over / under - values[variant]) ** 2).sum() * (1 - 1 / len(own))
    return values["new"] - values["control"], np.sqrt(variance)


@pytest.mark.parametrize("experiment", ["accounts", "ramp", "both"])
def test_every_type_of_metric_has_the_jackknifes_error(tables, experiment):
    users = users_of(tables, experiment)
    for metric in ("bought", "revenue", "capped", "soon", "days", "wait"):
        row = tables.row("results", experiment=experiment, metric=metric, method="delta")
        assert (row.difference, row.std_error) == pytest.approx(by_hand(users, metric)), metric
    for metric in ("order_value", "per_view", "checkout", "last_order"):
        columns = [f"{metric}_numerator", f"{metric}_denominator"]
        if metric in users:
            users[columns[0]], users[columns[1]] = users[metric].fillna(0), users[metric].notna()
        row = tables.row("results", experiment=experiment, metric=metric, method="delta")
        difference, error = by_hand(users, *columns)
        assert row.difference == pytest.approx(difference), metric
        # Over several phases a ratio is linearised first.
        assert row.std_error == pytest.approx(error, rel=1e-6 if experiment == "accounts" else 0.05)


def test_segments_have_the_jackknifes_error(tables):
    users = users_of(tables, "both").query("device == 'phone'")
    where = {"experiment": "both", "metric": "revenue", "method": "delta", "segment": "phone"}
    row = tables.row("segment_results", **where)
    assert (row.difference, row.std_error) == pytest.approx(by_hand(users, "revenue"))


def test_bootstrap_agrees_and_the_pre_period_helps(tables):
    errors = tables.results.pivot(
        index=["experiment", "metric"], columns="method", values="std_error"
    )
    assert (errors["bootstrap"] / errors["delta"]).dropna().between(0.88, 1.12).all()
    assert errors["bootstrap"].notna().all() and errors["sequential"].notna().all()
    revenue = errors.loc["accounts", "revenue"]
    assert revenue["cuped"] < 0.8 * revenue["delta"]


def test_a_percentile_has_the_error_of_resampled_accounts(tables):
    assignments, events = shop()
    users = assignments.query("experiment == 'accounts'")
    orders = events.query("event == 'buy'").merge(users, on="user_id")
    orders = orders[orders["timestamp_x"] >= orders["timestamp_y"]]
    random, variance = np.random.default_rng(1), 0
    for _, arm in orders.groupby("variant"):
        weights = random.poisson(1, (400, 500))[:, arm["account"]]
        variance += np.var([np.median(np.repeat(arm["amount"].to_numpy(), w)) for w in weights])
    row = tables.row("results", experiment="accounts", metric="median", method="proportion_z")
    assert row.std_error == pytest.approx(np.sqrt(variance), rel=0.2)


def test_a_day_is_what_a_run_on_that_day_gave(tables, tmp_path):
    earlier = run(tmp_path, as_of="2026-03-18").results.query("method == 'sequential'")
    daily = tables.daily_results.query("experiment != 'plain'")
    daily = daily[daily["day"] == "2026-03-18"]
    both = daily.merge(earlier, on=["experiment", "metric"])
    assert len(both) == 3 * 10
    assert both["control_users_x"].tolist() == both["control_users_y"].tolist()
    both = both[both["metric"] != "capped"]  # Its cap is a percentile of the data so far.
    for column in ("difference", "std_error", "ci_low"):
        np.testing.assert_allclose(both[f"{column}_x"], both[f"{column}_y"], rtol=1e-7)


def test_the_verdict_counts_the_users_that_the_other_methods_count(tables):
    counts = tables.results.groupby(["experiment", "metric"])[["control_users", "variant_users"]]
    assert (counts.nunique() == 1).all(axis=None)


def test_a_plain_experiment_is_as_it_is_alone(tables, tmp_path):
    alone = run(tmp_path, {"plain": {}})
    for name in ("results", "segment_results", "daily_results", "arm_statistics", "funnel_steps"):
        beside = getattr(tables, name).query("experiment == 'plain'").reset_index(drop=True)
        pd.testing.assert_frame_equal(beside, getattr(alone, name))


def test_the_sample_ratio_is_counted_in_units_and_in_each_phase(tables):
    assert tables.health.query("invalidates")["passed"].all()
    users = users_of(tables, "both")
    counts = users.groupby(["phase", "variant"])["unit"].nunique()
    assert tables.phase_populations.query("experiment == 'both'")["units"].tolist() == list(counts)
    p_values = [
        stats.chisquare(counts[at], counts[at].sum() * np.array([1 - share, share])).pvalue
        for at, share in enumerate([0.1, 0.25, 0.5])
    ]
    found = check(tables, "sample_ratio", experiment="both")
    assert found.value == pytest.approx(min(1, 3 * min(p_values)))
    assert "Units of account in the phase from 2026-03-" in found.detail


def test_odds_ratios_and_chances_agree_with_the_results(tables):
    for experiment in ("accounts", "ramp", "both"):
        where = {"experiment": experiment, "metric": "bought"}
        row = tables.row("results", method="delta", **where)
        odds, chances = tables.row("odds_ratios", **where), tables.row("bayesian_results", **where)
        rates = np.array([row.control_value, row.variant_value])
        assert odds.log_odds_ratio == pytest.approx(np.diff(np.log(rates / (1 - rates)))[0])
        z = row.difference / row.std_error
        assert odds.log_odds_ratio / np.sqrt(odds.log_odds_ratio_var) == pytest.approx(z, rel=0.07)
        assert chances.prob_better == pytest.approx(stats.norm.cdf(z), abs=0.03)
        where["metric"] = "revenue"
        row = tables.row("results", method="delta", **where)
        chance = stats.norm.cdf(row.difference / row.std_error)
        assert tables.row("bayesian_results", **where).prob_better == pytest.approx(
            chance, abs=0.03
        )


def test_a_funnels_last_step_is_its_value_in_a_ramp(tables):
    where = {"experiment": "ramp", "metric": "checkout", "variant": "control"}
    rate = tables.row("funnel_steps", step=2, **where).rate
    assert rate == pytest.approx(tables.row("arm_statistics", **where).value)


def test_the_synthesis_weighs_each_test_by_its_own_error(tables):
    tests = tables.synthesis_tests.query("synthesis == 'bought' and model == 'fixed'")
    tests = tests.set_index("experiment")
    odds = tables.odds_ratios.query("metric == 'bought'").set_index("experiment")
    assert tests["smu"].to_dict() == pytest.approx(odds["smu"].to_dict())
    assert tests["smu_var"].to_dict() == pytest.approx(odds["smu_var"].to_dict())


def test_a_phase_with_no_orders_leaves_their_average_its_error(tmp_path):
    assignments, events = shop(accounts=150)
    users = assignments.query("experiment == 'both'")
    events = events[events["user_id"].isin(users.query("phase > 0")["user_id"])]
    config = {"metrics": {"size": METRICS["order_value"]}, "experiments": {"both": DESIGNS["both"]}}
    tables = run_project(tmp_path, config, assignments=users[users.columns[:7]], events=events)
    values = tables.user_metrics.astype({"user_id": int}).merge(users).assign(one=1.0)
    row = tables.row("results", method="delta")
    expected = by_hand(values, "size_numerator", "size_denominator")
    assert (row.difference, row.std_error) == pytest.approx(expected, rel=0.15)
