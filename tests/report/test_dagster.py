"""What the Dagster UI is given to show."""

import base64
import re

import dagster as dg
from markdown_it import MarkdownIt

from ab_pipeline.assets.metadata import check_result, describe
from ab_pipeline.assets.specs import check_specs, file_specs, table_specs
from ab_pipeline.pipeline.graph import order
from ab_pipeline.pipeline.run import open_run
from ab_pipeline.report import forest_image
from ab_pipeline.warehouse.models import models
from tests.projects import write_project
from tests.report.samples import NAMES

SCHEMA = "dagster/column_schema"


def blocks(value):
    return MarkdownIt().parse(value.value)


def test_groups_are_numbered_in_the_order_that_data_flow():
    specs = [*file_specs(), *table_specs()]
    groups = {spec.key: spec.group_name for spec in specs}
    assert all(re.fullmatch(r"\d_[a-z]+", group) for group in groups.values())
    for spec in specs:
        assert all(groups[dep.asset_key] <= spec.group_name for dep in spec.deps), spec.key


def test_every_asset_and_check_has_a_description():
    assert all(spec.description for spec in [*file_specs(), *table_specs(), *check_specs()])


def test_every_column_of_every_table_has_a_meaning(shop):
    declared = {spec.key.to_user_string(): spec.metadata for spec in table_specs()}
    shown = {name: {**declared[name], **describe(shop, name)} for name in order()}
    made = [name for name in shown if name not in models() or name in shop.statements]
    columns = [(name, column) for name in made for column in shown[name][SCHEMA].columns]
    assert [(name, column.name) for name, column in columns if not column.description] == []


def test_row_counts_and_previews_are_those_of_the_data(shop):
    for name in ("assignments", "entries", "user_metrics"):
        assert describe(shop, name)["dagster/row_count"] == 10_700
    populations = describe(shop, "populations")
    assert populations["dagster/row_count"] == 11
    assert re.search(r"assigned +900 +600 +900\n", populations["preview"].value)


def test_a_run_with_nothing_to_do_still_shows_each_models_rows_and_sql(tmp_path):
    config = {"metrics": {"bought": {"type": "conversion", "column": "bought"}}}
    write_project(tmp_path, config, assignments="experiment,variant,bought\ne,control,1\ne,b,0")
    shown = []
    for _ in range(2):
        with open_run(tmp_path) as run:
            run.build.make("entries")
            shown.append(describe(run.build, "entries"))
            run.publish()
    assert shown[1].pop("note").startswith("Nothing that it depends on changed")
    assert shown[1] == shown[0] and shown[1]["dagster/row_count"] == 2


def test_no_view_is_run_for_its_metadata(shop, monkeypatch):
    asked = []
    fetch = shop.engine.fetch
    monkeypatch.setattr(shop.engine, "fetch", lambda s: asked.append(s.sql) or fetch(s))
    for name, model in models().items():
        if model.is_view:
            describe(shop, name)
    assert asked and all(sql.endswith("limit 0") for sql in asked)


def test_a_models_sql_can_be_pasted_into_duckdb(oddly_named):
    for name in ("metric_events", "user_metrics"):
        (code,) = blocks(describe(oddly_named, name)["sql"])
        pasted = oddly_named.engine.connection.sql(code.content).fetchall()
        assert len(pasted) == oddly_named.engine.count(name) > 0


def test_the_last_assets_show_verdicts_and_the_reports_forest_plot(shop):
    decisions = describe(shop, "decisions")
    assert (decisions["ship"], decisions["do_not_ship"], decisions["invalid"]) == (2, 2, 1)
    assert decisions["verdicts"].records[-1].data["verdict"] == "inconclusive"
    (picture,) = re.findall(r"base64,(.*)\)", describe(shop, "synthesis")["forest_plot"].value)
    assert base64.b64decode(picture).decode() == forest_image(shop.frames, "bought")


def test_a_failed_check_warns_and_lists_its_failures_first(shop):
    result = check_result("sample_ratio", shop.frames["health"])
    assert (result.passed, result.severity) == (False, dg.AssetCheckSeverity.WARN)
    assert result.description == "1 of 5 experiments failed."
    first = result.metadata["figures"].records[0].data
    # 900 against 600 is a chi-square of 60.
    assert (first["experiment"], first["value"]) == ("broken", "9.48574e-15")


def test_no_name_is_read_as_markdown(oddly_named):
    for name in order():
        shown = describe(oddly_named, name)
        for key in shown.keys() & {"sql", "preview"}:
            assert [block.type for block in blocks(shown[key])] == ["fence"], name
        for column in shown[SCHEMA].columns if SCHEMA in shown else ():
            assert not any(odd in (column.description or "") for odd in NAMES)
    listed = describe(oddly_named, "decisions")["verdicts"].records
    assert {row.data["experiment"] for row in listed} == {n.replace("\n", "\\n") for n in NAMES}
