"""From files to results."""

import re

import pandas as pd
import pytest

from ab_pipeline.errors import UserError
from tests.manual import page
from tests.projects import Tables, run_project
from tests.reading import forms
from tests.reading.forms import FORMS, SHOP
from tests.reading.helpers import write

CONFIG = """
sources:
  assignments: {path: assignments}
  events: {path: events}
  users: {path: users}
  summaries: {path: summaries}
metrics:
  bought: {type: conversion, column: bought}
  revenue: {type: mean, event: purchase, value: amount}
  views: {type: mean, event: vue détaillée}
  spend: {type: mean, column: spend}
"""


def results(folder, save):
    write(folder, {"ab.yaml": CONFIG} | {source: save(table) for source, table in SHOP.items()})
    rows = Tables(folder).results
    return rows.sort_values(["experiment", "metric", "variant", "method"], ignore_index=True)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return results(tmp_path_factory.mktemp("clean"), forms.text)


def test_the_clean_files_give_the_revenue_after_entry(clean):
    row = clean.query("metric == 'revenue' and method == 'delta'").iloc[0]
    assert row.control_value == sum(1234.5 + 250.25 * i for i in range(0, 40, 2) if i % 3) / 20


@pytest.mark.parametrize(
    "form",
    [
        "semicolons and decimal commas",
        "month first with AM and PM",
        "JSON Lines with nested properties",
        "Parquet with structs",
        "xlsx with notes, title and totals",
    ],
)
def test_another_form_gives_the_clean_files_results(tmp_path, clean, form):
    pd.testing.assert_frame_equal(results(tmp_path, FORMS[form]), clean)


BUY = "metrics: {bought: {type: conversion, event: purchase}}"
ARMS = "user_id,experiment,variant\n1,Test,control\n2,test,Control\n3,TEST,new\n4,test,NEW"
EVENTS = (
    "user_id,event,timestamp\n1,Purchase,2026-03-01\n3,purchase,2026-03-01\n4,PURCHASE,2026-03-01"
)


def test_names_that_differ_only_in_letter_case_are_one(tmp_path):
    row = run_project(tmp_path, BUY, assignments=ARMS, events=EVENTS).row("results", method="delta")
    assert (row.control_users, row.control_value, row.variant_users, row.variant_value) == (
        2,
        0.5,
        2,
        1,
    )


def test_events_that_share_no_id_with_the_assignments_stop_the_run(tmp_path):
    events = "user_id,event,timestamp\n001,purchase,2026-03-01"
    with pytest.raises(UserError, match="001"):
        run_project(tmp_path, BUY, assignments=ARMS, events=events).make()


def test_a_metric_on_a_column_that_does_not_exist_stops_the_run(tmp_path):
    config = "metrics: {m: {type: mean, event: purchase, value: amount}}"
    with pytest.raises(UserError, match=r"metrics\.m: .*'amount'"):
        run_project(tmp_path, config, assignments=ARMS, events=EVENTS).make()


def test_an_event_that_never_occurs_is_reported_with_the_nearest(tmp_path):
    health = run_project(
        tmp_path, BUY.replace("purchase", "purchse"), assignments=ARMS, events=EVENTS
    ).health
    assert health[~health["passed"]]["detail"].str.contains("(?i)'purchse'.*'purchase'").any()


def recipe(number):
    return re.findall(r"```yaml\n(.*?)```", page("recipes"), re.DOTALL)[number] + BUY


RECIPE_FILES = {
    "data/staff.csv": "user_id\n3\n",
    "data/assignments.csv": "user_id,experiment,variant,timestamp,email,is_bot\n"
    "1,e,control,2026-03-01,a@example.com,\n2,e,new,2026-03-01,,yes\n3,e,new,2026-03-01,,no\n"
    "4,e,new,2026-03-01,,no\n5,e,control,2026-03-01,b@shop.test,\n",
    "data/events/1.csv": "user_id,event,timestamp,experiment,variant\n"
    "4,purchase,2026-03-02,,\n4,view_checkout,2026-03-03,e,new\n"
    "5,view_checkout,2026-03-01,e,control\n5,purchase,2026-03-02,,\n",
}


@pytest.mark.parametrize(
    ("number", "users"), [(0, ["3", "4", "5"]), (1, ["1", "2", "4", "5"]), (2, ["4", "5"])]
)
def test_a_recipe_keeps_the_users_that_it_says(tmp_path, number, users):
    write(tmp_path, RECIPE_FILES | {"ab.yaml": recipe(number)})
    assert sorted(Tables(tmp_path).user_metrics["user_id"]) == users


def test_with_exposures_as_assignments_only_later_events_count(tmp_path):
    write(tmp_path, RECIPE_FILES | {"ab.yaml": recipe(2)})
    row = Tables(tmp_path).row("results", method="delta")
    assert (row.control_value, row.variant_value) == (1, 0)


def test_the_recipe_for_the_latest_row_reads_across_files(tmp_path):
    changes = {
        f"data/plan_changes/{day}.csv": f"user_id,changed_at,mrr\n4,2026-03-0{day},{mrr}\n"
        for day, mrr in [(2, 90), (3, 20)]
    }
    metric = "  plan: {type: mean, event: latest_plan, value: mrr}\n"
    write(
        tmp_path,
        RECIPE_FILES | changes | {"ab.yaml": recipe(3).removesuffix(BUY) + "metrics:\n" + metric},
    )
    assert Tables(tmp_path).row("user_metrics", user_id="4")["plan"] == 20
