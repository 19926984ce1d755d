"""What is asked of a database, and what comes back."""

import sqlite3
import sys
from contextlib import closing
from datetime import datetime
from functools import partial

import duckdb
import pandas as pd
import pytest

from ab_pipeline.errors import UserError
from ab_pipeline.sources.origins import databases, drivers
from tests.connectors import servers
from tests.connectors.stores import names, parts, rows, to_duckdb, to_postgres, to_sqlite

EVENTS = pd.DataFrame(
    {
        "User Id": range(20),
        "event": "purchase",
        "timestamp": [datetime(2026, 3, 1 + index % 10, 12) for index in range(20)],
        "amount": [float(index) for index in range(20)],
        "email": "someone@example.com",
    }
)
WANTED = ["user_id", "event", "timestamp", "event_id", "amount"]


@pytest.fixture(params=["duckdb", "sqlite", "postgres"])
def database(request, tmp_path):
    """Its address, a function that stores a frame, and one that runs a statement."""
    if request.param == "postgres":
        url = request.getfixturevalue("warehouse")
        return url, partial(to_postgres, url), partial(servers.execute, url)
    path, is_duckdb = tmp_path / "shop.db", request.param == "duckdb"

    def execute(statement):
        with closing((duckdb if is_duckdb else sqlite3).connect(path)) as connection:
            connection.execute(statement)
            connection.commit()

    return "shop.db", partial(to_duckdb if is_duckdb else to_sqlite, path), execute


def changed_days(folder, change, **block):
    before = parts(folder, WANTED, table="events", **block)
    change()
    after = parts(folder, WANTED, table="events", **block)
    return [part.name[-2:] for part in after if part not in before]


def test_only_the_wanted_columns_of_the_wanted_days_are_fetched(tmp_path, database):
    address, store, _ = database
    store("events", EVENTS)
    found = parts(tmp_path, WANTED, database=address, table="events")
    assert [part.name for part in found] == [f"events/2026-03-{day:02}" for day in range(1, 11)]
    fetched = rows(tmp_path, [found[2], found[4]])
    assert list(fetched[0]) == ["User Id", "event", "timestamp", "amount"]
    assert sorted(float(row["amount"]) for row in fetched) == [2, 4, 12, 14]


@pytest.mark.parametrize(
    ("statement", "days"),
    [
        ("insert into events values (7, 'purchase', '2026-03-02 01:00:00', 1, '')", ["02"]),
        ("update events set amount = 3.01 where amount = 3", ["04"]),
        ("update events set amount = 14 - amount where amount in (2, 12)", ["03"]),
        ("update events set timestamp = '2026-03-09 12:00:00' where amount = 0", ["01", "09"]),
        ("delete from events where amount = 5", ["06"]),
        ("update events set email = null", []),
    ],
    ids=["late", "corrected", "swapped", "moved", "deleted", "not needed"],
)
def test_only_the_days_that_changed_get_a_new_version(tmp_path, database, statement, days):
    address, store, execute = database
    store("events", EVENTS)
    assert changed_days(tmp_path, partial(execute, statement), database=address) == days


def test_refetch_takes_the_latest_days_and_those_whose_count_changed(tmp_path, database):
    address, store, execute = database
    store("events", EVENTS)
    change = partial(execute, "delete from events where amount = 1")
    days = changed_days(tmp_path, change, database=address, refetch="2d")
    assert days == ["02", "08", "09", "10"]


def test_a_database_that_cannot_say_what_changed_is_fetched_whole(tmp_path, warehouse, monkeypatch):
    monkeypatch.setattr(drivers.PostgreSQL, "checksum", drivers.Driver.checksum)
    to_postgres(warehouse, "events", EVENTS)
    assert len(changed_days(tmp_path, lambda: None, database=warehouse)) == 10


@pytest.mark.parametrize(
    "times",
    [
        ["2026-03-01T10:00:00Z", "2026-03-02", "03/01/2026", "2026-13-4'", None],
        pd.array([1772359200, 1772445600_000, 20260301, -1, None], "Int64"),
        pd.array([1772359200 * 10**6, 1772445600 * 10**9, 0, 2**63 - 1, None], "Int64"),
    ],
)
def test_rows_with_no_readable_day_are_fetched_too(tmp_path, database, times, monkeypatch):
    monkeypatch.setattr(databases, "_DAYS_AT_ONCE", 2)
    address, store, _ = database
    store("events", pd.DataFrame({"n": range(5), "at": times}))
    found = parts(tmp_path, database=address, table="events", columns={"timestamp": "at"})
    assert [part.name for part in found] == ["events", "events/2026-03-01", "events/2026-03-02"]
    fetched = [sorted(int(row["n"]) for row in rows(tmp_path, [part])) for part in found[:1]]
    assert (fetched, len(rows(tmp_path, found))) == ([[2, 3, 4]], 5)


def test_a_day_is_found_whatever_the_servers_time_zone(tmp_path, warehouse):
    select = """select n, timestamptz '2026-03-01 00:00Z' + n * interval '1 hour' as timestamp
        from generate_series(0, 71) as n"""
    found = parts(tmp_path, database=warehouse, sql=select)
    assert [row["n"] for row in rows(tmp_path, found[1:2])] == list(range(24, 48))


def test_the_database_runs_the_sql_and_cannot_be_changed_by_it(tmp_path, database):
    address, store, _ = database
    store("order", EVENTS)
    select = 'select count(*) as n from "order" where amount > 14 -- the large ones\n;'
    assert int(rows(tmp_path, parts(tmp_path, database=address, sql=select))[0]["n"]) == 5
    with pytest.raises(UserError):
        parts(
            tmp_path,
            database=address,
            sql='select 1) as a; delete from "order"; select * from (select 1',
        )
    assert len(rows(tmp_path, parts(tmp_path, database=address, table="Order"))) == 20


def test_postgres_is_read_in_a_transaction_that_cannot_write(tmp_path, warehouse):
    servers.execute(warehouse, "create sequence numbers")
    with pytest.raises(UserError, match="read-only transaction"):
        parts(tmp_path, database=warehouse, sql="select nextval('numbers')")


def test_an_empty_table_still_has_its_columns(tmp_path, database):
    address, store, _ = database
    store("events", EVENTS[:0].astype({"event": "string"}))
    found = parts(tmp_path, database=address, table="events")
    assert (found[0].header, rows(tmp_path, found)) == (tuple(EVENTS), [])


def test_a_table_that_is_emptied_while_it_is_read_is_not_kept(tmp_path, database):
    address, store, execute = database
    store("events", EVENTS)
    found = parts(tmp_path, database=address, table="events")
    execute("delete from events")
    with pytest.raises(UserError, match="vanished while it was read"):
        rows(tmp_path, found)
    assert list((tmp_path / "copies").iterdir()) == []


def test_the_types_of_postgres_come_as_they_print(tmp_path, warehouse):
    uuid = "227c1e27-343d-47b1-8836-60c022e645d3"
    select = f"""select '{uuid}'::uuid as a, 12345678901234567890::numeric as b, 5.25::money as c,
        '{{"plan": "pro"}}'::json as d, '10.0.0.0/8'::cidr as e"""
    (row,) = rows(tmp_path, parts(tmp_path, database=warehouse, sql=select))
    printed = [uuid, "12345678901234567890", "5.25", '{"plan": "pro"}', "10.0.0.0/8"]
    assert list(row.values()) == printed


def test_a_column_of_sqlite_may_mix_types(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as connection:
        connection.executescript(
            "create table t (x); insert into t values (7), ('007'), (0.1 + 0.2)"
        )
    found = parts(tmp_path, database="sqlite:///a.db", table="t")
    assert [row["x"] for row in rows(tmp_path, found)] == ["7", "007", "0.30000000000000004"]


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ({"database": "gone.duckdb"}, "No such file"),
        ({"database": "a.csv"}, "neither a DuckDB nor a SQLite file"),
        ({"database": "${NOT_SET_ANYWHERE}"}, "variable NOT_SET_ANYWHERE is not set"),
        ({"database": "postgresql://127.0.0.1/db"}, r'pip install "ab-pipeline\[postgres\]"'),
        ({"database": "snowflake://u@a/db"}, r'pip install "ab-pipeline\[snowflake\]"'),
        ({"database": "bigquery://project"}, r'pip install "ab-pipeline\[bigquery\]"'),
        ({"database": "trino://127.0.0.1"}, r'pip install "ab-pipeline\[adbc\]"'),
    ],
)
def test_a_database_that_cannot_be_opened_gets_a_message(tmp_path, monkeypatch, block, message):
    for driver in ("postgresql", "snowflake", "bigquery", "manager"):
        monkeypatch.setitem(sys.modules, f"adbc_driver_{driver}.dbapi", None)
    (tmp_path / "a.csv").write_text("a,b\n")
    with pytest.raises(UserError, match=message):
        names(tmp_path, table="events", **block)
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]
