"""The cards, metrics, daily bands, overview and terminal of a real run agree with `decisions`."""

import re
from pathlib import Path
from types import SimpleNamespace

import duckdb
import pandas as pd
import pytest
from typer.testing import CliRunner

from ab_pipeline.cli import app
from tests.report.reader import assert_shows
from tests.report.simulated import write_team

LIFT = ["lift", "lift_ci_low", "lift_ci_high"]
OPEN = ("keep_running", "inconclusive")
_READ_PAGE = Path(__file__).with_name("experiment.js").read_text(encoding="utf-8")


@pytest.fixture(scope="module", params=[20])
def team(request, tmp_path_factory):
    folder = write_team(tmp_path_factory.mktemp("team"), request.param)
    printed = CliRunner().invoke(app, ["run", str(folder)], catch_exceptions=False).stdout
    with duckdb.connect(folder / "output" / "ab.duckdb", read_only=True) as database:
        names = ("decisions", "guardrail_results", "results")
        tables = {name: database.table(name).df() for name in names}
    html = (folder / "output" / "report.html").read_text(encoding="utf-8")
    return SimpleNamespace(printed=printed, html=html, **tables)


@pytest.fixture(scope="module")
def pages(team, read_for_module):
    reader, found = read_for_module(team.html), {}
    for name in team.decisions["experiment"].unique():
        reader.go("experiment", name)
        found[name] = reader.page.evaluate(_READ_PAGE)
    return found


def each(table):
    return (row for _, row in table.iterrows())


def label(decision):
    return decision.verdict.replace("_", " ").capitalize()


def of(parts, row):
    """The part of a page that is of this metric and variant. A lone variant is not named."""
    pattern = rf"{row.metric}\b(?! · (?!{row.variant}\b))"
    (part,) = (part for part in parts if re.match(pattern, part["name"]))
    return part


def card_of(pages, row):
    cards = pages[row.experiment]["cards"]
    (card,) = (card for card in cards if card["title"].endswith(f" {row.variant} against control"))
    return card


def side(decision):
    """1 if its interval shows a gain, and -1 if it shows harm."""
    sign = int(decision.lift_ci_low > 0) - int(decision.lift_ci_high < 0)
    return -sign if decision.metric == "wait" else sign


def tone(decision):
    if decision.verdict == "do_not_ship" and side(decision) < 0:
        return "worse"
    return {"ship": "better", "invalid": "void"}.get(decision.verdict, "unclear")


def valid_guardrails(team):
    valid = team.decisions.query("verdict != 'invalid'")[["experiment", "variant"]]
    return team.guardrail_results.merge(valid)


def test_the_simulated_team_has_every_kind_of_case(team):
    verdicts = set(team.decisions["verdict"])
    assert verdicts == {"ship", "do_not_ship", "no_difference", "invalid", *OPEN}
    assert set(valid_guardrails(team)["status"]) == {"held", "broken", "open"}
    overruled = {row.verdict for row in each(team.decisions) if side(row) > 0}
    assert team.decisions["decided_on"].min().day < 8 and team.decisions["days_left"].max() > 0
    assert "do_not_ship" in overruled and overruled & set(OPEN)


def test_each_card_has_its_verdicts_estimate_and_no_figure_that_argues_with_it(team, pages):
    for row in each(team.decisions):
        card = card_of(pages, row)
        assert card["title"].startswith(label(row)) and card["reason"] == row.reason.replace(
            "`", '"'
        )
        assert_shows(card["lift"], row[LIFT])
        assert_shows(card["values"], row[["variant_value", "control_value"]])
        assert card["tone"] == tone(row)
        assert_shows(card["days_left"], row[["days_left"]].dropna())
        assert card["chance"] or row.verdict != "ship"
        if card["chance"]:
            assert_shows(card["chance"], [row.prob_better])
            is_sure = abs(row.prob_better - 0.5) > row.level / 2
            assert is_sure == (row.verdict in ("ship", "do_not_ship"))
            assert row.verdict != "do_not_ship" or row.prob_better < 0.5


def test_a_verdict_that_stays_has_its_day_and_the_latest_estimate_beside_it(team, pages):
    latest = team.results.query("method == 'sequential'")
    latest = latest.set_index(["experiment", "metric", "variant"])
    for row in each(team.decisions.query("test == 'sequential'")):
        card, now = card_of(pages, row), latest.loc[row.experiment, row.metric, row.variant]
        day = "" if pd.isna(row.decided_on) else f"Decided on {row.decided_on.day} Mar 2026"
        assert re.split("[,.]", card["decided"])[0] == day
        assert_shows(card["latest"] or card["lift"], now[LIFT])
        (line,) = re.findall(f" {row.experiment} / {row.variant} .*", team.printed)
        assert_shows(line.partition("latest lift")[2], [now.lift] if card["latest"] else [])


def test_the_primary_metrics_row_repeats_the_card_and_states_the_level(team, pages):
    for row in each(team.decisions):
        shown = of(pages[row.experiment]["metrics"], row)
        assert_shows(shown["lift"], row[LIFT])
        assert shown["tone"] == tone(row)
        looks = "daily looks and " * (row.test == "sequential")
        assert f"{row.level:.0%} confidence for all {looks}comparisons" in shown["name"]


def test_a_guardrail_says_whether_it_held_and_a_broken_one_is_on_the_card(team, pages):
    for row in each(valid_guardrails(team)):
        shown, is_broken = of(pages[row.experiment]["metrics"], row), row.status == "broken"
        assert_shows(shown["lift"], row[LIFT])
        assert (shown["status"], shown["tone"] == "worse") == (row.status, is_broken)
        on_card = card_of(pages, row)["guardrails"]
        assert ("broken" in on_card) == is_broken
        if on_card:
            assert_shows(on_card, row[[*LIFT, "tolerance"]])


def test_the_daily_band_has_the_verdicts_interval_on_the_verdicts_day(team, pages):
    for row in each(team.decisions.query("test == 'sequential'")):
        band = of(pages[row.experiment]["bands"], row)
        across, down = band["area"][::2], band["area"][1::2]
        place = band["mark"][0] if pd.notna(row.decided_on) else max(across)
        ends = [y for x, y in zip(across, down, strict=True) if x == place]
        (top, first), *_, (bottom, last) = band["ticks"]
        per_point = (last - first) / (bottom - top) / 1000
        drawn = [first / 100 + (y - 10 * top) * per_point for y in ends]
        expected = [row.lift_ci_high, row.lift_ci_low]
        assert drawn == pytest.approx(expected, abs=abs(3 * per_point))
        assert (band["zero"] - ends[0]) * row.lift_ci_high >= 0
        assert (band["zero"] - ends[1]) * row.lift_ci_low >= 0


def test_other_methods_mark_nothing_and_an_invalid_test_has_no_chances(team, pages):
    for row in each(team.decisions):
        page = pages[row.experiment]
        assert page["marked_below"] == 0 and "`" not in page["text"]
        assert ("Chance to be better" in page["text"]) == (row.verdict != "invalid")
        assert "Had everyone got it" not in page["text"] or row.verdict != "invalid"
        assert ("The verdict's test" in page["text"]) == (row.test == "sequential")


def test_the_overview_has_a_verdicts_estimate_and_filters_by_every_variant(team, read):
    reader = read(team.html)
    tones = reader.page.locator("#experiments b.lift").evaluate_all(
        "b => b.map(b => b.classList[1])"
    )
    for (name, verdict, lift, *_), shown in zip(
        reader.rows("#experiments tbody tr"), tones, strict=True
    ):
        own = team.decisions[team.decisions["experiment"] == name.split()[0]].set_index("variant")
        row = own.loc[name.split()[-1] if len(own) > 1 else "b"]
        assert verdict.startswith(label(row)) and shown == tone(row)
        assert (row.verdict == "ship") == ("ship" in set(own["verdict"]))
        assert_shows(lift, row[LIFT])
        rivals = own[own["verdict"] == row.verdict].reset_index()[
            ["experiment", "metric", "variant"]
        ]
        latest = team.results.query("method == 'sequential'").merge(rivals).set_index("variant")
        assert row.name == (latest["difference"] * (-1 if row.metric == "wait" else 1)).idxmax()
    for verdict, names in team.decisions.groupby("verdict")["experiment"]:
        reader.page.click(f"#filters [value={verdict}]")
        assert sorted(reader.listed()) == sorted(set(names))
        assert reader.text("#filters [aria-pressed=true] b") == str(names.nunique())


def test_the_terminal_has_one_line_and_one_interval_for_each_verdict(team):
    lines = team.printed.split("\n\n")[0].splitlines()[1:]
    assert len(lines) == len(team.decisions) and "`" not in team.printed
    broken = valid_guardrails(team).query("status == 'broken'").set_index(["experiment", "variant"])
    for row in each(team.decisions):
        (line,) = (line for line in lines if f" {row.experiment} / {row.variant} " in line)
        finding, _, remark = line.split(f" / {row.variant} ")[1].partition(";")
        assert line.split()[0] == row.verdict
        assert_shows(finding, [] if row.verdict == "invalid" else row[LIFT])
        assert ("broken" in remark) == ((row.experiment, row.variant) in broken.index)
        assert ("decided on" in remark) == pd.notna(row.decided_on)
        assert (f"about {row.days_left} more day" in remark) == pd.notna(row.days_left)
