"""What the browser shows is what the tables hold, to the digits that it shows."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

from ab_pipeline.report import render_report
from ab_pipeline.tables.bayesian import USER_EFFECT_DRIVERS, USER_EFFECT_GROUPS, USER_EFFECT_SUMMARY
from tests.experiments.small import converting, normal, one_row_per_user
from tests.report import samples
from tests.report.reader import assert_shows

LIFT = ["lift", "lift_ci_low", "lift_ci_high"]


def one(frame, **where):
    rows = frame[(frame[list(where)] == pd.Series(where)).all(axis=1)]
    assert len(rows) == 1
    return rows.iloc[0]


def test_the_comparison_of_numbers_can_fail():
    assert_shows("+5.2% 1,500 < 0.001", [0.0524, 1500, 0.0002])
    for wrong in ([0.0526, 1500, 0.0002], [0.0524, 1501, 0.0002], [0.0524, 1500, 0.002]):
        with pytest.raises(AssertionError):
            assert_shows("+5.2% 1,500 < 0.001", wrong)


def test_metrics_and_methods_equal_results(read, shop):
    reader, results = read(shop), shop.frames["results"].query("experiment == 'winner'")
    reader.go("experiment", "winner")
    reader.layout_faults()
    metrics = reader.rows("#metrics tr:has(td)")
    assert [row[0].split()[0] for row in metrics] == ["bought", "revenue", "wait", "p90_wait"]
    for at, (name, control, variant, lift, _) in enumerate(metrics):
        own = results[results["metric"] == name.split()[0]]
        row = one(own, method="sequential")
        arms = row[["control_value", "control_users", "variant_value", "variant_users"]]
        if "primary" in name:
            assert_shows(name.split("On the latest data")[1], row[LIFT])
        else:
            assert_shows(f"{control} {variant} {lift}", [*arms, *row[LIFT]])
        assert ("adjusted by CUPED" in name) == ("cuped" in set(own["method"]))
        methods = reader.rows(f"#methods details:nth-of-type({at + 1}) tr:has(td)")
        assert len(methods) == len(own)
        for method, *cells in methods:
            key = method.split()[0].lower()
            key = {"proportion": "proportion_z", "the": "sequential"}.get(key, key)
            row = one(own, method=key)
            assert_shows(" ".join(cells), row[["difference", "p_value", "p_adjusted", *LIFT]])
    total = one(results, metric="revenue", method="sequential").filter(like="total_impact")
    assert_shows(metrics[1][0], total)


def test_segments_chances_money_and_users_equal_their_tables(read, shop):
    reader = read(shop)
    reader.go("experiment", "winner")
    own = {n: t[t["experiment"] == "winner"] for n, t in shop.frames.items() if "experiment" in t}
    segments = reader.rows("#segments details[open] tr:has(td)")
    assert {row[0] for row in segments} == {"phone", "desk"}
    for segment, *cells in segments:
        row = one(own["segment_results"], metric="bought", method="sequential", segment=segment)
        users = row["control_users"] + row["variant_users"]
        assert_shows(" ".join(cells), [users, *row[["control_value", "variant_value", *LIFT]]])
    for metric, *cells in reader.rows("#chances .beside tr:has(td)"):
        row = one(own["bayesian_results"], metric=metric)
        columns = ["prob_better", "expected_loss", "expected_loss_control", "bf10", "learnt_lift"]
        assert_shows(" ".join(cells), row[columns].dropna())
    row = one(own["bayesian_results"], metric="bought")
    assert_shows(" ".join(reader.texts(".bell span")), row[["lift_low", "lift", "lift_high"]])
    money = row[["expected_profit", "profit_low", "profit_high", "prob_loss"]]
    assert_shows(reader.text("#money tr:has(td)"), money)
    assert reader.rows("#populations tr:has(td)") == [
        [arm, "1,500", "0", "0", "1,500", "50.0%", "0"] for arm in ("control", "new")
    ]


def test_a_bar_is_drawn_where_its_axis_says(read, shop):
    reader = read(shop)
    bar = reader.page.locator("#experiments tbody tr:has-text('faster') .bar")
    width, left, length, dot = bar.evaluate(
        """bar => {
            const [span, dot] = ["::before", "::after"].map(part => getComputedStyle(bar, part));
            return [bar.clientWidth, ...[span.left, span.width, dot.left].map(parseFloat)];
        }"""
    )
    reach = float(reader.text("#experiments .axis :last-child").strip("%")) / 100
    drawn = [reach * (2 * place / width - 1) for place in (dot, left, left + length)]
    decision = one(shop.frames["decisions"], experiment="faster")
    assert drawn == pytest.approx(list(decision[LIFT]), abs=reach / 100)


def test_the_daily_band_ends_at_the_last_days_interval(read, shop):
    reader = read(shop)
    reader.go("experiment", "winner")
    chart = reader.page.locator("#days .chart").first
    ticks = "y => y.map(tick => [tick.style.top, tick.innerText].map(parseFloat))"
    (top, first), *_, (bottom, last) = chart.locator(".y").evaluate_all(ticks)
    heights = [int(y) for y in chart.locator(".area").get_attribute("d").split()[1::2]]
    ends = heights[len(heights) // 2 - 1 :][:2]
    drawn = [(first + (y / 10 - top) * (last - first) / (bottom - top)) / 100 for y in ends]
    row = one(shop.frames["results"], experiment="winner", metric="bought", method="sequential")
    assert drawn == pytest.approx([row["lift_ci_high"], row["lift_ci_low"]], abs=0.01)


@pytest.mark.parametrize("better", ["higher", "lower"])
def test_the_better_side_of_the_posterior_has_the_chance_to_be_better(read, shop, better):
    tables = shop.frames | {
        "bayesian_results": shop.frames["bayesian_results"].assign(prob_better=0.8),
        "arm_statistics": shop.frames["arm_statistics"].assign(better=better),
    }
    reader = read(render_report(tables, "Shop"))
    reader.go("experiment", "winner")
    bell, zero = (reader.page.locator(part).bounding_box() for part in (".bell", ".bell em"))
    left = ndtr(8 * (zero["x"] + zero["width"] / 2 - bell["x"]) / bell["width"] - 4)
    assert left == pytest.approx(0.8 if better == "lower" else 0.2, abs=0.01)
    assert reader.page.is_visible(".better-left" if better == "lower" else ".better-right")


def test_a_fall_is_a_win_where_lower_is_better_and_a_sign_says_so(read, shop):
    reader = read(shop)
    sign = "lift => getComputedStyle(lift, '::before').content + lift.innerText[0]"
    for name, expected in {"faster": '"✓\xa0"-', "slower": '"✕\xa0"+'}.items():
        reader.go("experiment", name)
        lift = reader.page.locator("#metrics tr:has(b:text-is('wait')) .lift")
        assert lift.evaluate(sign) == expected


def test_a_guardrail_is_marked_with_its_tolerance_and_whether_it_held(read, shop):
    reader = read(shop)
    reader.go("experiment", "slower")
    marked = [row[0] for row in reader.rows("#metrics tr:has(td)") if "guardrail" in row[0]]
    assert marked[0].startswith("wait guardrail, tolerance 5% broken")
    assert marked[1].startswith("p90_wait guardrail, tolerance 80% held")
    assert len(reader.texts("#metrics td .lift.worse")) == 1
    assert reader.texts(".current .figure")[0].startswith("Guardrail wait +")
    assert reader.texts(".current .decision :is(.better, .chance)") == []


@pytest.mark.parametrize(
    ("p", "words", "marks"), [(0.3, "no clear difference", 0), (0.01, "the lifts differ", 2)]
)
def test_segments_are_marked_only_where_their_lifts_differ(read, shop, p, words, marks):
    segments = shop.frames["segment_results"].assign(p_heterogeneity=p)
    reader = read(
        render_report(shop.frames | {"segment_results": segments}, "Shop"), at="#experiment/winner"
    )
    assert reader.text("#segments [open] .chip") == f"{words}, p = {p}"
    assert len(reader.texts("#segments [open] .lift.better")) == marks


def test_the_page_has_the_owner_the_hypothesis_and_the_decision(read, shop):
    reader = read(shop, at="#experiment/winner")
    assert "Owner: payments team" in reader.text(".current .facts")
    assert reader.texts("#hypothesis, #decision, .decision .chip") == [
        "Hypothesis: Fewer steps, more orders",
        "Decision: Shipped new on 26 Mar 2026. Rolled out to all.",
        "shipped",
    ]
    reader.go("experiment", "slower")
    assert reader.texts("#hypothesis, #decision, .decision .chip") == ["Decision: Kept control."]
    reader.go("experiment", "broken")
    assert reader.text("#decision") == "Decision: Shipped new, with no verdict to support it."


def test_where_the_arms_differed_before_entry_the_cards_chance_is_the_verdicts(read, tmp_path):
    before = normal(2000, 100, 30), normal(2000, 98.5, 30, seed=1)
    arms = {
        "control": before[0] + normal(2000, 0, 5, 2),
        "new": before[1] + normal(2000, 1.3, 5, 3),
    }
    users = one_row_per_user(arms, before=np.concatenate(before))
    config = "metrics: {y: {type: mean, column: y, history: before}}"
    reader = read(samples.built(tmp_path, config, assignments=users))
    assert reader.texts(".decision :is(.verdict, .lift, .chance b)") == ["Ship", "+1.3%", ">99.9%"]
    assert reader.text("#chances figcaption").endswith(
        "by this model, the chance that it is better is 42%"
    )
    assert "without CUPED" in reader.text("#other ~ #chances .lead")


@pytest.mark.parametrize("dates", [{}, {"timestamp": pd.Timestamp("2026-03-01")}])
def test_where_cuped_has_too_few_conversions_the_plain_values_are_shown(read, tmp_path, dates):
    arms = {"control": converting(500, 10), "new": converting(500, 28)}
    users = one_row_per_user(arms, before=converting(500, 8) + converting(500, 15), **dates)
    config = "metrics: {y: {type: conversion, column: y, history: before}}"
    reader = read(samples.built(tmp_path, config, assignments=users))
    ((name, control, variant, lift, _),) = reader.rows("#metrics tr:has(td)")
    assert [cell.split()[0] for cell in (control, variant, lift)] == ["2.00%", "5.60%", "+180%"]
    assert "CUPED" not in name


def test_an_invalid_experiment_warns_first_and_marks_nothing_as_better(read, shop):
    reader = read(shop, width=390)
    reader.go("experiment", "broken")
    assert reader.text(".current .alert").startswith("Health check failed: Sample ratio mismatch.")
    assert reader.page.locator(".current .alert").bounding_box()["y"] < 300
    assert one(shop.frames["decisions"], experiment="broken")["lift_ci_low"] > 0
    assert reader.page.locator(".current :is(td, .figure) .better, .better-right").count() == 0
    assert (
        one(shop.frames["bayesian_results"], experiment="broken", metric="bought")[
            "expected_profit"
        ]
        > 0
    )
    assert not re.search(
        r">99|Expected profit|the lifts differ|no clear difference", reader.text("#experiment")
    )
    assert reader.text("#withheld").endswith("because the experiment is invalid.")


def test_what_cannot_be_computed_is_blank_and_says_why(read, awkward):
    reader = read(awkward)
    for name in awkward.frames["experiments"]["experiment"]:
        reader.go("experiment", name)
        html = reader.page.inner_html("#experiment")
        assert not re.search(r"\b(nan|NaN|inf|undefined|null|None)\b|&lt;NA|\[\[", html)
    reader.go("experiment", "from_zero")
    (row,) = reader.rows("#metrics tr:has(td)")
    assert row[3] == ""
    assert one(awkward.frames["results"], experiment="from_zero", method="delta")["note"] in row[0]
    reader.go("experiment", "no_control")
    assert "'old'" in reader.text(".current .alert")


def test_who_benefits_lists_the_groups_of_the_covariates_that_matter(read, shop):
    def table(declared, **columns):
        key = {"experiment": "winner", "metric": "bought", "variant": "new"}
        return declared.conform(pd.DataFrame(key | columns).reindex(columns=declared.column_names))

    effects = {
        "effect": [0.2, -0.1, 0],
        "effect_low": [0.1, -0.15, 0],
        "effect_high": [0.3, -0.05, 0],
    }
    groups = {"covariate": ["age", "age", "os"], "user_group": ["young", "old", "x"], "users": 50}
    tables = shop.frames | {
        "user_effect_summary": table(USER_EFFECT_SUMMARY, sentence=["It varies with age."]),
        "user_effect_drivers": table(
            USER_EFFECT_DRIVERS, covariate=["age", "os"], is_driver=[True, False]
        ),
        "user_effect_groups": table(USER_EFFECT_GROUPS, **groups, **effects),
    }
    reader = read(render_report(tables, "Shop"), width=390)
    reader.go("experiment", "winner")
    assert reader.text("#benefits p") == "It varies with age."
    assert reader.rows("#benefits tr:has(td)") == [
        ["young age", "50", "+20 pp +10 pp to +30 pp", ""],
        ["old age", "50", "-10 pp -15 pp to -5 pp", ""],
    ]
    assert reader.layout_faults() == []
