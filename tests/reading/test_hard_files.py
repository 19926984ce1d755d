"""Nested properties, encodings, zones and quotes: files that are easy to misread in silence."""

import json
from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from ab_pipeline.errors import UserError
from tests.projects import run_project
from tests.reading import forms
from tests.reading.helpers import cells, load


def pairs(**values):
    kinds = {str: "string_value", int: "int_value", float: "double_value"}
    empty = dict.fromkeys(kinds.values())
    return [{"key": k, "value": empty | {kinds[type(v)]: v}} for k, v in values.items()]


CARTS = [{"plan": "pro", "total": 20}, {"total": 1.234}]
TEXTS = {"user_id": [1, 2], "cart": list(map(json.dumps, CARTS))}
LISTS = {"user_id": [1, 2], "cart": [pairs(**cart) for cart in CARTS]}
MAPS = pa.array(
    [[(k, str(v)) for k, v in cart.items()] for cart in CARTS], pa.map_(pa.string(), pa.string())
)
NESTED = {
    "JSON in a CSV cell": forms.text(TEXTS),
    "JSON in a Parquet cell": TEXTS,
    "JSON in a JSON string": forms.records(TEXTS),
    "map": TEXTS | {"cart": MAPS},
    "pairs in Parquet": LISTS,
    "pairs in JSON": forms.records(LISTS),
}


@pytest.mark.parametrize("form", NESTED)
def test_a_nested_property_needs_no_query(tmp_path, form):
    fields = {"cart.total": "number", "plan": "text"}
    loaded = load(tmp_path, "users", {"u": NESTED[form]}, fields)
    assert loaded.rows() == [("1", 20, "pro"), ("2", 1.234, None)]


@pytest.mark.parametrize(
    ("content", "encoding", "city"),
    [
        ("user_id,city\n1,Москва\n".encode("cp1251"), "cp1251", "Москва"),
        ("user_id,city,note\n1,Zürich,".encode() + b"\xe9\n", "utf-8", "Zürich"),
    ],
)
def test_a_garbled_file_asks_for_its_encoding(tmp_path, content, encoding, city):
    with pytest.raises(UserError, match="name its `encoding`"):
        load(tmp_path, "users", {"u": content}, {"city": "text"})
    loaded = load(tmp_path, "users", {"u": content}, {"city": "text"}, encoding=encoding)
    assert loaded.column("city") == [city]


def test_a_blocks_zone_goes_before_the_projects_also_where_the_clocks_change(tmp_path):
    times = ["2026-03-29 01:59", "2026-03-29 03:00", "2026-10-25 01:59", "2026-10-25 02:30"]
    read = cells(
        tmp_path, "timestamp", times, timezone="Europe/Berlin", project={"timezone": "Asia/Tokyo"}
    )
    assert read == [
        datetime(2026, 3, 29, 0, 59),
        datetime(2026, 3, 29, 1),
        datetime(2026, 10, 24, 23, 59),
        datetime(2026, 10, 25, 1, 30),
    ]


def test_two_stray_quotes_swallow_no_rows(tmp_path):
    text = 'user_id,plan,term\n1,a,"big tv\n2,a,x\n3,a,tv 55"\n4,a,"two\nlines"\n'
    loaded = load(tmp_path, "users", {"u": text}, {"term": "text"})
    assert loaded.column("term") == ['"big tv', "x", 'tv 55"', "two\nlines"]


def test_a_formula_that_was_never_calculated_and_undefined_are_not_empty(tmp_path):
    book = forms.workbook([["user_id", "x"], [1, 5], [2, "=B2*2"], [3, "undefined"]])
    loaded = load(tmp_path, "users", {"u": book}, {"x": "number"}, max_rejected=0.9)
    assert [line for line, _ in loaded.rejected] == [3, 4]


def test_the_same_rows_under_two_extensions_stop_the_run(tmp_path):
    events = forms.SHOP["events"]
    with pytest.raises(UserError, match=r"march\.parquet: it has the same rows as march\.csv"):
        load(tmp_path, "events", {"march.csv": forms.text(events), "march.parquet": events})


def test_a_very_wide_decimal_keeps_its_value(tmp_path):
    columns = {"user_id": [1], "x": pa.array([Decimal(10)], pa.decimal256(76, 38))}
    assert load(tmp_path, "users", {"u": columns}, {"x": "number"}).column("x") == [10]


def test_numbers_and_flags_in_where_match_in_any_spelling(tmp_path):
    rows = ["19.9900,Y", '"19,99",on', "free,Y", "20,Y", "19.99,N"]
    events = "user_id,event,timestamp,price,paid\n"
    events += "".join(f"2,buy,2026-03-02,{row}\n" for row in rows)
    metric = {"type": "mean", "event": "buy", "where": {"price": "19.99", "paid": "true"}}
    arms = "user_id,experiment,variant\n1,e,control\n2,e,new"
    tables = run_project(tmp_path, {"metrics": {"m": metric}}, assignments=arms, events=events)
    assert tables.row("arm_statistics", variant="new").value == 2


@pytest.mark.parametrize("query", [None, "select user_id, paid * 2 as twice from source"])
def test_a_file_with_only_a_header_has_its_columns(tmp_path, query):
    name = "twice" if query else "paid"
    loaded = load(tmp_path, "users", {"u": "user_id,paid\n"}, {name: "number"}, query=query)
    assert (loaded.rows(), loaded.source.present) == ([], {"user_id", name})
