import shutil
from pathlib import Path

import dagster as dg
import psutil
import pytest

from ab_pipeline.assets import publishing
from ab_pipeline.assets.launch import run_project
from ab_pipeline.assets.run_storage import open_instance
from tests.operations import mishaps


@pytest.fixture
def watched(shop):
    store = mishaps.Shop(shop)
    with mishaps.reading_throughout(store):
        yield store


def test_a_killed_run_leaves_whole_results_and_the_next_one_recovers(watched):
    assert mishaps.kill_a_run(watched, "output/.versions/draft", 0)
    with open_instance(watched.folder) as instance:
        statuses = [run.status for run in instance.get_runs()]
    assert statuses[:2] == [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE]


def test_a_full_disk_gives_one_message_and_the_next_run_recovers(watched):
    assert mishaps.run_out_of_space(watched, 4_000_000)


def test_two_first_runs_at_once_take_turns_and_mend_a_half_made_history(watched):
    history = watched.folder / ".ab/dagster/history"
    shutil.rmtree(history.parent)
    history.mkdir(parents=True)
    (history / "event_log.db").touch()
    mishaps.run_two_at_once(watched, 0)


def test_a_step_that_fails_at_the_very_end_publishes_nothing(watched, monkeypatch):
    watched.deliver()
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(publishing, "with_this_run", lambda *_, **__: 1 / 0)
        run_project(watched.folder)
    assert watched.purchases_published() == 0
    shutil.rmtree(watched.folder / ".ab")
    run_project(watched.folder)
    assert watched.purchases_published() == 1


def test_no_file_is_deleted_or_renamed_while_it_is_open_as_windows_demands(watched, monkeypatch):
    def refusing(operation):
        def guarded(path, *targets, **options):
            held = [Path(file.path) for file in psutil.Process().open_files()]
            private = (file for file in held if ".ab" in file.parts or "draft" in file.parts)
            assert not any(file.is_relative_to(path) or file in targets for file in private), path
            return operation(path, *targets, **options)

        return guarded

    for name in ("unlink", "rename", "replace"):
        monkeypatch.setattr(Path, name, refusing(getattr(Path, name)))
    for purchases in (1, 2):
        watched.deliver()
        run_project(watched.folder)
        assert watched.purchases_published() == purchases
