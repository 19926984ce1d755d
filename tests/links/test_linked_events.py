"""Whose events they are, where people have several ids and ids have several people."""

from io import StringIO

import pandas as pd
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from ab_pipeline.assets import user_days
from ab_pipeline.errors import UserError
from ab_pipeline.explanation import explain_user
from ab_pipeline.tables.internal import ADJUSTED_COLUMNS
from ab_pipeline.warehouse import slices
from tests.experiments.small import PURCHASES
from tests.links import linked_logs
from tests.projects import run_project, write_project


def assert_same_rows(found, wanted, keys):
    found, wanted = (rows.sort_values(keys, ignore_index=True) for rows in (found, wanted))
    pd.testing.assert_frame_equal(found, wanted, rtol=1e-7)


@settings(max_examples=1, deadline=None, derandomize=True, phases=[Phase.explicit, Phase.generate])
@given(seed=st.integers(0, 2**32), adds_up=st.just(True))
@example(seed=1, adds_up=False)
def test_each_event_counts_once_for_one_user_in_every_metric(tmp_path_factory, seed, adds_up):
    logs, config = linked_logs.simulate(seed), linked_logs.config("America/New_York")
    plain = run_project(tmp_path_factory.mktemp("plain"), config, **linked_logs.unlinked(logs))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(user_days, "_is_worth_adding_up", lambda _: adds_up)
        patch.setattr(slices, "ROWS_PER_SLICE", 50)
        linked = run_project(tmp_path_factory.mktemp("linked"), config, **logs)
        users = linked.user_metrics
    users = users.assign(user_id=users.experiment + " " + users.user_id)
    assert_same_rows(users, plain.user_metrics, ["user_id"])
    # These hold the pre-period's moments, and the percentiles. Buckets depend on the ids.
    by_bucket = "|".join(["variance$", "error", *ADJUSTED_COLUMNS])
    arms = [
        t.log_statistics.drop(columns=t.log_statistics.filter(regex=by_bucket).columns)
        for t in (linked, plain)
    ]
    assert_same_rows(*arms, ["experiment", "metric", "variant"])
    days = [
        t.daily_arms[["experiment", "metric", "variant", "day", "value"]] for t in (linked, plain)
    ]
    assert_same_rows(*days, ["experiment", "metric", "variant", "day"])


PEOPLE = {
    "assignments": """user_id,experiment,variant,timestamp
        phone,test,control,2026-03-02 10:00
        laptop,test,new,2026-03-03 10:00
        tablet,test,new,2026-03-04 10:00""",
    "identities": """anonymous_id,user_id,timestamp
        phone,ann,2026-03-05 10:00
        laptop,ann,2026-03-01 10:00
        laptop,bob,2026-03-01 10:00
        laptop,tablet,
        laptop,cy,2026-03-06 10:00
        kiosk,bob,2026-03-01 10:00
        tablet,guest,2026-03-01 10:00
        ,dee,2026-03-01 10:00
        tablet,,2026-03-01 10:00""",
    "events": """user_id,event,timestamp,amount
        ann,purchase,2026-03-05 12:00,1
        bob,purchase,2026-03-05 12:00,2
        tablet,purchase,2026-03-05 12:00,4
        kiosk,purchase,2026-03-05 12:00,8
        guest,purchase,2026-03-05 12:00,16
        cy,purchase,2026-03-05 12:00,32
        bob,purchase,2026-03-02 12:00,64
        cy,purchase,2026-03-02 13:00,128""",
}


def revenue(tables):
    return dict(tables.user_metrics[["user_id", "revenue"]].to_numpy())


def test_links_are_one_step_long_and_the_first_to_enter_gets_the_events(tmp_path):
    tables = run_project(tmp_path, PURCHASES, **PEOPLE)
    assert revenue(tables) == {"phone": 1, "laptop": 2 + 32, "tablet": 4}


def test_a_servers_id_that_is_linked_to_everyone_takes_no_events(tmp_path):
    server = "".join(f"\nphone,{login}," for login in ["bob", *range(1, 101)])
    logs = PEOPLE | {"identities": PEOPLE["identities"] + server}
    assert revenue(run_project(tmp_path, PURCHASES, **logs))["laptop"] == 1 + 2 + 32


def test_links_after_as_of_are_not_known_yet(tmp_path):
    tables = run_project(tmp_path, PURCHASES + "as_of: 2026-03-05", **PEOPLE)
    assert revenue(tables) == {"phone": 1, "laptop": 2, "tablet": 4}


def test_explain_tells_each_link_and_the_events_that_it_brings(tmp_path):
    told = explain_user(write_project(tmp_path, PURCHASES, **PEOPLE), "test", "laptop")
    assert [row[1:] for row in told.links] == [
        ("ann", "its events count for phone, who entered first"),
        ("bob", "its events count"),
        ("cy", "its events count, but not in the pre-period: no link was known by then"),
        ("tablet", "is assigned itself, and keeps its events"),
    ]
    assert [row[1:] for row in told.events[:2]] == [
        ("purchase, as bob", "not counted: before entry, but part of the pre-period"),
        ("purchase, as cy", "not counted: before entry"),
    ]
    assert ("revenue", "34") in told.values
    with pytest.raises(UserError, match="count for the linked id 'phone'"):
        explain_user(tmp_path, "test", "ann")


@pytest.mark.parametrize("stored", [str, lambda text: pd.read_csv(StringIO(text), parse_dates=[2])])
def test_uuids_that_differ_only_in_letter_case_are_one_id(tmp_path, stored):
    uuid = "0f8fad5b-d9cb-469f-a165-70867728950e"
    assignments = f"user_id,experiment,variant\n{uuid},test,new\nAb1,test,control"
    rows = (f"{id},purchase,2026-03-05,1" for id in (uuid, uuid.upper(), "ab1"))
    events = stored("\n".join(["user_id,event,timestamp,amount", *rows]))
    tables = run_project(tmp_path, PURCHASES, assignments=assignments, events=events)
    assert revenue(tables) == {uuid: 2, "Ab1": 0}


def test_an_order_that_is_logged_under_two_ids_of_a_person_counts_once(tmp_path):
    events = """user_id,event,timestamp,amount,event_id
        laptop,purchase,2026-03-05 12:00:00,1,a
        bob,purchase,2026-03-05 12:00:02,1,a
        phone,purchase,2026-03-05 12:00:00,2,b
        cy,purchase,2026-03-05 12:00:00,4,b"""
    tables = run_project(tmp_path, PURCHASES, **PEOPLE | {"events": events})
    assert revenue(tables) == {"phone": 2, "laptop": 5, "tablet": 0}
    counts = tables.row("event_counts", metric="revenue")
    assert (counts.counted, counts.duplicates, counts.unassigned) == (3, 1, 0)


def test_a_trigger_and_a_date_with_no_time_follow_a_later_link(tmp_path):
    events = """user_id,event,timestamp,amount
        ann,checkout,2026-03-02 11:00,
        ann,purchase,2026-03-02,1
        cy,checkout,2026-03-03 11:00,
        cy,purchase,2026-03-03,2
        cy,purchase,2026-03-02,4
        tablet,purchase,2026-03-05,8"""
    config = PURCHASES + "defaults: {trigger: {event: checkout}}"
    tables = run_project(tmp_path, config, **PEOPLE | {"events": events})
    assert revenue(tables) == {"phone": 1, "laptop": 2}
