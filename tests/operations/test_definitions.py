import dagster as dg
import duckdb
import pytest

from ab_pipeline.assets import build_definitions, run_storage
from ab_pipeline.assets.automation import Watch
from ab_pipeline.assets.definitions import JOB
from ab_pipeline.assets.launch import run_project
from ab_pipeline.errors import UserError
from ab_pipeline.warehouse.private_folder import taking_turns
from tests.operations.shop import invoke, published, settings, write_settings

OFF = {"schedule": {"cron": "off", "on_new_files": False}}


def test_every_published_table_is_an_asset_upstream_of_the_publication(shop):
    definitions = build_definitions(shop)
    dg.Definitions.validate_loadable(definitions)
    graph = definitions.resolve_asset_graph()
    before = dg.AssetSelection.assets("published_results").upstream(include_self=False)
    assert published(shop).keys() <= {key.path[0] for key in before.resolve(graph)}
    roots = {spec.key.path[0] for spec in definitions.resolve_all_asset_specs() if not spec.deps}
    assert roots == {
        f"{s}_files" for s in ("assignments", "events", "users", "identities", "summaries")
    }
    names = [
        each.name for each in (*definitions.jobs, *definitions.schedules, *definitions.sensors)
    ]
    assert names == ["analyse_experiments", "daily", "new_files"] and names[0] == JOB


def test_every_asset_is_a_table_that_can_be_queried(shop):
    with duckdb.connect() as connection:
        for name in ("results", "work"):
            connection.execute(f"attach '{shop}/.ab/{name}.duckdb' (read_only)")
        connection.execute("set search_path = 'results,work'")
        counts = {
            name: connection.sql(f"select count(*) from {name}").fetchall()[0][0]
            for spec in build_definitions(shop).resolve_all_asset_specs()
            if spec.deps and (name := spec.key.path[0]) != "published_results"
        }
    assert (counts["events"], counts["users"], counts["analysis_windows"]) == (2400, 400, 3)


def test_the_history_shows_changed_verdicts_and_keeps_only_the_newest_runs(shop, monkeypatch):
    monkeypatch.setattr(run_storage, "RUNS_KEPT", 2)
    run_project(shop)
    config = settings()
    config["experiments"]["early"]["split"] = {"control": 9, "new": 1}
    write_settings(shop, config)
    run_project(shop)
    with run_storage.open_instance(shop) as instance:
        runs = instance.get_runs()
        assert [run.is_success for run in runs] == [True, True]
        found = instance.fetch_materializations(dg.AssetKey("published_results"), 9).records
    shown = [record.asset_materialization.metadata for record in found]
    assert [each["run"].value for each in shown] == [3, 2]
    assert shown[0]["changed_verdicts"].value.endswith("-> invalid")


def timers(shop, **changes):
    write_settings(shop, settings() | changes)
    schedules = build_definitions(shop).schedules
    return [(timer.cron_schedule, timer.execution_timezone) for timer in schedules]


def test_the_schedule_takes_its_cron_and_zone_from_the_config(shop):
    assert timers(shop, timezone="Asia/Tokyo") == [("0 6 * * *", "Asia/Tokyo")]
    paris = {"cron": "5 4 * * mon-sun", "timezone": "Europe/Paris"}
    assert timers(shop, schedule=paris) == [("5 4 * * mon-sun", "Europe/Paris")]
    assert timers(shop, schedule="off") == []


@pytest.mark.parametrize("cron", ["0 6 * * 5L", "0 25 * * *", "0 0 30 2 *", "every day"])
def test_a_cron_that_dagster_cannot_follow_fails_the_run_but_not_the_definitions(shop, cron):
    assert timers(shop, schedule="hourly") == timers(shop, schedule=cron) == [("0 * * * *", "UTC")]
    with pytest.raises(UserError, match=r"schedule\.cron: Dagster cannot follow"):
        run_project(shop)


def test_check_asks_dagster_about_the_cron(shop):
    write_settings(shop, settings() | {"schedule": "0 6 * * 5L"})
    with pytest.raises(UserError, match=r"schedule\.cron"):
        invoke("check", shop)


@pytest.mark.parametrize("was_seen", [True, False])
@pytest.mark.parametrize("typo", ["experimnts: {}", "a mistake: ["])
def test_a_typo_does_not_turn_the_schedule_or_the_sensor_on(shop, typo, was_seen):
    write_settings(shop, settings() | OFF)
    if was_seen:
        build_definitions(shop)
    (shop / "ab.yaml").write_text((shop / "ab.yaml").read_text() + typo)
    assert not build_definitions(shop).schedules
    watch = Watch()
    assert "is off" in watch.reason_to_wait(shop, 0) == watch.reason_to_wait(shop, 100)


def test_the_files_and_the_sensor_say_which_paths_they_watch(shop):
    definitions = build_definitions(shop)
    told = {spec.key.path[0]: spec.description for spec in definitions.resolve_all_asset_specs()}
    assert "\nevents/*\n" in told["events_files"] and "no files" in told["summaries_files"]
    assert "'assignments/*', 'events/*' and 'users.csv'" in definitions.sensors[0].description


def test_the_sensor_waits_until_a_file_stops_growing_and_then_fires_once(shop):
    watch = Watch()

    def is_due(second):
        return watch.reason_to_wait(shop, second) is None

    assert [is_due(second) for second in (0, 30, 60)] == [False, True, False]
    with (shop / "events/8.csv").open("w") as growing:
        for second in (100, 200, 300):
            print("a row", file=growing, flush=True)
            assert not is_due(second)
    with taking_turns(shop):
        assert not is_due(330)
    assert [is_due(second) for second in (340, 400)] == [True, False]
    (shop / "events/9.csv.part").write_text("still being downloaded")
    assert [is_due(second) for second in (500, 600)] == [False, False]
    (shop / "ab.yaml").write_text("a mistake: [")
    assert [is_due(second) for second in (700, 800)] == [False, True]
    write_settings(shop, settings() | {"schedule": {"on_new_files": False}})
    assert [is_due(second) for second in (900, 1000)] == [False, False]
