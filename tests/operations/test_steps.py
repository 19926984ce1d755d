"""Each step can run alone, in any process, and publishing never mixes two sets of inputs."""

import shutil
import subprocess
import sys
from pathlib import Path

import dagster as dg
import pytest

from ab_pipeline.assets import build_definitions
from ab_pipeline.assets.definitions import JOB
from ab_pipeline.assets.graph import STEPS, run_step
from ab_pipeline.assets.workspace import open_workspace
from ab_pipeline.errors import UserError
from tests.operations import mishaps
from tests.operations.shop import (
    assert_same,
    built_afresh,
    events,
    published,
    query,
    refresh,
    settings,
    write_settings,
    write_shop,
)
from tests.projects import run_and_publish

EVENTS_READ = "select sum(rows) from source_files where source = 'events'"


def materialize(folder, *names):
    job = build_definitions(folder).resolve_job_def(JOB)
    selection = [dg.AssetKey(name) for name in names] or None
    return job.execute_in_process(asset_selection=selection, raise_on_error=False)


def steps_of(done):
    return [event.step_key for event in done.all_events if event.event_type_value == "STEP_START"]


def failures(done):
    failed = done.get_step_failure_events()
    return {event.step_key: event.step_failure_data.error.message for event in failed}


def shown(done):
    made = (event.materialization for event in done.get_asset_materialization_events())
    return {each.asset_key.path[0]: each.metadata for each in made}


def test_synthesis_runs_alone_with_an_edit_of_its_settings_and_can_then_be_published(shop):
    write_settings(shop, settings() | {"syntheses": {"mine": {"metric": "revenue"}}})
    done = materialize(shop, "synthesis")
    assert done.success and steps_of(done) == ["synthesis"] and list(shown(done)) == ["synthesis"]
    assert ("mine",) not in query(shop, "select synthesis from synthesis")
    assert materialize(shop, "bayesian_results", "published_results").success
    assert query(shop, "select distinct synthesis from synthesis") == [("mine",)]


def test_publishing_names_the_steps_that_have_not_seen_the_new_files(shop):
    store = mishaps.Shop(shop)
    store.deliver()
    assert materialize(shop, "events", "source_files", "analysis_windows").success
    (message,) = failures(materialize(shop, "published_results")).values()
    assert "'user_metrics', 'experiments'" in message and "analysis_windows" not in message
    assert store.purchases_published() == 0
    assert materialize(shop).success and store.purchases_published() == 1


def test_a_step_refuses_tables_that_were_made_with_other_settings(shop):
    write_settings(shop, settings() | {"defaults": {"alpha": 0.2}})
    assert "'assignments', 'events'" in failures(materialize(shop, "decisions"))["decisions"]


def test_a_failure_is_on_the_step_that_failed_and_stops_only_what_needs_it(shop):
    (shop / "events/8.csv").write_text("who,event,timestamp\n1,buy,2026-03-01\n")
    done = materialize(shop)
    assert list(failures(done)) == ["events"] and "events/8.csv" in failures(done)["events"]
    assert set(shown(done)) == {"assignments", "users", "identities", "summaries"}


def test_assets_keep_their_rows_and_previews_through_a_partial_and_an_idle_run(shop):
    events(7, seed=3).to_csv(shop / "events/late.csv", index=False)
    partial, idle = shown(materialize(shop)), shown(materialize(shop))
    ((users,),) = query(shop, "select count(*) from user_metrics")
    assert partial["published_results"]["recomputed"].value == "late"
    assert partial["user_metrics"]["dagster/row_count"].value == users > 600
    for name in partial.keys() - {"published_results"}:
        assert idle[name].pop("note").value == "It was up to date."
        partial[name].pop("note", None)
        assert idle[name] == partial[name], name


def test_steps_that_each_open_the_database_anew_give_what_one_process_does(shop, tmp_path):
    events(7, seed=3).to_csv(shop / "events/late.csv", index=False)
    for step in STEPS:
        with open_workspace(shop) as work:
            run_step(step, work)
    assert materialize(shop, "published_results").success
    assert_same(published(shop), built_afresh(shop, tmp_path / "fresh"))


def zero_a_part(path):
    content = path.read_bytes()
    tenth = len(content) // 10
    path.write_bytes(content[:tenth] + bytes(8 * tenth) + content[9 * tenth :])


@pytest.mark.parametrize(
    "name",
    [
        ".ab/results.duckdb",
        ".ab/work.duckdb",
        ".ab/seal",
        "output/.versions/1/private/results.duckdb",
    ],
)
def test_a_damaged_private_file_is_made_again_and_the_log_of_runs_goes_on(shop, name):
    before = published(shop)
    zero_a_part(shop / name)
    run_and_publish(shop)
    assert_same(published(shop), before)
    assert query(shop, "select max(run) from runs") == [(2,)]


def test_someone_who_queries_the_working_database_does_not_block_a_run(shop):
    script = "import duckdb, sys; c = duckdb.connect(sys.argv[1], True); print(flush=True); input()"
    line = [sys.executable, "-c", script, shop / ".ab/results.duckdb"]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as reader:
        reader.stdout.readline()
        events(8).to_csv(shop / "events/8.csv", index=False)
        assert refresh(shop) == ["late"]
        reader.communicate(b"\n")


def a_teams_job(folder):
    """A code location with an `events` asset of its own, and Dagster's default executor."""
    root = Path(folder)

    @dg.asset(name="events")
    def exported_events() -> None:
        shutil.copytree(root / "outbox", root / "web/events", dirs_exist_ok=True)

    @dg.asset(deps=[["web", "published_results"], ["app", "ios", "published_results"]])
    def digest() -> dg.MaterializeResult:
        return dg.MaterializeResult(
            metadata={p: query(root / p, EVENTS_READ)[0][0] for p in ("web", "app")}
        )

    merged = dg.Definitions.merge(
        dg.Definitions([exported_events, digest], jobs=[dg.define_asset_job("everything")]),
        build_definitions(root / "web", "web", upstream={"events": [dg.AssetKey("events")]}),
        build_definitions(str(root / "app"), ["app", "ios"], automation=False),
    )
    assert [each.name for each in merged.schedules] == ["web__daily"]
    return merged.resolve_job_def("everything")


def test_two_projects_run_inside_a_teams_code_location_and_feed_its_asset(tmp_path):
    for name in ("web", "app"):
        write_shop(tmp_path / name)
    (tmp_path / "outbox").mkdir()
    events(8).to_csv(tmp_path / "outbox/8.csv", index=False)
    job = dg.build_reconstructable_job(__name__, "a_teams_job", (str(tmp_path),))
    forks = {"start_method": {"forkserver": {"preload_modules": [__name__]}}, "max_concurrent": 2}
    config = {"execution": {"config": {"multiprocess": forks}}}
    # A process for each step is slow, so only one project runs that way.
    whole = a_teams_job(tmp_path)
    keys = whole.asset_layer.executable_asset_keys
    web = [key for key in keys if key.path[0] in ("events", "web")]
    with (
        dg.instance_for_test({"telemetry": {"enabled": False}}) as instance,
        dg.execute_job(job, instance, run_config=config, asset_selection=web) as done,
    ):
        assert done.success and len(steps_of(done)) == len(STEPS) + 2
    assert query(tmp_path / "web", EVENTS_READ) == [(2700,)]
    (digest,) = whole.execute_in_process().asset_materializations_for_node("digest")
    assert {key: entry.value for key, entry in digest.metadata.items()} == {
        "web": 2700,
        "app": 2400,
    }


def test_an_unknown_source_in_upstream_is_refused(tmp_path):
    with pytest.raises(UserError, match="Did you mean 'events'"):
        build_definitions(tmp_path, upstream={"event": ["orders"]})
