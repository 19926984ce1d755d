import uuid
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest

from tests.reading import forms
from tests.reading.helpers import load

AT = datetime(2026, 3, 14)
CLEAN = {"user_id": [1, 2], "event": ["view", "buy"], "timestamp": [AT, AT], "amount": [1.5, None]}
FIELDS = {"amount": "number"}
COLUMNS = "user_id, event, timestamp, amount"


def copies(folder):
    return list((folder / "cache").rglob("*.parquet"))


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"user_id": pa.array([1, 2], pa.int32())},
        {"event": pa.array(["view", "buy"]).dictionary_encode()},
        {"event": pa.array(["view", "buy"], pa.large_string())},
        {"timestamp": pa.array([AT, AT], pa.timestamp("ns"))},
        {"timestamp": pa.array([AT, AT], pa.timestamp("s"))},
        {"timestamp": pa.array([AT.replace(tzinfo=UTC)] * 2, pa.timestamp("ms", "Asia/Tokyo"))},
        {"timestamp": pa.array([AT.replace(tzinfo=UTC)] * 2, pa.timestamp("ns", "Asia/Tokyo"))},
        {"timestamp": [date(2026, 3, 14)] * 2},
        {"timestamp": [1773446400000] * 2},
        {"amount": [1.5, float("nan")]},
        {"amount": [Decimal("1.50"), None]},
    ],
)
def test_typed_parquet_is_read_where_it_lies(tmp_path, change):
    loaded = load(tmp_path, "events", {"e.parquet": CLEAN | change}, FIELDS)
    assert loaded.rows(COLUMNS) == [("1", "view", AT, 1.5), ("2", "buy", AT, None)]
    assert loaded.source.files.loc[0, ["first_at", "last_at"]].tolist() == [AT, AT]
    assert copies(tmp_path) == []


@pytest.mark.parametrize(
    "change",
    [
        {"event": [" view", "buy"]},
        {"user_id": ["1.0", "2"]},
        {"user_id": [1.0, 2.0]},
        {"user_id": [Decimal(1), Decimal(2)]},
        {"event": [b"view", b"buy"]},
        {"timestamp": ["14/03/2026", "2026-03-14"]},
        {"timestamp": [1773446400000, 1773446400]},
        {"amount": ["1,5", ""]},
        {"amount": [b"1.5", None]},
    ],
)
def test_parquet_that_needs_mending_gives_the_same_rows(tmp_path, change):
    loaded = load(tmp_path, "events", {"e.parquet": CLEAN | change}, FIELDS)
    expected = [("1", "view", AT, 1.5), ("2", "buy", AT, None)]
    assert loaded.rows("user_id::varchar, event, timestamp, amount") == expected


def test_rows_with_no_id_are_rejected_without_a_copy(tmp_path):
    change = {"user_id": [1, None], "timestamp": [AT, datetime(2027, 1, 1)]}
    loaded = load(tmp_path, "events", {"e.parquet": CLEAN | change})
    assert loaded.column("user_id") == ["1"]
    assert loaded.rejected == [(None, "the user id is missing")]
    assert loaded.source.files.loc[0, "last_at"] == AT
    assert copies(tmp_path) == []


@pytest.mark.parametrize(
    "change",
    [
        {"amount": [1.5, float("inf")]},
        {"amount": [None, [1.5]]},
        {"amount": [None, timedelta(seconds=5)]},
        {"timestamp": [AT, None]},
        {"timestamp": [AT, datetime(9999, 12, 31)]},
        {"event": ["view", None]},
        {"event": ["view", ""]},
        {"user_id": ["1", "NULL"]},
    ],
)
def test_a_bad_typed_value_rejects_its_row(tmp_path, change):
    loaded = load(tmp_path, "events", {"e.parquet": CLEAN | change}, FIELDS, max_rejected=0.5)
    assert (loaded.column("event"), len(loaded.rejected)) == (["view"], 1)


@pytest.mark.parametrize(
    ("last_id", "joined_as"),
    [("0", "BIGINT"), ("8" * 19, "BIGINT"), ("9" * 19, "VARCHAR"), ("1" * 20, "VARCHAR")]
    + [(text, "VARCHAR") for text in ("03", "+3", "3a", "-0", "1_000")],
)
def test_ids_are_joined_as_numbers_only_where_that_keeps_all_of_them(tmp_path, last_id, joined_as):
    files = {"a.parquet": {"user_id": [1]}, "b.parquet": {"user_id": [2], "plan": [" x"]}}
    files |= {"c.csv": f"user_id\n3\n{last_id}\n"}
    loaded = load(tmp_path, "users", files, {"plan": "text"})
    assert (loaded.id_type, loaded.column("user_id")) == (joined_as, sorted([*"123", last_id]))


def test_one_early_id_of_text_keeps_a_long_file_text(tmp_path):
    text = "user_id\n007\n" + "".join(f"{10**17 + n}\n" for n in range(600_000))
    assert load(tmp_path, "users", {"u.csv": text}).rows("min(user_id)") == [("007",)]


def test_ids_that_are_numbers_in_part_of_a_long_file_are_all_kept(tmp_path):
    ids = [str(10**17 + n) for n in range(1_200_000)]
    loaded = load(tmp_path, "users", {"u.csv": "\n".join(["user_id", *ids, "7.0", "NULL"])})
    assert loaded.id_type == "BIGINT"
    assert loaded.rows("count(distinct user_id), min(user_id::bigint)") == [(len(ids) + 1, 7)]


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (" " + "a1" * 16, "a1" * 16),
        ("a1" * 16 + "\t", "a1" * 16),
        ("A1" * 16, "a1" * 16),
        ("1" * 32 + ".00", "1" * 32),
        ("1" * 32 + ",00", "1" * 32),
        ("e\u0301" + "a1" * 16, "é" + "a1" * 16),
    ],
)
def test_a_long_id_is_mended_as_a_short_one_is(tmp_path, written, read):
    assert load(tmp_path, "users", {"u": {"user_id": [written]}}).column("user_id") == [read]


def test_an_unsigned_id_past_the_largest_bigint_is_kept(tmp_path):
    huge = {"user_id": pa.array([2**64 - 1], pa.uint64())}
    assert load(tmp_path, "users", {"d.parquet": huge}).column("user_id") == [str(2**64 - 1)]


def test_a_uuid_column_reads_as_its_usual_text(tmp_path):
    id = uuid.UUID(int=2**100 + 7)
    columns = {"user_id": pa.array([id.bytes], pa.uuid())}
    assert load(tmp_path, "users", {"u.parquet": columns}).column("user_id") == [str(id)]


def test_files_whose_types_differ_keep_their_values(tmp_path):
    files = {
        "a.parquet": {"user_id": [1], "x": [20]},
        "b.parquet": {"x": [Decimal("19.99")], "user_id": [2]},
    }
    assert load(tmp_path, "users", files, {"x": "number"}).column("x") == [20, 19.99]


def test_naive_times_follow_the_projects_zone_and_sparks_instants_do_not(tmp_path):
    files = {
        "naive.parquet": CLEAN,
        "pandas.parquet": forms.parquet(CLEAN, use_deprecated_int96_timestamps=True),
        "spark.parquet": forms.parquet(
            CLEAN, use_deprecated_int96_timestamps=True, store_schema=False
        ),
    }
    loaded = load(tmp_path, "events", files, project={"timezone": "Asia/Tokyo"})
    assert loaded.column("timestamp", "timestamp") == [datetime(2026, 3, 13, 15)] * 4 + [AT] * 2
