import dagster as dg

from ab_pipeline.assets import upkeep
from ab_pipeline.assets.jobs import JOB, definitions_for
from ab_pipeline.assets.launch import materialize, open_instance
from ab_pipeline.assets.project import Project
from ab_pipeline.pipeline.lock import taking_turns
from ab_pipeline.pipeline.watching import Watch
from tests.operations import mishaps
from tests.operations.shop import published, settings, write_settings


def test_every_published_table_is_an_asset_and_no_dependency_dangles(shop):
    definitions = definitions_for(Project(shop))
    dg.Definitions.validate_loadable(definitions)
    specs = definitions.resolve_all_asset_specs()
    names = {spec.key.to_user_string() for spec in specs}
    assert published(shop).keys() <= names
    roots = {spec.key.to_user_string() for spec in specs if not spec.deps}
    assert roots == {f"{s}_files" for s in ("assignments", "events", "users", "summaries")}


def test_materializing_one_asset_publishes_all_tables_from_the_same_files(shop):
    store = mishaps.Shop(shop)
    store.deliver()
    job = definitions_for(Project(shop)).resolve_job_def(JOB)
    done = job.execute_in_process(asset_selection=[dg.AssetKey("arm_statistics")])
    assert store.purchases_published() == 1
    made = {event.asset_key.to_user_string() for event in done.get_asset_materialization_events()}
    assert {"events", "arm_statistics", "synthesis", "published_results"} <= made


def test_the_history_shows_changed_verdicts_and_keeps_only_the_newest_runs(shop, monkeypatch):
    monkeypatch.setattr(upkeep, "RUNS_KEPT", 1)
    materialize(Project(shop))
    config = settings()
    config["experiments"]["early"]["split"] = {"control": 9, "new": 1}
    write_settings(shop, config)
    materialize(Project(shop))
    with open_instance(shop) as instance:
        assert [run.is_success for run in instance.get_runs()] == [True]
        last = instance.get_latest_materialization_event(dg.AssetKey("published_results"))
    assert last.asset_materialization.metadata["changed_verdicts"].value.endswith("-> invalid")


def test_the_schedule_takes_its_cron_and_zone_from_the_config(shop):
    def timers(**changes):
        write_settings(shop, settings() | changes)
        schedules = definitions_for(Project(shop)).schedules
        return [(timer.cron_schedule, timer.execution_timezone) for timer in schedules]

    assert timers(timezone="Asia/Tokyo") == [("0 6 * * *", "Asia/Tokyo")]
    assert timers(schedule={"cron": "5 4 * * 1", "timezone": "Europe/Paris"}) == [
        ("5 4 * * 1", "Europe/Paris")
    ]
    assert timers(schedule="off") == []
    assert timers(schedule="nonsense") == [("0 6 * * *", None)]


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
