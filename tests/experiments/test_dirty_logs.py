"""Every kind of metric on dirty logs, against pandas, tea-tasting, SciPy and statsmodels."""

import numpy as np
import pandas as pd
import pytest
import tea_tasting as tt
from scipy import stats
from statsmodels.stats.multitest import multipletests

from tests import dirty_logs as dirty
from tests.projects import run_project

COMPARISONS = [("two_arms", "b"), ("three_arms", "b"), ("three_arms", "c")]


@pytest.fixture(scope="module")
def logs():
    return dirty.simulate(seed=1)


@pytest.fixture(scope="module")
def tables(logs, tmp_path_factory):
    return run_project(tmp_path_factory.mktemp("dirty"), dirty.CONFIG, **logs)


@pytest.fixture(scope="module", params=COMPARISONS, ids="-".join)
def case(request, logs, tables):
    experiment, variant = request.param
    users = dirty.entries(logs, experiment)

    class Case:
        table = dirty.user_table(logs, users)
        events = dirty.counted_events(logs, users)
        treatment = variant

        def row(self, metric, method, table="results", **where):
            key = {"experiment": experiment, "variant": variant, "metric": metric, "method": method}
            return tables.row(table, **key, **where)

    return Case()


def tea(metric, table, variant):
    found = metric.analyze(table.reset_index(drop=True), "a", variant, "variant")
    return found, found.effect_size / found.statistic


def plain_method(metric):
    return "proportion_z" if metric.endswith("_load") else "delta"


def test_every_difference_equals_pandas(case):
    values = dirty.arm_values(case.table, case.events)
    for metric in values:
        for method in (plain_method(metric), "bootstrap"):
            row = case.row(metric, method)
            expected = values[metric][case.treatment] - values[metric]["a"]
            assert row.control_value == pytest.approx(values[metric]["a"], abs=1e-9), metric
            assert row.difference == pytest.approx(expected, abs=1e-9), metric


def test_delta_method_equals_tea_tasting(case):
    metrics = {name: tt.Mean(name) for name in dirty.MEANS}
    metrics["click_through"] = tt.RatioOfMeans("clicks", "views")
    for name, metric in metrics.items():
        users = case.table.dropna(subset=name) if name in case.table else case.table
        found, std_error = tea(metric, users, case.treatment)
        row = case.row(name, "delta")
        assert row.std_error == pytest.approx(std_error, rel=1e-9), name
        assert row.p_value == pytest.approx(found.pvalue, rel=1e-7), name
        assert row.ci_low == pytest.approx(found.effect_size_ci_lower, rel=1e-7), name


def test_bootstrap_is_within_a_tenth_of_the_delta_method(case):
    for name in [*dirty.MEANS, "click_through"]:
        expected = case.row(name, "delta").std_error
        assert case.row(name, "bootstrap").std_error == pytest.approx(expected, rel=0.1), name


def test_cuped_is_tea_tastings_in_a_segment_and_leaves_less_over_everyone(case):
    metrics = {n: tt.Mean(n, f"{n}_before") for n in ("views", "sessions", "revenue", "bought")}
    metrics["click_through"] = tt.RatioOfMeans("clicks", "views", "clicks_before", "views_before")
    pair = case.table[case.table.variant.isin(["a", case.treatment])]
    for name, metric in metrics.items():
        found, std_error = tea(metric, pair.query("country == 'DE'"), case.treatment)
        row = case.row(name, "cuped", "segment_results", segment="DE")
        assert row.difference == pytest.approx(found.effect_size, abs=0.1 * std_error), name
        assert row.std_error == pytest.approx(std_error, rel=0.01), name
        assert case.row(name, "cuped").std_error < 1.005 * tea(metric, pair, case.treatment)[1]


@pytest.mark.parametrize("percentile", [50, 95])
def test_proportion_z_test_equals_the_delta_method_on_shares(case, percentile):
    views = case.events[
        (case.events.event == "view") & case.events.variant.isin(["a", case.treatment])
    ]
    common = np.quantile(views.load_ms, percentile / 100, method="inverted_cdf")
    below = views[views.load_ms <= common].groupby("user_id").size()
    users = case.table.assign(below=below).fillna({"below": 0})
    found, _ = tea(tt.RatioOfMeans("below", "views"), users, case.treatment)
    assert case.row(f"p{percentile}_load", "proportion_z").p_value == pytest.approx(
        found.pvalue, abs=0.005
    )


@pytest.mark.parametrize("percentile", [50, 95])
def test_percentile_errors_agree_with_resampling_whole_users(case, percentile):
    random, variance = np.random.default_rng(0), 0
    for variant in ("a", case.treatment):
        views = case.events[
            (case.events.event == "view") & (case.events.variant == variant)
        ].sort_values("load_ms")
        user, names = pd.factorize(views.user_id)
        ranks = random.poisson(1, (1000, len(names)))[:, user].cumsum(axis=1)
        variance += views.load_ms.to_numpy()[
            (ranks < ranks[:, -1:] * percentile / 100).sum(axis=1)
        ].var()
    for method, tolerance in (("bootstrap", 0.1), ("proportion_z", 0.2)):
        row = case.row(f"p{percentile}_load", method)
        assert row.std_error == pytest.approx(np.sqrt(variance), rel=tolerance), method


def test_total_impact_is_the_difference_for_every_user(case):
    row = case.row("revenue", "delta")
    assert row.total_impact == pytest.approx(row.difference * len(case.table))
    assert row.total_impact_low == pytest.approx(row.ci_low * len(case.table))
    assert np.isnan(case.row("views", "delta").total_impact)


def test_segments_equal_pandas(case):
    for country, users in case.table.groupby("country"):
        values = dirty.arm_values(users, case.events[case.events.country == country])
        for metric in values:
            row = case.row(metric, plain_method(metric), "segment_results", segment=country)
            assert row.variant_value == pytest.approx(values[metric][case.treatment], abs=1e-9)


def test_segments_are_tested_for_a_common_lift(case):
    arms = case.table.groupby(["variant", "country"])["views"].agg(["mean", "sem"])
    old, new = arms.loc["a"], arms.loc[case.treatment]
    ratios = np.linspace(0.2, 5, 4801)[:, None]
    gaps = new["mean"].to_numpy() - ratios * old["mean"].to_numpy()
    variances = new["sem"].to_numpy() ** 2 + (ratios * old["sem"].to_numpy()) ** 2
    q = (gaps**2 / variances).sum(axis=1).min()
    row = case.row("views", "delta", "segment_results", segment="DE")
    assert row.p_heterogeneity == pytest.approx(stats.chi2.sf(q, 3), abs=0.03)


@pytest.mark.parametrize("table", ["results", "segment_results"])
def test_p_values_are_adjusted_by_holm_within_the_experiment(tables, table):
    rows = getattr(tables, table).query(
        "experiment == 'three_arms' and method in ['delta', 'proportion_z']"
    )
    rows = rows.dropna(subset="p_value")
    assert rows.p_adjusted.to_numpy() == pytest.approx(
        multipletests(rows.p_value, method="holm")[1]
    )


@pytest.mark.parametrize("day", [6, 10, 14])
def test_each_day_equals_pandas_on_the_logs_up_to_it(logs, tables, day):
    until = dirty.START + day * dirty.DAY
    users = dirty.entries(logs, "two_arms").query("entry < @until")
    table = dirty.user_table(logs, users, until)
    values = dirty.arm_values(table, dirty.counted_events(logs, users, until))
    for metric in values.columns.drop(["capped_revenue", "p50_load", "p95_load"]):
        where = {"experiment": "two_arms", "metric": metric, "day": until - dirty.DAY}
        arm = tables.row("daily_arms", variant="b", **where)
        assert arm.value == pytest.approx(values[metric]["b"], abs=1e-9), metric
        if metric in table:
            own = table.loc[table.variant == "b", metric].dropna()
            assert arm.users == len(own)
            assert np.sqrt(arm.variance) == pytest.approx(own.std(), rel=0.2), metric


def test_daily_results_use_cuped_and_end_in_the_results(tables):
    where = {"experiment": "two_arms", "metric": "views", "method": "sequential"}
    last = tables.row("daily_results", day=pd.Timestamp("2026-03-14"), **where)
    adjusted = tables.row("results", **where | {"method": "cuped"})
    assert last.difference == pytest.approx(adjusted.difference, abs=0.3 * adjusted.std_error)
    assert last.std_error == pytest.approx(adjusted.std_error, rel=0.1)
    assert last.drop("day").equals(tables.row("results", **where))


def test_populations_account_for_every_assigned_user(logs, tables):
    rows = logs["assignments"].query("experiment == 'two_arms'")
    inside = rows[rows.timestamp.between(dirty.START, dirty.AFTER_END, "left")]
    users = dirty.entries(logs, "two_arms")
    found = tables.populations.query("experiment == 'two_arms'").sum(numeric_only=True)
    assert found.to_dict() == {
        "assigned": rows.user_id.nunique(),
        "outside_dates": rows.user_id.nunique() - inside.user_id.nunique(),
        "ignored": 0,
        "not_triggered": 0,
        "multiple_variants": (inside.groupby("user_id").variant.nunique() > 1).sum(),
        "analysed": len(users),
        "window_open": (users.entry + 5 * dirty.DAY > dirty.AFTER_END).sum(),
    }


def test_user_metrics_hold_each_users_values(logs, tables):
    expected = dirty.user_table(logs, dirty.entries(logs, "two_arms"))
    found = tables.user_metrics.query("experiment == 'two_arms'").set_index("user_id").sort_index()
    assert list(found.index) == list(expected.index)
    assert found[dirty.MEANS].to_numpy(float) == pytest.approx(
        expected[dirty.MEANS].to_numpy(), nan_ok=True
    )
    assert list(found.click_through_numerator) == list(expected.clicks)
    assert list(found.entered_at) == list(expected.entry)


def test_an_experiments_results_do_not_depend_on_the_others_or_on_row_order(logs, tables, tmp_path):
    alone = {name: rows[::-1] for name, rows in logs.items()}
    alone["assignments"] = alone["assignments"].query("experiment == 'two_arms'")
    found = run_project(tmp_path, dirty.CONFIG, **alone).results
    expected = tables.results.query("experiment == 'two_arms'").reset_index(drop=True)
    pd.testing.assert_frame_equal(found, expected, rtol=1e-9)
