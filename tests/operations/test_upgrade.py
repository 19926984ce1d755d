"""release_0_1_0.tar.xz is a simulated project that release 0.1.0 ran, archived and ran again."""

import tarfile
from pathlib import Path

import pandas as pd
import pytest

from ab_pipeline.assets.launch import run_project
from ab_pipeline.errors import UserError
from ab_pipeline.incremental.archiving import archive_experiments
from tests.operations.shop import published, query

ARCHIVED = ["banner", "button"]


@pytest.fixture
def released(tmp_path):
    """With the logs of its archived experiments deleted."""
    with tarfile.open(Path(__file__).with_name("release_0_1_0.tar.xz")) as packed:
        packed.extractall(tmp_path, filter="data")
    for name in ARCHIVED:
        for path in tmp_path.glob(f"logs/*_{name}.csv"):
            path.unlink()
    return tmp_path


def test_archived_results_and_the_log_of_runs_open_whole(released):
    earlier_runs = "select run, started_at, config, new_files from runs where run < 3"
    before, log = published(released), query(released, earlier_runs)
    run_project(released)
    after = published(released)
    assert query(released, earlier_runs) == log and len(log) == 2
    assert query(released, "select run, archived, recomputed from runs")[2:] == [(3, 2, "coupon")]
    for name in (
        "experiments",
        "arm_statistics",
        "results",
        "daily_results",
        "health",
        "decisions",
    ):
        old, new = (t[name][t[name]["experiment"].isin(ARCHIVED)] for t in (before, after))
        assert len(old)
        pd.testing.assert_frame_equal(new[old.columns], old, obj=name)
    old, new = (
        tables["synthesis"].query("model == 'dersimonian_laird'")[["k", "ssmu"]].dropna()
        for tables in (before, after)
    )
    assert len(old)
    pd.testing.assert_frame_equal(new, old)


def test_the_guard_for_missing_files_and_the_archive_work_from_its_results(released):
    (released / "logs/events_coupon.csv").write_text("user_id,event,timestamp,amount\n")
    with pytest.raises(UserError, match="needed by 'coupon'"):
        run_project(released)
    assert archive_experiments(released, ["coupon"]).added == ["coupon"]
    run_project(released)
    assert query(released, "select count(*) from decisions") == [(3,)]
