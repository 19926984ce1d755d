"""Links arrive late and their files go missing, as other logs' do."""

import pytest

from ab_pipeline.errors import UserError
from ab_pipeline.incremental.archiving import archive_experiments
from tests.operations import shop
from tests.projects import run_and_publish, write_project

CONFIG = """
sources: {identities: {path: links/*.csv}}
metrics: {revenue: {type: mean, event: buy, value: amount}}
defaults: {end: 2026-03-05}
"""
ASSIGNMENTS = """user_id,experiment,variant,timestamp
    a,test,control,2026-03-01 10:00
    b,test,new,2026-03-01 10:00"""
EVENTS = """user_id,event,timestamp,amount,event_id
    ann,buy,2026-03-02 10:00,1,x
    b,buy,2026-03-02 10:00,2,y
    bob,buy,2026-03-02 10:01,2,y
    bob,buy,2026-03-03 10:00,4,z
    bob,buy,2026-03-09 10:00,8,w"""


def link(folder, cookie, login, day):
    rows = f"anonymous_id,user_id,timestamp\n{cookie},{login},2026-04-{day:02} 10:00\n"
    (folder / "links").mkdir(exist_ok=True)
    (folder / "links" / f"{day}.csv").write_text(rows)


def test_a_late_link_changes_an_ended_test_and_its_file_is_needed(tmp_path):
    folder = write_project(tmp_path / "shop", CONFIG, assignments=ASSIGNMENTS, events=EVENTS)
    link(folder, "a", "ann", 1)
    run_and_publish(folder)
    link(folder, "b", "bob", 2)
    run_and_publish(folder)
    found = shop.published(folder)
    assert list(found["user_metrics"].sort_values("user_id").revenue) == [1, 6]
    shop.assert_same(found, shop.built_afresh(folder, tmp_path / "new"))

    # As many links as before, but not the same ones.
    (folder / "links" / "1.csv").unlink()
    link(folder, "c", "cy", 3)
    with pytest.raises(UserError, match=r"1\.csv': gone or emptied"):
        run_and_publish(folder)
    assert sorted(archive_experiments(folder).spare_files) == ["assignments.csv", "events.csv"]
