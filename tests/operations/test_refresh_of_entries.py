"""A refresh and the archive, where experiments have a trigger, a follow-up or an entry lag."""

import pytest

from ab_pipeline.errors import UserError
from ab_pipeline.incremental.archiving import archive_experiments
from tests.operations.shop import (
    assert_same,
    assignments,
    built_afresh,
    day,
    events,
    published,
    query,
    refresh,
    settings,
    write_settings,
)
from tests.projects import run_and_publish

LATE = "from results where experiment = 'late'"


def test_designs_are_refreshed_alone_and_archived_when_their_follow_up_is_over(shop, tmp_path):
    config, before = settings(), query(shop, LATE)
    config["experiments"]["early"] |= {"trigger": "buy", "follow_up": "7d"}
    config["experiments"]["middle"] |= {"trigger": "buy", "entry_lag": "9d", "follow_up": "30d"}
    write_settings(shop, config)
    assert refresh(shop) == ["early", "middle"]
    assert query(shop, LATE) == before

    # Only the lag brings the second week within reach of 'middle'.
    config["experiments"]["late"]["trigger"] = ["buy", "view"]
    assert archive_experiments(shop).added == ["early"]
    write_settings(shop, config)
    events(1, seed=1).to_csv(shop / "events/again.csv", index=False)
    assert refresh(shop) == ["late", "middle"]
    after = published(shop)
    assert set(after["overall_results"].experiment) == {"early", "middle", "late"}
    assert_same(after, built_afresh(shop, tmp_path / "new"))

    config["experiments"]["early"]["follow_up"] = "14d"
    write_settings(shop, config)
    with pytest.raises(UserError, match=r"follow-up of 7 days.*--restore early"):
        run_and_publish(shop)


def test_an_experiment_is_refreshed_with_those_in_its_interactions(shop, tmp_path):
    config = settings()
    config["experiments"]["late"]["interactions"] = ["early"]
    write_settings(shop, config)
    assert refresh(shop) == ["late"]
    config["experiments"]["early"]["end"] = day(9)
    write_settings(shop, config)
    assert refresh(shop) == ["early", "late"]
    assignments("early", 0, seed=1).to_csv(shop / "assignments/more.csv", index=False)
    assert refresh(shop) == ["early", "late"]

    before = published(shop)
    assert "experiment:early" in set(before["segment_results"].dimension)
    assert "early" in archive_experiments(shop).added
    after = built_afresh(shop, tmp_path / "new")
    assert set(after["exposure_results"].experiment) == {"early", "middle", "late"}
    for name in ("segment_results", "exposure_results"):
        assert_same({name: after[name]}, {name: before[name]})
