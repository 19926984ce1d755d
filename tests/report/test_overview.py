import pandas as pd
import yaml

from ab_pipeline.report import render_report
from tests.conftest import CHECKOUT
from tests.report import samples


def test_each_experiment_has_its_verdict_and_health(read, shop):
    rows = {row[0].split()[0]: row for row in read(shop).rows("#experiments tbody tr")}
    assert {name: (row[1], row[4], row[5]) for name, row in rows.items()} == {
        "winner": ("Ship", "3,000", "Passed"),
        "faster": ("Ship", "1,800", "Passed"),
        "slower": ("Do not ship harms a guardrail", "2,000", "Passed"),
        "three_arms": ("Inconclusive another does harm", "2,400", "Passed"),
        "broken": ("Invalid", "1,500", "Sample ratio mismatch"),
    }
    assert rows["three_arms"][0].endswith("best of 2: same")


def test_the_overview_begins_with_what_was_learnt_and_what_failed(read, shop):
    reader = read(shop)
    tally, pooled, impact = reader.texts(".learnt li")
    assert tally == (
        "Of 5 experiments, each judged by its best variant, 2 found a variant to ship, 1 did harm,"
        " 1 ended without a clear answer and 1 cannot be trusted."
    )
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


def test_search_finds_names_tags_variants_and_descriptions(read, shop):
    reader = read(shop)
    for words, found in {
        "WINN": {"winner"},
        "search": {"faster", "slower"},
        "search slow": {"slower"},
        "bad": {"three_arms"},
        "one click": {"winner"},
        ".*": set(),
    }.items():
        reader.page.fill("#search", words)
        assert set(reader.listed()) == found
    assert reader.text("#shown") == "No experiment matches."


def test_a_filter_and_a_search_survive_a_visit_to_an_experiment(read, shop):
    reader = read(shop)
    reader.page.click("#filters [value=ship]")
    reader.page.fill("#search", "search")
    reader.follow(lambda: reader.page.click("#experiments tbody .verdict"), "faster")
    reader.follow(reader.page.go_back, "Shop")
    assert reader.listed() == ["faster"]


def test_an_address_that_names_nothing_shows_the_overview(read, shop):
    reader = read(shop)
    reader.go("experiment", "winner")
    reader.follow(lambda: reader.page.evaluate("location.hash = 'experiment/%'"), "Shop")
    assert len(reader.listed()) == 5


def test_with_scripts_off_every_verdict_and_reason_can_be_read(read, shop):
    text = read(shop, scripts=False).text("main")
    for decision in shop.frames["decisions"].itertuples():
        verdict = decision.verdict.replace("_", " ").capitalize()
        assert f"{decision.variant}: {verdict}. {decision.reason}" in text
    assert "Forest plot" in text


def test_a_term_explains_itself_where_it_stands(read, shop):
    reader = read(shop)
    reader.page.click("#overview .term:text-is('lift')")
    assert "share of the control's value" in reader.text(":popover-open")


def test_print_all_lays_out_every_page(read, shop):
    reader = read(shop)
    reader.page.evaluate("() => { window.print = () => document.body.id = 'printed' }")
    reader.page.click("#print-all")
    reader.page.wait_for_selector("#printed")
    reader.page.emulate_media(media="print")
    reader.page.set_viewport_size({"width": 718, "height": 1000})
    assert set(reader.texts("h1")) == {
        "Shop",
        *shop.frames["experiments"].experiment,
        "bought",
        "Terms",
    }
    assert reader.layout_faults() == []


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
    html = render_report(samples.built(tmp_path, config).frames, "Upworthy")
    assert len(html.encode()) < 10_000_000
    arms = pd.read_parquet(path)["clickability_test_id"].value_counts()
    reader = read(html)
    assert reader.text("#shown") == "Showing 100 of 4,873."
    reader.page.fill("#search", arms.index[0])
    reader.follow(lambda: reader.page.click("#experiments tbody a"), arms.index[0])
    assert len(reader.texts("#experiment .decision")) == arms.iloc[0] - 1
    assert reader.layout_faults() == []
