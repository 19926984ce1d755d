"""The synthesis page and the review, as a browser shows them."""

import re

import pytest

from ab_pipeline import api
from ab_pipeline.report import render_syntheses
from tests.report.test_numbers import LIFT, assert_shows, one
from tests.synthesis.helpers import conversion_arms
from tests.synthesis.team import team_tables


def page_of(*tests, **options):
    totals = conversion_arms(*tests)[["experiment", "variant", "users", "conversions"]]
    return render_syntheses(api.synthesize(totals, **options), "Totals")


def spans_in(text):
    return set(re.findall(r"[+-][\d.,]+% to [+-][\d.,]+%", text))


def test_the_synthesis_equals_its_tables(read, shop):
    reader, tables = read(shop), shop.frames
    reader.go("synthesis", "bought")
    calibrated, classic = (
        one(tables["synthesis"], model=model) for model in ("calibrated", "dersimonian_laird")
    )
    assert reader.text(".current .reason") == calibrated["reason"]
    mean, next_test, winners = reader.texts(".current .figure")
    assert_shows(mean, calibrated[LIFT])
    assert_shows(next_test, calibrated.filter(like="prediction_lift"))
    assert winners == "Winners 2 of 4 tests"
    tests = reader.rows(".forest .test")
    assert {row[0] for row in tests} == {"winner", "faster", "slower", "three_arms"}
    for name, *cells in tests:
        row = one(tables["synthesis_tests"], model="calibrated", experiment=name)
        assert_shows(" ".join(cells), row[[*LIFT, "smu", "weight"]])
    pooled = [*calibrated[[*LIFT, "ssmu"]], *classic[[*LIFT, "ssmu"]]]
    assert_shows(" ".join(reader.texts(".forest .pooled")), pooled)
    assert_shows(reader.text(".forest .next"), calibrated.filter(like="prediction_lift"))
    impact = tables["synthesis_impact"].iloc[0]
    typical = reader.rows(".current .claims .summary")[0]
    assert_shows(" ".join(typical[1:]), impact.filter(like="typical"))
    groups = tables["synthesis_subgroups"].query("model == 'calibrated'")
    shown = [" ".join(row[1:]) for row in reader.rows(".subgroups tr:has(td)")]
    assert_shows(" ".join(shown), groups[["k", "p_value", *LIFT]].to_numpy().ravel())
    assert reader.page.get_attribute(".funnel .dots", "d").count("M") == 4


def test_falling_rates_get_a_typical_winner_and_no_total_until_they_are_shipped(read):
    tests = [[(2000, 20_000), (1600, 20_000)]] * 7
    said = read(page_of(*tests, lower_is_better="conversion")).text(".impact")
    assert "The typical one of 7 winners claimed -20.0%" in said
    assert "There is no total" in said and "winner, shipped" not in said
    shipped = {f"t{number}": "v1" for number in range(7)}
    reader = read(page_of(*tests, lower_is_better="conversion", shipped=shipped))
    assert reader.rows(".claims .summary")[0][1] == f"{0.8**7 - 1:.1%}"


def test_the_top_card_has_one_p_value_and_does_not_call_a_large_scatter_chance(read):
    rates = [(500, 575), (500, 495), (500, 555), (500, 475)]
    reader = read(page_of(*([(old, 10_000), (new, 10_000)] for old, new in rates)))
    assert int(reader.rows(".models tr:has(td)")[0][4].strip("%")) > 50
    card = reader.text(".decision")
    assert len(re.findall("p [=<]", card)) == 1
    assert "may differ" in card and "chance" not in card and "scatter" not in card


def test_a_mistyped_shipped_is_told_though_nothing_won(read):
    tests = [[(500, 10_000), (505, 10_000)]] * 3
    said = read(page_of(*tests, shipped={"t0": "v11", "t22": "v1", "t1": "control"})).text(
        ".impact"
    )
    assert "No test has a winner" in said and "'t1'" not in said
    assert "'v11' is listed as shipped, but 't0' has no such arm. Did you mean 'v1'?" in said
    assert "'t22' is listed as shipped, but no experiment has that name." in said


def test_a_single_test_has_a_single_interval(read):
    reader = read(page_of([(500, 10_000), (600, 10_000)], shipped={"t0": "v1"}))
    assert len(spans_in(reader.text(".current"))) == 1


def test_a_lucky_winner_has_one_corrected_interval_drawn_below_zero(read):
    losers = [[(1000, 20_000), (950 + step, 20_000)] for step in range(25)]
    reader = read(page_of(*losers, [(40, 1000), (62, 1000)], shipped={"t25": "v1"}))
    assert len(spans_in(reader.text(".impact"))) == 1
    corrected, claimed = (
        float(re.search("--m:([\\d.]+)", reader.page.get_attribute(part, "style"))[1])
        for part in (".claims .bar", ".claims .plot i")
    )
    assert corrected < 50 < claimed


def test_a_tiny_test_does_not_stretch_the_forest_and_only_winners_have_ticks(read):
    rivals = [(500, 10_000), (620, 10_000), (390, 10_000)]
    # The second is significant for one look at its variants as one, but neither of them is.
    together = [(500, 10_000), (560, 10_000), (560, 10_000)]
    reader = read(page_of(rivals, together, [(0, 500), (4, 500)]))
    assert int(reader.text(".forest .axis :last-child").strip("+%")) <= 100
    assert reader.texts(".forest .lift.better") == ["v1"]


@pytest.mark.parametrize("width", [1440, 360])
def test_the_review_and_the_relations_show_their_tables(read, tmp_path_factory, width):
    team = team_tables(tmp_path_factory.getbasetemp())
    reader = read(team, width=width)
    reader.go("synthesis", "bought")
    assert not reader.layout_faults()
    proxy = team.row("metric_relations", metric="carts", goal="bought")
    name, *cells = reader.rows(".current .relations tr:has(td)")[0]
    figures = ["k", "observed_correlation", "correlation", "ci_low", "ci_high"]
    assert name == "carts"
    assert_shows(" ".join(cells), proxy[figures])
    assert reader.page.locator(".current .scatter .dots").first.get_attribute("d").count("M") == 12

    reader.follow(reader.page.get_by_role("link", name="Review").click, "Review")
    assert not reader.layout_faults()
    wins = (team.review.verdict == "ship").sum()
    rate, _, against = reader.texts(".review .figure")
    assert rate == f"Win rate {wins / 12:.0%} {wins} of 12 finished tests"
    assert against == "Against the verdict 1 of 3 recorded decisions"
    assert reader.rows(".record tr:has(td)")[0] == [
        "t00 <b>legal</b> · Required",
        "Do not ship new",
        "Shipped new 20 Mar 2026",
        "Against the verdict",
    ]
    assert reader.text(".current .impact .finding") == team.synthesis_impact.reason.item()
    assert reader.text(".current .holdout-check .finding") == team.synthesis_holdouts.reason.item()
