"""`synthesize` and `plan` as they are typed, and the API behind them."""

import doctest
import json
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

from ab_pipeline import api
from ab_pipeline.cli import app
from ab_pipeline.errors import UserError
from tests.manual import PAGES
from tests.synthesis.helpers import METAFOR, conversion_arms, mean_arms, metafor_arms


def command(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


@pytest.fixture
def sheet(tmp_path):
    """The BCG trials, with their latitude and their kind of allocation."""
    arms = metafor_arms("bcg")[["experiment", "variant", "users", "conversions"]]
    tags = {tag: np.repeat(METAFOR["bcg"]["tests"][tag], 2) for tag in ("ablat", "alloc")}
    arms.assign(**tags).to_csv(tmp_path / "past.csv", index=False)
    return tmp_path / "past.csv"


def test_json_is_the_synthesis_rows(sheet):
    rows = {row["model"]: row for row in json.loads(command("synthesize", sheet, "--json").stdout)}
    assert list(rows) == ["dersimonian_laird", "fixed", "reml_knapp_hartung", "calibrated"]
    assert rows["dersimonian_laird"]["ssmu"] == pytest.approx(METAFOR["bcg"]["DL"]["estimate"])
    assert rows["fixed"]["p_value"] == pytest.approx(METAFOR["bcg"]["EE"]["p"], rel=1e-8, abs=0)
    assert rows["fixed"]["prediction_low"] is None


def test_the_printout_has_the_verdict_the_subgroups_and_the_winners(sheet):
    options = ["--tag", "alloc", "--tag", "ablat", "--lower-is-better", "conversion"]
    printed = command("synthesize", sheet, *options).stdout
    for words in (
        "conversion: better",
        "differ by alloc",
        "on alloc + ablat",
        "Corrected for luck",
    ):
        assert words in printed
    assert printed.index("Over 13 tests") < printed.index("typical one") < printed.index("SSMU")


def test_where_and_order_by_choose_and_sort_the_tests(sheet):
    options = ["--where", "alloc=random", "--order-by", "ablat", "--table", "synthesis_cumulative"]
    rows = pd.DataFrame(json.loads(command("synthesize", sheet, *options).stdout))
    trials = pd.read_csv(sheet).query("alloc == 'random'").sort_values("ablat", kind="stable")
    assert list(rows.experiment.unique()) == list(trials.experiment.unique())


def test_a_sheet_with_its_own_names_gives_the_same_rows(sheet):
    theirs = pd.read_csv(sheet).rename(columns={"users": "Visitors"}).replace("control", "[old]")
    theirs.to_csv(sheet.with_name("theirs.csv"), index=False)
    for control in (["--control", "[old]"], ["--first-row-is-control"]):
        options = ["--column", "users=Visitors", *control, "--json"]
        found = command("synthesize", sheet.with_name("theirs.csv"), *options).stdout
        assert found == command("synthesize", sheet, "--json").stdout


def test_rejected_rows_are_reported_beside_the_json(sheet):
    sheet.write_text(sheet.read_text() + "t99,,100,10,1,random\n")
    result = command("synthesize", sheet, "--json")
    assert json.loads(result.stdout)[0]["k"] == 13
    assert "Rejected 1 row" in result.stderr


def test_one_test_and_no_usable_test_are_printed(sheet):
    assert "One test cannot" in command("synthesize", sheet, "--where", "ablat=55").stdout
    assert "no usable test" in command("synthesize", sheet, "--where", "ablat=0").stdout


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--column", "users"], "with = between"),
        (["--metric", "converson"], "Did you mean 'conversion'"),
        (["--lower-is-better", "errors"], "no metric named 'errors'"),
        (["--table", "synthesis_test"], "Did you mean 'synthesis_tests'"),
        (["--alpha", "5"], "less than 0.5"),
        (["--tag", "aloc"], "alloc"),
    ],
)
def test_a_mistaken_option_gets_a_message(sheet, options, words):
    with pytest.raises(UserError, match=words):
        command("synthesize", sheet, *options)


@pytest.mark.parametrize(
    ("content", "cause", "fix"),
    [
        ("experiment,variant,visitors,conversions\na,old,10,1", "no column 'users'", "--column"),
        ("variant,users,conversions\nold,10,1", "no column 'experiment'", "--column"),
        ("experiment,variant,users,orders\na,old,10,1", "line 2", "--column"),
        ("experiment,variant,users,conversions\na,old,10,1\na,new,10,2", "'old'", "--control"),
        ("experiment,variant,users,conversions", "no experiment", "--query"),
    ],
)
def test_messages_name_options_since_there_is_no_project(sheet, content, cause, fix):
    sheet.write_text(f"{content}\n")
    with pytest.raises(UserError, match=f"{cause}.*{fix}") as refusal:
        command("synthesize", sheet)
    assert not re.search(r"ab\.yaml|sources[.:]|`", str(refusal.value))


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"control": "old"}, "no variant named 'old'"),
        ({"columns": {"users": "n"}}, "no column 'n'.* `columns`"),
        ({"query": "select * from source where nope"}, "^query.* column 'nope'"),
        ({"query": "selec"}, "^query: write one select"),
        ({"query": "select * from source where false"}, "no experiment.* `query`"),
        ({"tags": "aloc"}, "Did you mean 'alloc'"),
        ({"metric": "converson"}, "Did you mean 'conversion'"),
    ],
)
def test_messages_in_python_name_keywords_since_there_is_no_project(sheet, keywords, words):
    with pytest.raises(UserError, match=words) as refusal:
        api.synthesize(pd.read_csv(sheet), **keywords)
    assert not re.search(r"ab\.yaml|sources[.:]", str(refusal.value))


def test_winners_are_picked_on_the_metric_that_was_asked_for():
    errors = conversion_arms(*[[(500, 20_000), (500, 20_000)]] * 3).assign(metric="errors")
    bought = conversion_arms(*[[(1000, 20_000), (1300, 20_000)]] * 3).assign(metric="bought")
    totals = pd.concat([errors, bought]).drop(columns="variance")
    impact = api.synthesize(totals, metric="bought")["synthesis_impact"].iloc[0]
    assert (impact.ship_verdicts, impact.typical_claimed_lift) == pytest.approx((3, 0.3))


def test_a_lift_with_no_useful_bound_is_printed_in_words(sheet):
    arms = mean_arms([(1, 9, 50), (9, 90, 50)], [(9, 90, 50), (1, 9, 50)])
    arms.rename(columns={"value": "mean"}).to_csv(sheet, index=False)
    assert re.search(r"Calibrated .* to any size", command("synthesize", sheet).stdout)


def test_a_frame_of_means_and_variances_is_pooled_as_log_ratios():
    arms = mean_arms([(10, 100, 400), (11, 121, 400)], [(2, 4, 100), (2.4, 5.76, 100)])
    found = api.synthesize(arms.rename(columns={"value": "mean"}).set_index("experiment"))
    fixed = found["synthesis"].set_index("model").loc["fixed"]
    assert_allclose([fixed.ssmu, fixed.std_error], [np.log(1.1**0.8 * 1.2**0.2), 250**-0.5])


@pytest.mark.parametrize(
    "given", [([], []), ([1, 2], [1]), ([1, np.nan], [1, 1]), ([1], [0]), (["n/a"], [1])]
)
def test_pool_refuses_what_is_not_an_effect_with_a_variance(given):
    with pytest.raises(UserError, match="variance"):
        api.pool(*given)


def test_pool_takes_alpha_as_a_percentage():
    assert api.pool([1], [4], alpha="10%").ci_high["fixed"] == pytest.approx(1 + 2 * 1.644854)


def test_plan_reads_a_published_project(tmp_path):
    rng = np.random.default_rng(0)
    users = pd.DataFrame(
        {"user_id": range(2000), "experiment": "e", "bought": rng.random(2000) < 0.2}
    )
    users["variant"] = np.where(users.user_id % 2, "control", "new")
    users["timestamp"] = pd.Timestamp("2026-03-01") + pd.to_timedelta(users.user_id // 200, "D")
    users.to_csv(tmp_path / "users.csv", index=False)
    (tmp_path / "ab.yaml").write_text(
        "sources: {assignments: {path: users.csv}}\n"
        "metrics: {bought: {type: conversion, column: bought}}\n"
    )
    with pytest.raises(UserError, match="no results yet"):
        command("plan", tmp_path)
    command("run", tmp_path)
    row = json.loads(command("plan", tmp_path, "--lift", "20%", "--json").stdout)[0]
    assert row["baseline"] == pytest.approx(users.bought[users.variant == "control"].mean())
    assert row["days"] == np.ceil(row["users"] / 200)
    assert f"{row['users']:,}" in command("plan", tmp_path, "--lift", "20%").stdout


def test_the_examples_of_the_api_page_hold():
    result = doctest.testfile(
        str(PAGES["python-api"]), False, optionflags=doctest.NORMALIZE_WHITESPACE
    )
    assert result.attempted and not result.failed
