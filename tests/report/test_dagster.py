"""What the Dagster UI is given to show."""

import base64
import re

import dagster as dg
import pytest
from markdown_it import MarkdownIt

from ab_pipeline.assets import build_definitions
from ab_pipeline.assets.definitions import JOB
from ab_pipeline.report import forest_image
from tests.projects import write_project
from tests.report.samples import NAMES

SCHEMA = "dagster/column_schema"


def run_of(folder):
    return build_definitions(folder).resolve_job_def(JOB).execute_in_process()


def metadata_of(done):
    made = (event.materialization for event in done.get_asset_materialization_events())
    return {each.asset_key.path[0]: each.metadata for each in made}


@pytest.fixture(scope="module")
def done(shop):
    return run_of(shop.work.config.folder)


def test_groups_are_numbered_in_the_order_that_data_flow(tmp_path):
    specs = build_definitions(tmp_path).resolve_all_asset_specs()
    groups = {spec.key: spec.group_name for spec in specs}
    assert all(re.fullmatch(r"\d_[a-z]+", group) for group in groups.values())
    for spec in specs:
        assert all(groups[dep.asset_key] <= spec.group_name for dep in spec.deps), spec.key


def test_every_asset_check_and_column_has_a_description(tmp_path, done):
    definitions, shown = build_definitions(tmp_path), metadata_of(done)
    checks = [check for asset in definitions.assets for check in getattr(asset, "check_specs", ())]
    specs = definitions.resolve_all_asset_specs()
    assert checks and all(spec.description for spec in [*specs, *checks])
    for spec in specs:
        if spec.deps and spec.key.path != ["published_results"]:
            schema = {**spec.metadata, **shown[spec.key.path[0]]}[SCHEMA]
            assert all(column.description for column in getattr(schema, "value", schema).columns)


def test_row_counts_and_previews_are_those_of_the_data(done):
    shown = metadata_of(done)
    for name in ("assignments", "user_metrics"):
        assert shown[name]["dagster/row_count"].value == 10_700
    assert shown["populations"]["dagster/row_count"].value == 11
    assert re.search(r"assigned +900 +600 +900\n", shown["populations"]["preview"].value)


def test_a_sources_columns_have_the_users_names(tmp_path):
    write_project(
        tmp_path,
        "metrics: {wait: {type: mean, event: view, value: load_ms}}",
        assignments="user_id,experiment,variant\n1,e,control\n2,e,new",
        events="user_id,event,timestamp,load_ms\n1,view,2026-03-01,120",
    )
    events = metadata_of(run_of(tmp_path))["events"]
    assert "load_ms" in [column.name for column in events[SCHEMA].value.columns]
    assert re.search(r"\nload_ms +120\n", events["preview"].value)


def test_the_last_assets_show_whole_reasons_and_the_reports_forest_plot(shop, done):
    shown = metadata_of(done)
    decisions = {key: entry.value for key, entry in shown["decisions"].items()}
    assert (decisions["ship"], decisions["do_not_ship"], decisions["invalid"]) == (2, 2, 1)
    for row in shop.decisions.itertuples():
        assert decisions[f"{row.experiment} / {row.variant}"] == f"{row.verdict}: {row.reason}"
    (picture,) = re.findall(r"base64,(.*)\)", shown["synthesis"]["forest_plot"].value)
    assert base64.b64decode(picture).decode() == forest_image(shop.frames, "bought")


def test_a_failed_check_warns_and_lists_its_failures_first(done):
    (result,) = (c for c in done.get_asset_check_evaluations() if c.check_name == "sample_ratio")
    assert (result.passed, result.severity) == (False, dg.AssetCheckSeverity.WARN)
    assert result.description == "1 of 5 experiments failed."
    assert list(result.metadata)[2] == "Failed: broken"
    # 900 against 600 is a chi-square of 60.
    assert "chi-square 60," in result.metadata["Failed: broken"].value


def test_no_name_is_read_as_markdown(oddly_named):
    shown = metadata_of(run_of(oddly_named.work.config.folder))
    for name, entries in shown.items():
        for key, entry in entries.items():
            if isinstance(entry, dg.MarkdownMetadataValue) and key != "forest_plot":
                assert [block.type for block in MarkdownIt().parse(entry.value)] == ["fence"], name
        for column in entries[SCHEMA].value.columns if SCHEMA in entries else ():
            assert not any(odd in column.description for odd in NAMES)
    for name in NAMES:
        assert any(key.startswith(name.replace("\n", "\\n") + " / ") for key in shown["decisions"])
