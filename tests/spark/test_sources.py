"""Tables and addresses, which only Spark reads: their rows, their mistakes and their refresh."""

import shutil
from datetime import date, datetime
from decimal import Decimal
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from ab_pipeline.assets.graph import run_steps
from ab_pipeline.assets.inference import users_of
from ab_pipeline.assets.workspace import open_workspace
from ab_pipeline.cli import app
from ab_pipeline.errors import UserError
from tests.projects import run_and_publish, write_project
from tests.reading.helpers import write
from tests.spark.comparing import assert_same, published, read_published, spark_twin

MASTER, SETTINGS = "local[2]", {}
METRICS = {"spent": {"type": "mean", "event": "buy", "value": "amount"}}
ASSIGNED = "user_id,experiment,variant\n1,e,control"
NOON = datetime(2026, 3, 1, 12)
TWICE, NEVER = datetime(2026, 10, 25, 2, 30), datetime(2026, 3, 29, 2, 30)
PIECES = [*"017.,- eE+", ".0", ",000", "NA", "\xa0", "ü"]
IDS = sorted(
    {f"{a}{b}{c}x"[: 3 + n % 2] + c for n, (a, b, c) in enumerate(product(PIECES, repeat=3))}
)[::9]
TIMES = [
    *("01/02/2026", "14.03.2026 12:30:00", "1/2/2026 1:05:00 PM", "March 14th, 2026 at 12:30 p.m."),
    *("2026-03-14 04:30:00 PST", "2026-03-14 13:30 Asia/Tokyo", "46095.5208333333", "31/02/2026"),
]
AMOUNTS = ["1.234,50 €", "(5 €)", "1.234", "12,5%", "€ -", "1 234", "１２", "5k", "undefined"]
STORED = {
    "text": {
        "user_id": [" 007\xa0", "10522.0", "10,522", "NA", "1.05E+19", "", "a", "b", "c", "d"],
        "timestamp": [
            *("2026-03-01", "2026-03-01T10:00:00.25+05:30", "1772366400123", *["2026-03-01"] * 3),
            *("10:00", "9999-12-31", "2026-03-01 10:00:00Z", "2026-03-01 10:00"),
        ],
        "amount": ["1e3", "null", " 2.5", *["1"] * 5, "free", "-4"],
    },
    "as people write": {
        "user_id": [*IDS],
        "timestamp": [*TIMES, *["13/03/2026"] * (len(IDS) - len(TIMES))],
        "amount": [*AMOUNTS, *["2,5"] * (len(IDS) - len(AMOUNTS))],
    },
    "typed": {
        "user_id": [1.0, 12345678901.0, None, 2.0**60, 5.0, 6.0, 7.0],
        "timestamp": [TWICE, NEVER, NOON, NOON, None, NOON, NOON],
        "amount": [1.5, np.nan, 1, 1, 1, np.inf, None],
    },
    "nanoseconds": {
        "user_id": [1, 2],
        "timestamp": pa.array([NOON, TWICE], pa.timestamp("ns", "Asia/Tokyo")),
        "amount": [Decimal("1.10"), None],
    },
    "epochs": {
        "user_id": [Decimal(1), Decimal(2), Decimal(3)],
        "timestamp": [1772366400, 1772366400123456789, 5],
        "amount": [True, False, True],
    },
    "no separators": {
        "user_id": ["1e+05", "2", "3", "4"],
        "timestamp": [20260301, 202603011230, 20260301123015, 20261301],
        "amount": [1] * 4,
    },
    "epochs of 2034": {
        "user_id": [1, 2, 3],
        "timestamp": [2026030109, 2026030150, 2026030199],
        "amount": [1] * 3,
    },
    "nested": {"User Id": [1], "timestamp": [date(2026, 3, 1)], "cart": [{"amount": 3}]},
}


def read_events(folder):
    with open_workspace(folder) as work:
        rows = run_steps(work, "rejected_rows").select("events").astype({"user_id": "str"})
        reasons = work["rejected_rows"]["reason"].str.replace(r"holds '.*'", "", regex=True)
        return rows.sort_values(list(rows), ignore_index=True), sorted(reasons)


def with_events(folder, cells, zone="Europe/Berlin", **block):
    rows = len(next(iter(cells.values())))
    config = {"timezone": zone, "metrics": METRICS}
    local = {"events": {"path": "e.parquet", "max_rejected": "90%"}}
    write_project(folder, config | {"sources": local}, assignments=ASSIGNED)
    pq.write_table(pa.table(cells | {"event": ["buy"] * rows}), folder / "e.parquet")
    remote = block if "table" in block else {"path": f"file://{folder}/e.parquet"} | block
    return spark_twin(
        folder, sources={"assignments": {"path": "assignments.csv"}, "events": remote}
    )


@pytest.mark.parametrize("form", STORED)
def test_spark_reads_and_rejects_the_rows_that_the_local_reader_does(spark, tmp_path, form):
    zone = "UTC" if form == "nanoseconds" else "Europe/Berlin"
    twin = with_events(tmp_path / "p", STORED[form], zone, max_rejected="90%")
    (found, rejected), (expected, reasons) = read_events(twin), read_events(tmp_path / "p")
    pd.testing.assert_frame_equal(found, expected, check_dtype=False)
    assert len(found) and rejected == reasons


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ({}, r"e.parquet.*: 'timestamp' holds .* 4 cannot be read"),
        ({"columns": {"user_id": "userr_id"}}, "no column 'userr_id'. Did you mean 'user_id'"),
        ({"path": "file:///no/such/logs"}, "sources.events: Spark says: .*does not exist"),
        ({"table": "absent"}, "sources.events: Spark says: .*`absent` cannot be found"),
        ({"query": "select bot from source"}, "Spark says: .*`bot` cannot be resolved.*`query`"),
    ],
)
def test_a_mistake_in_a_source_gets_one_line(spark, tmp_path, block, message):
    twin = with_events(tmp_path / "p", STORED["text"], **block)
    with pytest.raises(UserError, match=message) as raised:
        read_events(twin)
    assert "\n" not in str(raised.value)


def test_hours_with_no_separators_are_not_taken_for_epochs(spark, tmp_path):
    cells = {"user_id": [1], "timestamp": [2026030112], "amount": [1]}
    with pytest.raises(UserError, match=r"'2026030112', which may be a date.* or an epoch"):
        read_events(with_events(tmp_path / "bare", cells))
    hour = "to_timestamp(string(timestamp), 'yyyyMMddHH') as timestamp"
    query = f"select user_id, event, amount, {hour} from source"
    rows, _ = read_events(with_events(tmp_path / "told", cells, "UTC", query=query))
    assert list(rows["timestamp"]) == [NOON]


def test_euros_are_never_added_to_dollars(spark, tmp_path):
    cells = {"user_id": [1] * 4, "timestamp": [NOON] * 4, "amount": ["$5", "€7", "9 EUR", "2"]}
    with pytest.raises(UserError, match="the column 'amount' mixes currencies"):
        read_events(with_events(tmp_path / "p", cells))


def test_files_in_folders_below_an_address_are_read_with_their_partitions(spark, tmp_path):
    cells = {"user_id": [1], "timestamp": [NOON], "amount": [1]}
    twin = with_events(tmp_path / "p", cells, path=f"file://{tmp_path}/logs")
    files = {"logs/a.parquet": cells | {"kind": ["x"]}, "logs/late/b.parquet": cells}
    write(
        tmp_path,
        {name.replace("logs/", "logs/event=a%2Fb c/"): rows for name, rows in files.items()},
    )
    assert read_events(twin)[0]["event"].tolist() == ["a/b c"] * 2
    write(tmp_path, {"logs/_delta_log/0.json": [{"remove": {}}]})
    with pytest.raises(UserError, match="this is a Delta table"):
        read_events(twin)


@pytest.mark.parametrize(
    "cart",
    [
        ['{"total": 3}'],
        pa.array([[("total", "3")]], pa.map_(pa.string(), pa.string())),
        [[{"key": "total", "value": {"string_value": None, "int_value": 3}}]],
    ],
    ids=["JSON", "map", "pairs"],
)
def test_a_nested_property_is_found_by_its_path(spark, tmp_path, cart):
    cells = {"user_id": [1], "timestamp": [NOON], "cart": cart}
    twin = with_events(tmp_path / "p", cells, columns={"amount": "cart.total"})
    assert read_events(twin)[0]["event_number_amount"].tolist() == [3]


def test_a_column_that_names_several_currencies_stops_the_run(spark, tmp_path):
    cells = {"user_id": [1, 1], "timestamp": [NOON] * 2, "amount": [5, 7], "currency": ["$", "€"]}
    with pytest.raises(UserError, match="'amount' is in several currencies"):
        run_and_publish(with_events(tmp_path, cells))


def test_rejected_rows_are_all_counted_though_only_some_are_listed(spark, tmp_path):
    ids, times = [1] * 3_000 + [None] * 1_475, ["soon"] * 25 + ["2026-03-01"] * 4_450
    twin = with_events(tmp_path / "p", {"user_id": ids, "timestamp": times, "amount": ids})
    with open_workspace(twin) as work:
        run_steps(work, "rejected_rows")
    assert work["source_files"]["rejected"].sum() == 1_500
    assert len(work["rejected_rows"]) == 1_000


def test_nanoseconds_that_may_be_on_a_local_clock_are_refused(spark, tmp_path):
    with pytest.raises(UserError, match="NANOS"):
        read_events(with_events(tmp_path / "p", STORED["nanoseconds"]))


def shop(folder):
    """One experiment that has ended and one that runs, with names that need quoting."""
    random, ids = np.random.default_rng(3), np.arange(400)
    start = pd.to_datetime(np.where(ids < 200, "2026-01-01", "2026-03-01"))
    assignments = pd.DataFrame(
        {"user_id": ids, "experiment": np.where(ids < 200, "010", "late's")}
        | {"variant": np.where(ids % 2, "control", "new"), "timestamp": start}
    )
    events = assignments[["user_id", "timestamp"]].assign(
        event="b\\u'y ${x}", amount=random.lognormal(size=400), is_bot=ids % 10 == 0
    )
    events["timestamp"] += pd.to_timedelta(random.integers(0, 5 * 24, 400), unit="h")
    config = {
        "metrics": {"sp`e.nt ${x}": {"type": "mean", "event": "b\\u'y ${x}", "value": "amount"}},
        "experiments": {"010": {"end": "2026-01-10"}},
        "as_of": "2026-03-10",
        "sources": {"events": {"query": "select * from source where not is_bot"}},
    }
    return write_project(folder, config, assignments=assignments, events=events), events


def test_a_catalog_table_is_refreshed_by_what_changed_in_it(spark, tmp_path):
    folder, events = shop(tmp_path / "a shop {1}")

    def deliver(rows):
        rows.to_parquet(folder / "events.parquet")
        spark.createDataFrame(pa.table(rows)).write.saveAsTable("events", mode="overwrite")

    table = {"table": "events", "query": "select * from source where not is_bot"}
    twin = spark_twin(
        folder, sources={"assignments": {"path": "assignments.parquet"}, "events": table}
    )
    deliver(events)
    done = CliRunner().invoke(app, ["run", str(twin)], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    assert_same(read_published(twin), published(folder), but=["source_files"])

    # Neither the number of rows nor their times change, and the rows come in another order.
    events.loc[399, "amount"] = 1000
    deliver(events[::-1].reset_index(drop=True))
    assert run_and_publish(twin).tables["runs"]["recomputed"].iloc[-1] == "late's"
    assert_same(read_published(twin), published(folder), but=["source_files"])

    shutil.rmtree(twin / "output" / "spark")
    shutil.rmtree(twin / ".ab" / "spark")
    assert run_and_publish(twin).tables["runs"]["recomputed"].iloc[-1] == "010\nlate's"
    assert_same(read_published(twin), published(folder), but=["source_files"])

    deliver(events[200:].reset_index(drop=True))
    with pytest.raises(UserError, match=r"events \(2026-01-01\).*gone or emptied since.*'010'"):
        run_and_publish(twin)


def test_a_users_own_folder_named_user_metrics_is_not_replaced(spark, tmp_path):
    rows = pd.DataFrame({"user_id": [1, 2], "experiment": "e", "variant": ["control", "new"]})
    config = "metrics: {spent: {type: mean, column: spent}}"
    folder = write_project(tmp_path / "shop", config, assignments=rows.assign(spent=1))
    (tmp_path / "lake" / "user_metrics").mkdir(parents=True)
    rows.to_parquet(theirs := tmp_path / "lake" / "user_metrics" / "theirs.parquet")
    with pytest.raises(UserError, match="user_metrics was not written by ab-pipeline"):
        run_and_publish(spark_twin(folder, spark={"folder": "../lake"}))
    assert theirs.exists()


def test_explain_tells_the_same_story(spark, tmp_path):
    folder, _ = shop(tmp_path / "shop")
    found, expected = (
        CliRunner().invoke(app, ["explain", "010", "7", "--project", str(project)]).output
        for project in (spark_twin(folder), folder)
    )
    assert found == expected and "counted" in found


def test_bart_gets_the_first_users_of_the_same_random_order_and_no_more(spark, tmp_path):
    ids = np.arange(6000)
    users = pd.DataFrame({"user_id": ids, "age": ids % 50, "spent": ids % 7, "experiment": "e"})
    config = {
        "metrics": {"spent": {"type": "mean", "column": "spent"}},
        "defaults": {"covariates": ["age"], "bart_users": 1000},
    }
    assignments = users.assign(variant=np.where(ids % 2, "control", "new"))
    folder, samples = write_project(tmp_path / "p", config, assignments=assignments), []
    for project in (spark_twin(folder), folder):
        with open_workspace(project) as work:
            samples.append(users_of(run_steps(work, "user_metrics"), "e", "spent"))
    pd.testing.assert_frame_equal(samples[0], samples[1][:5000])
