"""Tests that are known only by their totals."""

import numpy as np
import pytest
from scipy import stats

from ab_pipeline.errors import UserError
from tests.experiments.small import check, converting, delta, one_row_per_user
from tests.projects import run_project

HEADER = "experiment,variant,users,conversions\n"


def test_totals_give_the_same_results_as_their_users_and_are_pooled_with_logs(tmp_path):
    tables = run_project(
        tmp_path,
        "metrics: {y: {type: conversion, column: y}}",
        assignments=one_row_per_user({"control": converting(1000, 100), "b": converting(900, 130)}),
        summaries="experiment,variant,users,conversions,metric\nold,control,1000,100,y\nold,b,900,130,y",
    )
    logged, totals = (delta(tables, experiment=name) for name in ("test", "old"))
    assert list(totals["control_users":"p_value"]) == pytest.approx(
        list(logged["control_users":"p_value"])
    )
    assert tables.row("synthesis", model="dersimonian_laird").k == 2


def test_means_and_variances_give_welchs_test(tmp_path):
    totals = "experiment,variant,users,mean,variance\nt,control,40,5,4\nt,b,60,6,9"
    row = delta(run_project(tmp_path, "{}", summaries=totals), "conversion")
    assert row.p_value == pytest.approx(
        stats.ttest_ind_from_stats(5, 2, 40, 6, 3, 60, equal_var=False).pvalue
    )


def test_a_missing_variance_is_a_note(tmp_path):
    totals = "experiment,variant,users,mean,variance\nt,control,40,5,\nt,b,60,6,9"
    row = delta(run_project(tmp_path, "{}", summaries=totals), "conversion")
    assert (row.difference, np.isnan(row.p_value)) == (1, True)
    assert "no variance" in row.note


@pytest.mark.parametrize(
    ("config", "mark", "control"),
    [
        ("defaults: {control: c}", "yes", "c"),
        ("{}", "yes", "b"),
        ("{}", "no", "CONTROL"),
        ("sources: {summaries: {first_row_is_control: true}}", "no", "c"),
    ],
)
def test_the_control_is_the_configured_then_the_marked_then_the_named(
    tmp_path, config, mark, control
):
    totals = f"""experiment,variant,users,conversions,is_control
        t,c,9,1,no
        t,b,9,1,{mark}
        t,CONTROL,9,1,no"""
    assert run_project(tmp_path, config, summaries=totals).experiments.control.item() == control


def test_a_default_control_gives_way_only_where_another_experiment_has_it(tmp_path):
    totals = "experiment,variant,users,conversions\na,control,9,1\na,new,9,1\n"
    config = "defaults: {control: old}"
    with pytest.raises(UserError, match="no variant named 'old'"):
        run_project(tmp_path, config, summaries=totals).make("experiments")
    found = run_project(tmp_path, config, summaries=totals + "b,old,9,1\nb,new,9,1").experiments
    assert list(found.control) == ["control", "old"]


def test_totals_get_a_sample_ratio_check_only_with_a_split(tmp_path):
    totals = HEADER + "t,control,9000,900\nt,b,1000,100"
    assert "sample_ratio" not in set(
        run_project(tmp_path / "a", "{}", summaries=totals).health.check_name
    )
    assert not check(
        run_project(tmp_path / "b", "defaults: {split: equal}", summaries=totals), "sample_ratio"
    ).passed


def test_a_repeated_row_counts_once_and_a_conflicting_one_is_a_message(tmp_path):
    totals = HEADER + "t,control,100,10\nt,b,100,20\n"
    assert (
        delta(
            run_project(tmp_path / "a", "{}", summaries=totals + "t,b,100,20"), "conversion"
        ).variant_users
        == 100
    )
    with pytest.raises(UserError, match=r"summaries\.csv, line 4: 't', 'b' has a second row"):
        delta(run_project(tmp_path / "b", "{}", summaries=totals + "t,b,100,21"))


def test_an_experiment_in_logs_and_in_totals_is_refused(tmp_path):
    tables = run_project(
        tmp_path,
        "metrics: {y: {type: conversion, column: y}}",
        assignments=one_row_per_user({"control": [0], "b": [1]}),
        summaries=HEADER + "test,control,1,0\ntest,b,1,1",
    )
    with pytest.raises(UserError, match="would count twice"):
        delta(tables)


def test_a_misspelt_primary_metric_is_a_message(tmp_path):
    tables = run_project(
        tmp_path, "defaults: {primary: converson}", summaries=HEADER + "t,control,9,1\nt,b,9,1"
    )
    with pytest.raises(UserError, match="Did you mean 'conversion'"):
        delta(tables)


def test_a_planned_arm_that_the_totals_lack_fails_the_sample_ratio(tmp_path):
    totals = "experiment,variant,users,conversions\nt,control,500,50\nt,b,500,60"
    tables = run_project(tmp_path, "defaults: {split: {control: 1, b: 1, c: 1}}", summaries=totals)
    row = tables.row("health", check_name="sample_ratio")
    assert not row.passed
    assert "chi-square 500" in row.detail


def test_another_metric_never_stands_in_for_an_experiments_own_primary(tmp_path):
    totals = """experiment,variant,metric,users,conversions
        t,control,click,500,50
        t,b,click,500,90
        u,control,buy,500,50
        u,b,buy,500,50"""
    tables = run_project(tmp_path, "experiments: {t: {primary: buy}}", summaries=totals)
    with pytest.raises(UserError, match=r"experiments\.t\.primary: it has no data for 'buy'"):
        tables.row("decisions", experiment="t")


@pytest.mark.parametrize(("lacking", "judged"), [("c", ["b"]), ("control", [])])
def test_an_arm_with_no_totals_for_the_primary_metric_is_named(tmp_path, lacking, judged):
    rows = [
        f"t,{arm},{'buy' if arm == lacking else 'click'},500,50" for arm in ("b", "c", "control")
    ]
    totals = "\n".join(["experiment,variant,metric,users,conversions", *rows])
    tables = run_project(tmp_path, "{}", summaries=totals)
    assert list(tables.decisions.variant) == judged
    assert f"click, has no totals for '{lacking}'" in check(tables, "variants_compared").detail


def test_an_experiments_own_tag_wins_over_the_files_even_where_it_equals_the_default(tmp_path):
    config = """
    sources: {summaries: {tags: [area]}}
    defaults: {tags: {area: web}}
    experiments: {t: {tags: {area: web}}, absent: {tags: {area: tv}}}
    """
    totals = "experiment,variant,users,conversions,area\nT,control,9,1,app\nu,control,9,1,app"
    tags = run_project(tmp_path, config, summaries=totals).experiment_tags
    assert dict(zip(tags.experiment, tags.value, strict=True)) == {"t": "web", "u": "app"}
