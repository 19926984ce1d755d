"""Columns, rejected rows, and what stops a run."""

import gzip
import io
from datetime import datetime

import openpyxl
import pyarrow as pa
import pytest

from ab_pipeline.errors import UserError
from tests.reading import forms
from tests.reading.helpers import load

HEADER = "user_id,event,timestamp,note\n"
ARMS = "user_id,experiment,variant\n"
TOTALS = "experiment,variant,users,conversions\n"


def good(count, start=0):
    return "".join(f"{user},view,2026-03-01,x\n" for user in range(start, start + count))


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("9,view,2026-03-01,x,extra", "the header has 4 fields and this row has 5"),
        ("9,view", "the header has 4 fields and this row has 2"),
        ('9,view,2026-03-01,"open', "a quote is opened and not closed"),
        ('9,"view,2026-03-01,x', "a quote is opened and not closed"),
        (
            "9,view,yesterday,x",
            "'timestamp' holds 'yesterday', which is not a date, or a date and time",
        ),
        ("9,,2026-03-01,x", "'event' is empty"),
        ("null,view,2026-03-01,x", "the user id is missing"),
    ],
)
@pytest.mark.parametrize("before", [3, 300])
def test_a_bad_row_is_listed_with_its_line_and_takes_no_other_with_it(
    tmp_path, row, reason, before
):
    text = "Title\n" + HEADER + good(before) + "\n" + row + "\n" + good(50, 1000)
    loaded = load(tmp_path, "events", {"e.csv": text})
    assert loaded.rejected == [(before + 4, reason)]
    assert len(loaded.rows()) == before + 50
    assert loaded.source.files[["file", "rows", "rejected"]].values.tolist() == [
        ["e.csv", before + 50, 1]
    ]


@pytest.mark.parametrize("block", [7, 64, 700, 1000])
def test_lines_are_true_wherever_a_block_ends(tmp_path, monkeypatch, block):
    monkeypatch.setattr("ab_pipeline.sources.formats.text.BLOCK", block)
    text = HEADER + (good(30) + '7,view,2026-03-01,"a\nb,c\n""d"""\n') * 10 + "oops\n" + good(2)
    loaded = load(tmp_path, "events", {"e.csv": text}, {"note": "text"})
    assert [line for line, _ in loaded.rejected] == [332]
    assert loaded.column("note").count('a\nb,c\n"d"') == 10
    assert len(loaded.rows()) == 312


def test_a_broken_json_line_is_listed_with_its_line(tmp_path):
    text = '{"user_id": 1}\n\n{"user_id": 2\n{"user_id": 3}\n{"other": 4}\n'
    loaded = load(tmp_path, "users", {"u.jsonl": text})
    assert loaded.column("user_id") == ["1", "3"]
    assert loaded.rejected == [(3, "it is not a valid JSON object"), (5, "the user id is missing")]


def test_a_sheets_rejected_row_has_the_number_that_excel_shows(tmp_path):
    book = forms.workbook([[], [], [None, "user_id", "age"], [None, 1, 30], [None, None, 31]])
    assert load(tmp_path, "users", {"u.xlsx": book}).rejected == [(5, "the user id is missing")]


def test_an_error_cell_in_a_sheet_is_not_taken_for_an_empty_one(tmp_path):
    book = forms.workbook([["user_id", "x"], [1, 5], [2, "#DIV/0!"], [3, "#N/A"]])
    loaded = load(tmp_path, "users", {"u.xlsx": book}, {"x": "number"})
    assert loaded.rejected == [(3, "'x' holds '#DIV/0!', which is not a number")]
    assert loaded.column("x") == [5, None]


def test_too_many_unreadable_rows_stop_the_run_unless_allowed(tmp_path):
    files = {"e.csv": HEADER + good(97) + "9,view,never,x\n" * 3}
    with pytest.raises(UserError, match=r"e\.csv, line 99: .*'never'.* 3 cannot be read \(3\.0%\)"):
        load(tmp_path, "events", files)
    assert len(load(tmp_path, "events", files, max_rejected="3%").rejected) == 3


def test_one_unreadable_file_among_many_good_ones_stops_the_run(tmp_path):
    files = {"1.csv": HEADER + good(5000), "2.csv": HEADER + "9,view,never,x\n" * 25}
    with pytest.raises(UserError, match=r"2\.csv, line 2: .*Most rows of this file"):
        load(tmp_path, "events", files)


def test_rows_that_only_lack_an_id_or_variant_never_stop_the_run(tmp_path):
    text = ARMS + "1,e,NA\n2,e,\n3,,null\nnan,e,a\n,e,a\n6,e,none\n"
    loaded = load(tmp_path, "assignments", {"a.csv": text})
    assert loaded.rows("user_id, variant") == [("6", "none")]
    assert [line for line, _ in loaded.rejected] == [2, 3, 4, 5, 6]


def test_na_is_a_variant_in_the_experiment_that_names_it(tmp_path):
    project = {"experiments": {"Regions": {"control": "NA"}}}
    loaded = load(
        tmp_path, "assignments", {"a.csv": ARMS + "1,regions,NA\n2,other,NA\n"}, project=project
    )
    assert loaded.rows("user_id, variant") == [("1", "NA")]


def test_text_in_the_value_column_of_another_event_rejects_nothing(tmp_path):
    text = (
        "user_id,event,timestamp,value\n"
        + "1,search,2026-03-01,red shoes\n" * 5
        + "2,Buy,2026-03-01,5\n"
    )
    project = {"metrics": {"m": {"type": "mean", "event": "buy", "value": "value"}}}
    loaded = load(tmp_path, "events", {"e.csv": text}, {"value": "number"}, project)
    assert loaded.column("value") == [None] * 5 + [5]


def test_a_value_that_a_trigger_compares_is_read_as_strictly_as_a_metrics(tmp_path):
    text = 'user_id,event,timestamp,value\n1,cart,2026-03-01,"1,234"\n2,buy,2026-03-01,5\n'
    project = {
        "metrics": {"m": {"type": "mean", "event": "buy", "value": "value"}},
        "defaults": {"trigger": {"event": "cart", "where": {"value": {"above": 50}}}},
    }
    with pytest.raises(UserError, match="decimals or thousands"):
        load(tmp_path, "events", {"e.csv": text}, {"value": "number"}, project)


def test_columns_may_differ_in_order_and_grow_over_time(tmp_path):
    files = {"1.csv": "user_id,age\n1,30\n", "2.csv": "Country,AGE,userId\nFR,41,2\n", "3.csv": ""}
    loaded = load(tmp_path, "users", files, {"age": "number", "country": "text", "plan": "text"})
    assert loaded.rows() == [("1", 30, None, None), ("2", 41, "FR", None)]
    assert loaded.source.present == {"user_id", "age", "country"}


def test_a_json_property_is_found_by_its_path_even_if_it_comes_late(tmp_path):
    records = [{"user_id": 1}] * 50_001 + [
        {"user_id": 2, "cart": {"total": 5}, "paid": {"total": 4}}
    ]
    loaded = load(tmp_path, "users", {"u.jsonl": records}, {"cart.total": "number"})
    assert loaded.rows("distinct *") == [("1", None), ("2", 5)]
    with pytest.raises(UserError, match=r"'cart\.total' and 'paid\.total' could each be 'total'"):
        load(tmp_path, "users", {"u.jsonl": records[-1:]}, {"total": "number"})


def test_columns_and_constants_supply_what_the_file_calls_otherwise(tmp_path):
    block = {
        "columns": {"user_id": "uid", "variant": "experiment"},
        "constants": {"experiment": "gate"},
    }
    loaded = load(tmp_path, "assignments", {"a.csv": "UID,experiment\n1,a\n"}, **block)
    assert loaded.rows("user_id, experiment, variant, timestamp") == [("1", "gate", "a", None)]


@pytest.mark.parametrize(
    ("text", "block", "message"),
    [
        ("user_id,experiment,varient\n1,e,a\n", {}, "no column 'variant'. Did you mean 'varient'"),
        ("user_id,variant\n1,a\n", {}, "constants: {experiment"),
        (ARMS + "1,e,a\n", {"columns": {"timestamp": "at"}}, "no column 'at'"),
        (ARMS + "1,e,a\n", {"columns": {"timestmp": "at"}}, "Did you mean 'timestamp'"),
        (
            "uid,experiment,variant\n1,e,a\n",
            {"columns": {"uid": "user_id"}},
            "Write `user_id: uid`",
        ),
        ("user_id,experiment,variant,variant\n1,e,a,b\n", {}, "could each be 'variant'"),
        (ARMS, {"path": "b.csv"}, r"no file matches 'b.csv'. Did you mean 'a.csv'"),
    ],
)
def test_a_missing_column_or_file_gets_its_fix(tmp_path, text, block, message):
    with pytest.raises(UserError, match=message):
        load(tmp_path, "assignments", {"a.csv": text}, **block)


def test_assignments_with_no_ids_cannot_be_joined_to_events(tmp_path):
    sources = {"assignments": {"path": "a.csv"}, "events": {"path": "e.csv"}}
    project = {"sources": sources, "metrics": {"m": {"type": "mean", "event": "view"}}}
    with pytest.raises(UserError, match="no column 'user_id'"):
        load(tmp_path, "assignments", {"a.csv": "experiment,variant\ne,a\n"}, project=project)


@pytest.mark.parametrize(
    "content", [ARMS + "1,e,a\n", {"user_id": ["1"], "experiment": ["e"], "variant": ["a"]}]
)
def test_brackets_and_partitions_in_a_path_change_nothing(tmp_path, content):
    folder = tmp_path / "it's [1]"
    files = {"variant=x/e[1]": content, "variant=x/e1": ARMS + "2,e,b\n"}
    loaded = load(folder, "assignments", files, path="variant=x/e[1]")
    assert loaded.rows("user_id, variant") == [("1", "a")]


@pytest.mark.parametrize(
    "content", ["user_id,variant\n1,a\n", {"user_id": ["1"], "variant": ["a"]}]
)
def test_a_partition_folder_supplies_a_column_that_its_files_lack(tmp_path, content):
    files = {"d/experiment=x/part": content, "d/experiment=y%20z/part": content, "d/_SUCCESS": "?"}
    assert load(tmp_path, "assignments", files, path="d").column("experiment", "1") == ["x", "y z"]


def test_sparks_unfinished_files_are_not_read(tmp_path):
    files = {"d/part-0": "user_id\n1\n", "d/_temporary/0/part-1": "user_id\n2\n"}
    assert load(tmp_path, "users", files, path="d").column("user_id") == ["1"]


@pytest.mark.parametrize("path", ["d", "d/*/*.parquet"])
def test_a_delta_table_is_refused_because_its_folder_keeps_deleted_rows(tmp_path, path):
    files = {"d/day=1/a.parquet": {"user_id": [1]}, "d/_delta_log/0.json": [{"remove": {}}]}
    with pytest.raises(UserError, match="the Delta table d cannot be read"):
        load(tmp_path, "users", files, path=path)


@pytest.mark.parametrize("metric", ["Total revenue", "Average", "Total (USD)"])
def test_a_metric_named_like_a_footer_keeps_its_arms(tmp_path, metric):
    text = f"metric,{TOTALS}{metric},exp1,0,10,1\n{metric},exp1,1,10,2\n"
    text += f"{metric},exp1,Overall,20,3\nTotal users:,,,20,\n"
    loaded = load(tmp_path, "summaries", {"t.csv": text})
    assert loaded.rows("metric, variant") == [(metric, "0"), (metric, "1")]


def test_totals_keep_their_order_lines_and_spread(tmp_path):
    files = {
        "b.csv": "experiment,variant,users,mean,SD\n"
        'z,b,"1,200",2.5,3\nz,a,900,2,\nz,Total,2100,,\n',
        "a.parquet": {"experiment": ["y"], "variant": [0], "users": [10], "conversions": [1]},
    }
    assert load(tmp_path, "summaries", files).rows(
        "position, file, line, variant, metric, users, variance"
    ) == [
        (1, "b.csv", 2, "b", "conversion", 1200, 9),
        (2, "b.csv", 3, "a", "conversion", 900, None),
        (3, "a.parquet", None, "0", "conversion", 10, None),
    ]


@pytest.mark.parametrize(
    ("counts", "cause"),
    [
        ("-5,0", "must be whole"),
        ("10.5,1", "must be whole"),
        ("10,0.1", "conversions must be a whole number"),
        ("10,11", "more conversions than users"),
        ("10,", "neither conversions nor a mean"),
        (",1", "'users' is empty"),
        ("ten,1", "not a number"),
    ],
)
def test_impossible_totals_are_refused_with_their_line(tmp_path, counts, cause):
    with pytest.raises(UserError, match=rf"t\.csv, line 3: .*{cause}"):
        load(tmp_path, "summaries", {"t.csv": f"{TOTALS}e,a,10,1\ne,b,{counts}\n"})


def test_a_name_merged_over_its_arms_belongs_to_each(tmp_path):
    book = openpyxl.Workbook()
    for row in [TOTALS.strip().split(","), ["e", "a", 10, 1], [None, "b", 10, 2]]:
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(tmp_path / "t.xlsx")
    assert load(tmp_path, "summaries", {}, path="t.xlsx").rows("experiment, variant") == [
        ("e", "a"),
        ("e", "b"),
    ]


def test_two_sheets_with_the_columns_need_the_sheet_to_be_named(tmp_path):
    files = {"u.xlsx": forms.workbook([["user_id"], [1]], [["user_id"], [2]])}
    with pytest.raises(UserError, match="'Sheet' and 'Sheet1' all have the columns"):
        load(tmp_path, "users", files)
    assert load(tmp_path, "users", files, sheet="sheet1").rows() == [("2",)]


def test_a_sheet_that_lacks_a_later_column_is_not_passed_over(tmp_path):
    header, row = ["user_id", "event", "timestamp"], [1, "buy", "2026-03-01"]
    book = forms.workbook([header, row], [[*header, "event_id"], [*row, 7]])
    with pytest.raises(UserError, match="'Sheet' and 'Sheet1' all have the columns"):
        load(tmp_path, "events", {"e.xlsx": book})


def _far_cell():
    book, out = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"], book.active["XFD1048576"] = "user_id", "x"
    book.save(out)
    return out.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: "user_id\n1\n" + "x" * 20_000_000, "line 3: the line is past the limit"),
        (lambda: '{"user_id": 1}\n' + '{"a":' * 60 + "1" + "}" * 60, "line 2: it is nested past"),
        (
            lambda: '{"user_id": 1}\n' + '{"a":' + "[" * 100_000 + "]" * 100_000 + "}",
            "nested past the limit",
        ),
        (lambda: "user_id" + ",a" * 20_000 + "\n", "10,000 columns"),
        (_far_cell, "a sheet spans more than the limit"),
        (lambda: gzip.compress(("user_id\n" + good(9000)).encode())[:-200], "damaged or cut short"),
        (lambda: forms.parquet({"user_id": [1]})[:-20], "damaged or cut short"),
        (lambda: forms.workbook([["user_id"]])[:-200], "damaged or cut short"),
        (lambda: '[{"user_id": 1},\n{"user_id": 2', "line 2: it is not valid JSON"),
        (lambda: '[{"user_id": 1},\n{"user_id": 2},\n', "line 2: it is not valid JSON"),
        (lambda: forms.parquet(pa.table([[1], [2]], ["user_id"] * 2)), "two columns are named"),
        (lambda: bytes(range(256)) * 9, "bytes that are not text"),
    ],
)
def test_a_damaged_file_or_one_past_a_limit_is_refused(tmp_path, content, message):
    with pytest.raises(UserError, match=f"^export.*{message}"):
        load(tmp_path, "users", {"export": content()})


def test_a_time_out_of_range_is_quoted_as_it_was_written(tmp_path):
    loaded = load(tmp_path, "events", {"e.csv": HEADER + good(3) + "9,view,9999-12-31,x\n"})
    assert "holds '9999-12-31', which" in loaded.rejected[0][1]


def test_a_files_span_is_that_of_its_loaded_rows(tmp_path):
    text = HEADER + "1,view,03/01/2026,x\n1,view,02/13/2026,x\n,view,12/31/2026,x\n"
    span = load(tmp_path, "events", {"e.csv": text}).source.files.loc[0, ["first_at", "last_at"]]
    assert span.tolist() == [datetime(2026, 2, 13), datetime(2026, 3, 1)]


def test_a_nameless_first_arm_is_refused_where_the_first_row_is_the_control(tmp_path):
    files = {"t.csv": f"{TOTALS}e,,10,1\ne,b,10,2\ne,c,10,3\n"}
    assert load(tmp_path, "summaries", files).rejected == [(2, "the variant is missing")]
    with pytest.raises(UserError, match="line 2: the arm has no name"):
        load(tmp_path, "summaries", files, first_row_is_control=True)
