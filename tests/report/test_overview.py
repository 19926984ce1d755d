import re

import pandas as pd
import pytest
import yaml

from ab_pipeline.report import render_report
from ab_pipeline.tables.results import DECISIONS
from tests.conftest import CHECKOUT
from tests.report import samples


def test_each_experiment_has_its_verdict_and_health(read, shop):
    rows = {row[0].split()[0]: row for row in read(shop).rows("#experiments tbody tr")}
    verdicts = {
        name: re.sub(r",? decided on \d+ Mar(, latest lift \S+)?| \(.*\)", "", row[1])
        for name, row in rows.items()
    }
    assert {name: (verdicts[name], row[4], row[5]) for name, row in rows.items()} == {
        "winner": ("Ship", "3,000", "Passed"),
        "faster": ("Ship", "1,800", "Passed"),
        "slower": ("Do not ship guardrail wait broken", "2,000", "Passed"),
        "three_arms": ("Inconclusive 1 other variant did harm", "2,400", "Passed"),
        "broken": ("Invalid", "1,500", "Sample ratio mismatch"),
    }
    assert rows["three_arms"][0].endswith("best of 2: same")


def test_the_overview_begins_with_what_was_learnt_and_what_failed(read, shop):
    reader = read(shop)
    tally, harm, pooled, impact = reader.texts(".learnt li")
    assert tally == (
        "Of 5 experiments, each judged by its best variant, 2 found a variant to ship, 1 did only"
        " harm, 1 ended without a clear answer and 1 cannot be trusted."
    )
    assert harm == "Counting every variant, 2 experiments had one that did harm."
    assert pooled.startswith(shop.frames["synthesis"]["reason"].dropna().item())
    assert impact == shop.frames["synthesis_impact"]["reason"].item()
    assert reader.text("#overview .alert.failed").endswith("the numbers of broken.")


def test_every_heading_sorts_both_ways(read, shop):
    reader = read(shop)

    def sorted_by(key):
        reader.page.click(f"[data-sort={key}]")
        return reader.listed()

    by_users = ["winner", "three_arms", "slower", "faster", "broken"]
    assert (sorted_by("users"), sorted_by("users")) == (by_users, by_users[::-1])
    assert (sorted_by("name"), sorted_by("name")) == (sorted(by_users), sorted(by_users)[::-1])
    by_lift = shop.frames["decisions"].groupby("experiment")["lift"].max().sort_values()
    assert (sorted_by("lift")[::-1], sorted_by("lift")) == (list(by_lift.index),) * 2
    assert (sorted_by("health")[0], sorted_by("health")[-1]) == ("broken", "broken")
    assert sorted_by("verdict")[2:] == ["slower", "broken", "three_arms"]
    assert sorted_by("verdict")[:3] == ["three_arms", "broken", "slower"]


def test_experiments_with_no_lift_sort_last_either_way(read, awkward):
    reader = read(awkward)
    for _ in range(2):
        reader.page.click("[data-sort=lift]")
        blanks = [text == "" for text in reader.texts("#experiments .lift")]
        assert blanks == sorted(blanks) and len(set(blanks)) == 2


def test_an_experiment_with_no_comparison_has_no_verdict_and_says_why(read, awkward):
    rows = {row[0]: row[1:] for row in read(awkward).rows("#experiments tbody tr")}
    assert rows["no_control"] == ["No verdict", "", "", "200", "No control"]
    assert rows["alone"] == ["No verdict", "", "", "100", "Nothing to compare"]


def test_settings_for_an_experiment_that_is_in_no_file_get_a_warning(read, tmp_path):
    config = {"experiments": {"tset 0": {"alpha": 0.01}}}
    reader = read(samples.built(tmp_path, config, summaries=samples.totals(1)))
    assert "No file has an experiment 'tset 0'" in reader.text("#overview .alert")


def test_search_finds_names_tags_verdicts_checks_and_the_record(read, shop):
    reader = read(shop)
    for words, found in {
        "WINN": {"winner"},
        "search": {"faster", "slower"},
        "search slow": {"slower"},
        "bad": {"three_arms"},
        "one click": {"winner"},
        "do_not_ship": {"slower", "three_arms"},
        "do not ship": {"slower", "three_arms"},
        "guardrail": {"slower"},
        "sample_ratio": {"broken"},
        "payments": {"winner"},
        "fewer steps": {"winner"},
        "rolled out": {"winner"},
        "kept control": {"slower"},
        ".*": set(),
    }.items():
        reader.page.fill("#search", words)
        assert set(reader.listed()) == found
    assert reader.text("#shown") == "No experiment matches."


def test_a_harmful_variant_is_found_beside_a_harmless_one(read, shop):
    reader = read(shop)
    reader.page.click(".learnt a:has-text('had one that did harm')")
    assert reader.text("#filters [aria-pressed=true]:has-text('Do not')") == "Do not ship 2"
    assert reader.listed() == ["slower", "three_arms"]


def test_the_search_filter_and_sort_are_in_the_address(read, shop):
    reader = read(shop)
    page = reader.page
    page.click("#filters [value=ship]")
    page.fill("#search", "er")
    page.click("[data-sort=name]")
    page.click("[data-sort=name]")
    assert page.url.endswith("#overview?verdict=ship&search=er&sort=-name")

    def state():
        chosen = reader.texts("[aria-pressed=true], [aria-sort=descending]")
        return page.input_value("#search"), chosen, reader.listed()

    expected = ("er", ["Ship 2", "Experiment"], ["winner", "faster"])
    for leave, heading, come_back in (
        ("#experiments tbody .verdict", "winner", page.go_back),
        ("#experiments tbody a", "winner", lambda: page.click(".back")),
        ("nav >> text=Terms", "Terms", lambda: page.click("nav >> text=Experiments")),
    ):
        reader.follow(page.locator(leave).first.click, heading)
        reader.follow(come_back, "Shop")
        assert state() == expected
    page.goto("about:blank")
    page.go_back()
    page.wait_for_selector("#overview.current")
    assert state() == expected


def test_choices_that_the_report_does_not_offer_are_ignored(read, shop):
    reader = read(shop, at="#overview?verdict=maybe&sort=constructor&rows=-1&search=%")
    assert reader.page.input_value("#search") == "%"
    reader.page.fill("#search", "")
    assert len(reader.listed()) == 5


@pytest.mark.parametrize(
    ("address", "named"),
    [
        ("experiment/%3Cb%3Egone", "experiment named “<b>gone”"),
        ("synthesis/%", "synthesis named “%”"),
    ],
)
def test_an_address_that_names_nothing_says_so_over_the_overview(read, shop, address, named):
    reader = read(shop, at=f"#{address}")
    assert reader.text("#missing").startswith(f"This report has no {named}.")
    assert len(reader.listed()) == 5
    reader.go("experiment", "winner")
    assert not reader.page.is_visible("#missing")


def test_the_keyboards_focus_follows_the_reader_there_and_back(read, shop):
    reader = read(shop)
    reader.page.focus("#experiments a:text-is('slower')")
    reader.follow(lambda: reader.page.keyboard.press("Enter"), "slower")
    assert reader.text("h1:focus") == "slower"
    reader.follow(reader.page.go_back, "Shop")
    assert reader.text("#experiments a:focus") == "slower"


def test_a_verdict_from_the_first_releases_archive_keeps_its_figures(read, shop):
    old = ["experiment", "variant", "verdict", "reason", "metric", "test"]
    decisions = shop.frames["decisions"][[*old, "lift", "lift_ci_low", "lift_ci_high"]]
    tables = shop.frames | {
        "decisions": DECISIONS.conform(decisions.reindex(columns=DECISIONS.column_names)),
        "guardrail_results": shop.frames["guardrail_results"][:0],
    }
    before, reader = read(shop), read(render_report(tables, "Shop"))
    assert reader.texts("#experiments b.lift") == before.texts("#experiments b.lift")
    reader.page.fill("#search", "guardrail")
    assert reader.listed() == ["slower"]
    reader.go("experiment", "winner")
    assert reader.texts(".decision .figure b")[1].endswith("%")
    assert len(reader.texts(".decision .lift.better")) == 1


def test_a_holdout_is_marked_and_is_no_winner(read, shop):
    experiments = shop.frames["experiments"].eval("is_holdout = experiment == 'faster'")
    reader = read(render_report(shop.frames | {"experiments": experiments}, "Shop"))
    tally = reader.texts(".learnt li")[0]
    assert tally.startswith("Of 4 experiments besides 1 holdout") and " 1 found a" in tally
    reader.page.fill("#search", "holdout")
    assert reader.listed() == ["faster"]
    reader.go("experiment", "faster")
    assert reader.text("#holdout").startswith("This is a holdout.")


def test_a_single_experiment_is_shown_in_full_at_once(read, tmp_path):
    reader = read(samples.built(tmp_path, {}, summaries=samples.totals(1)))
    assert reader.listed() == ["test 0"]
    assert reader.page.is_visible("#metrics")


def test_a_long_list_comes_in_pages_and_is_searched_whole(read, tmp_path):
    reader = read(samples.built(tmp_path, {}, summaries=samples.totals(130)))
    assert reader.text("#shown") == "Showing 100 of 130."
    reader.page.fill("#search", "129")
    assert reader.listed() == ["test 129"]
    reader.page.fill("#search", "")
    reader.page.click("#more")
    assert reader.text("a:focus") == reader.listed()[100]
    reader.follow(lambda: reader.page.keyboard.press("Enter"), reader.listed()[100])
    reader.follow(reader.page.go_back, "Shop")
    assert reader.text("a:focus") == reader.listed()[100]
    reader.page.click("[data-sort=name]")
    assert reader.listed()[:11] == [f"test {at}" for at in range(11)]


def test_rejected_rows_are_counted_on_the_first_page_but_never_quoted(read, tmp_path):
    config = {"metrics": {"bought": {"type": "conversion", "column": "bought"}}}
    rows = (
        "experiment,variant,bought,timestamp\n" + "e,control,1,2026-03-01\ne,b,0,2026-03-01\n" * 100
    )
    built = samples.built(tmp_path, config, assignments=rows + "e,b,0,ann@example.com")
    assert "ann@" in built.rejected_rows["reason"].item()
    reader = read(built)
    assert reader.text("#overview .alert").startswith("1 row of the files could not be used.")
    assert "ann@" not in reader.page.content()


def test_upworthy_stays_under_10_mb_and_any_of_its_tests_opens(read, shared_data, tmp_path):
    config = yaml.safe_load((CHECKOUT / "examples" / "upworthy" / "ab.yaml").read_text())
    path = shared_data / "upworthy" / "packages.parquet"
    config["sources"]["summaries"]["path"] = str(path)
    tables = samples.built(tmp_path, config).frames
    html = render_report(tables, "Upworthy")
    assert len(html.encode()) < 10_000_000
    arms = pd.read_parquet(path)["clickability_test_id"].value_counts()
    reader = read(html)
    assert reader.text("#shown") == "Showing 100 of 4,873."
    harmed = tables["decisions"].query("verdict == 'do_not_ship'")["experiment"].nunique()
    assert harmed > 900 and reader.text("#filters [value=do_not_ship] b") == f"{harmed:,}"
    reader.page.fill("#search", arms.index[0])
    reader.follow(lambda: reader.page.click("#experiments tbody a"), arms.index[0])
    assert len(reader.texts("#experiment .decision")) == arms.iloc[0] - 1
    assert reader.layout_faults() == []
