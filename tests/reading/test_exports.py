"""Files as other tools export them, from `init` to results."""

import pandas as pd
import pytest

from ab_pipeline.errors import UserError
from ab_pipeline.tables.results import RESULTS
from ab_pipeline.warehouse.published import read_published
from tests.projects import run_and_publish, write_project
from tests.reading.commands import arms, command, drafted
from tests.reading.helpers import load, write

ENTRY = pd.Timestamp("2026-03-01 09:00")
ASSIGNMENTS = pd.DataFrame(
    {"user_id": range(40), "variant": ["control", "new"] * 20, "timestamp": ENTRY}
)
# Everyone bought an hour before entry, and the first 15 users an hour after it.
EVENTS = pd.DataFrame(
    {"user_id": [*range(40), *range(15)], "event": "purchase"}
    | {"timestamp": ENTRY + pd.to_timedelta([-1] * 40 + [1] * 15, unit="h")}
)
BUYERS = [(8, 20), (7, 20)]
COUNTED = EVENTS.assign(event_id=1)


def in_hours(table):
    return table.assign(timestamp=table["timestamp"].dt.strftime("%Y%m%d%H")).to_csv(index=False)


def with_identify_calls(table):
    calls = ASSIGNMENTS[["user_id", "timestamp"]].assign(type="identify")
    return pd.concat([table.assign(type="track"), calls]).to_csv(index=False)


@pytest.mark.parametrize(
    ("assignments", "events"),
    [
        (in_hours(ASSIGNMENTS), in_hours(EVENTS)),
        (ASSIGNMENTS.to_csv(), with_identify_calls(EVENTS)),
        (ASSIGNMENTS.to_csv(), COUNTED.to_csv()),
        (ASSIGNMENTS.to_csv(), COUNTED.assign(insert_id=range(55)).to_csv()),
    ],
    ids=["hours", "identify calls", "a counter as event_id", "a counter beside a true id"],
)
def test_a_draft_of_an_export_counts_the_buyers(tmp_path, assignments, events):
    drafted(tmp_path, {"assignments.csv": assignments, "events.csv": events})
    assert arms(tmp_path / "project", "purchase_rate") == BUYERS


@pytest.mark.parametrize("name", ["e.csv", "e.parquet"])
def test_an_event_id_that_users_share_is_refused_with_a_query_that_mends_it(tmp_path, name):
    events = COUNTED.assign(timestamp=ENTRY + pd.to_timedelta(range(55), unit="m"))
    files = {name: events.to_csv() if name == "e.csv" else events.to_dict("list")}
    with pytest.raises(UserError, match="different users have the event_id '1'") as raised:
        load(tmp_path, "events", files)
    query = str(raised.value).split("`")[3].removeprefix("query: ")
    assert load(tmp_path, "events", files, query=query).column("event_id") == [None] * 55


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table", "records"])
def test_json_is_read_as_pandas_writes_it(tmp_path, orient):
    text = pd.DataFrame({"user_id": [7, 8], "paid": [2.5, None]}).to_json(orient=orient)
    loaded = load(tmp_path, "users", {"u.json": text}, {"paid": "number"})
    assert loaded.rows() == [("7", 2.5), ("8", None)]


@pytest.mark.parametrize("late_source", ["assignments", "events"])
def test_ids_of_text_that_arrive_after_whole_numbers_stay_apart_from_them(tmp_path, late_source):
    sources = {name: {"path": name} for name in ("assignments", "events")}
    sources["assignments"]["constants"] = {"experiment": "e"}
    metrics = {"bought": {"type": "conversion", "event": "purchase"}}
    write_project(tmp_path, {"sources": sources, "metrics": metrics})
    write(tmp_path, {"assignments/a.csv": ASSIGNMENTS.to_csv(), "events/a.csv": EVENTS.to_csv()})
    run_and_publish(tmp_path)
    late = "user_id,variant,event,timestamp\n"
    late += "".join(f"{user},new,purchase,2026-03-01 09:00\n" for user in ("021", "013", "abc"))
    write(tmp_path, {f"{late_source}/b.csv": late})
    run_and_publish(tmp_path)
    results = read_published(tmp_path, [RESULTS])["results"]
    row = results.query("method == 'delta'").iloc[0]
    assert row.variant_users == (23 if late_source == "assignments" else 20)
    assert row.variant_value * row.variant_users == pytest.approx(7)
    assert "ab.yaml is valid" in command("check", tmp_path)
