import tempfile
from datetime import datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ab_pipeline.errors import UserError
from tests.reading import forms
from tests.reading.forms import FORMS, scattered
from tests.reading.helpers import load

EVENTS = {
    "user_id": ["1", "2", "3"],
    "event": ["buy", "buy", "view"],
    "timestamp": [datetime(2026, 2, 28), datetime(2026, 3, 2), datetime(2026, 3, 13)],
    "amount": [9.0, 1000.5, 0.4],
    "is_bot": [False, True, False],
}
SETTINGS = {"day first": {"date_order": "day_first"}}


@pytest.mark.parametrize(
    ("condition", "users"),
    [
        ("not is_bot", ["1", "3"]),
        ("amount > 10", ["2"]),
        ("amount <> 0", ["1", "2", "3"]),
        ("amount * 2 between 10 and 20", ["1"]),
        ("timestamp >= '2026-03-01'", ["2", "3"]),
        ("timestamp::date = date '2026-03-02'", ["2"]),
        ("user_id not in (1, 3)", ["2"]),
        ("user_id like '1%' or source.event = 'view'", ["1", "3"]),
    ],
)
@pytest.mark.parametrize(
    "form",
    [
        "Parquet",
        "JSON Lines",
        "day first",
        "semicolons and decimal commas",
        "header case and spaces",
    ],
)
def test_a_filter_means_the_same_in_every_format(tmp_path, form, condition, users):
    query = f"select * from source where {condition}"
    loaded = load(
        tmp_path, "events", {"e": FORMS[form](EVENTS)}, query=query, **SETTINGS.get(form, {})
    )
    assert loaded.column("user_id") == users


def test_a_query_may_make_and_replace_columns_and_rows_keep_their_lines(tmp_path):
    text = "uid,kind,at,amount\n1,buy,2026-03-01,250\n2,buy,never,1\n3,buy,2026-03-01,100\n"
    query = """select uid as user_id, upper(kind) as event, "at" as timestamp, amount,
        amount / 100 as amount from source"""
    loaded = load(tmp_path, "events", {"e.csv": text}, {"amount": "number"}, query=query)
    assert loaded.rows("event, amount") == [("BUY", 1), ("BUY", 2.5)]
    assert [line for line, _ in loaded.rejected] == [3]


def test_a_row_that_the_query_cannot_judge_is_rejected_not_dropped(tmp_path):
    files = {"u.csv": "user_id,age\n1,30\n2,thirty\n3,40\n"}
    loaded = load(tmp_path, "users", files, query="from source where age > 18")
    assert loaded.rejected == [(3, "'age' holds 'thirty', which is not a number")]


@pytest.mark.parametrize("plan", ["properties.plan", "properties->>'plan'", "plan"])
def test_a_query_reaches_nested_properties(tmp_path, plan):
    records = [{"user_id": 1, "properties": {"plan": "pro"}}, {"user_id": 2, "properties": {}}]
    loaded = load(
        tmp_path, "users", {"u.jsonl": records}, query=f"from source where ({plan}) = 'pro'"
    )
    assert loaded.column("user_id") == ["1"]


def test_a_query_reaches_json_in_a_cell(tmp_path):
    text = forms.text({"user_id": [1, 2], "properties": ['{"plan": "pro"}', "{}"]})
    query = "from source where (properties->>'plan') = 'pro'"
    assert load(tmp_path, "users", {"u.csv": text}, query=query).column("user_id") == ["1"]


def test_a_change_to_a_file_that_the_query_names_is_noticed(tmp_path):
    query = "select * from source anti join 'staff.csv' using (user_id)"
    for staff, left in {"User Id\n1.0\n": ["2", "3"], "user_id\n2\n3\n": ["1"]}.items():
        files = {"u.parquet": {"user_id": [1, 2, 3]}, "staff.csv": staff}
        assert (
            load(tmp_path, "users", files, path="u.parquet", query=query).column("user_id") == left
        )


def test_a_query_across_rows_sees_one_whole_file(tmp_path):
    query = """select test as experiment, 'a' as variant, sum(n_a) as users, 1 as conversions
        from source group by all
        union all select test, 'b', sum(n_b), 2 from source group by all"""
    loaded = load(tmp_path, "summaries", {"t.csv": "test,n_a,n_b\nx,10,20\nx,5,7\n"}, query=query)
    assert loaded.rows("variant, users, line") == [("a", 15, None), ("b", 27, None)]


def test_older_files_without_the_column_are_not_silently_filtered_out(tmp_path):
    files = {"new.csv": "user_id,is_bot\n1,no\n2,yes\n", "old.csv": "user_id\n3\n"}
    with pytest.raises(UserError, match=r"old\.csv: the file has no column 'is_bot'"):
        load(tmp_path, "users", files, query="from source where not is_bot")
    loaded = load(tmp_path, "users", files, query="from source where is_bot is not true")
    assert loaded.column("user_id") == ["1", "3"]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("selec * form source", "query: "),
        ("drop table source", "write one select"),
        ("from source; from source", "write one select"),
        ("from source where agee is null", "no file has a column 'agee'. Did you mean 'age'"),
        ("from source where nonsense(age)", "nonsense"),
        ("from source where joined > '05/01/2026'", "date_order"),
        ("from source using sample 50%", "a sample changes from run to run"),
        ("from source where joined > '2026-01-05'", "date_order"),
        ("from source where random() < 0.5", "changes from run to run"),
        ("from source where joined::date < current_date", "changes from run to run"),
        ("from source, read_csv('other.csv')", "name another file in quotes"),
        ("from source anti join 'staff.csv' using (user_id)", "no file matches 'staff.csv'"),
        ("select age from source", "no column 'user_id' after the query"),
    ],
)
def test_a_mistake_in_a_query_gets_one_message(tmp_path, query, message):
    with pytest.raises(UserError, match=message):
        load(
            tmp_path,
            "users",
            {"u.csv": "user_id,age,floor_age,joined\n1,9,18,01/02/2026\n"},
            query=query,
        )


@pytest.mark.parametrize(
    ("cells", "condition"),
    [
        (["9", "100"], "x > '18'"),
        (["9", "100"], "greatest(x, 10) > 10"),
        (["1.0", "0.0"], "x is not true"),
        (["TRUE", "NA"], "not coalesce(x, false)"),
        (["off", "on"], "x"),
        (["14/03/2026", "15/03/2026"], "x <> '2026-03-14'"),
        (["999", "1,000.00"], "x::int = 1000"),
        (["many", "7"], "try_cast(x as int) = 7"),
        (["9007199254740992", "9007199254740993"], "x::bigint % 2 = 1"),
        (["2026-03-01T09:00", "2026-03-01 12:00"], "x >= since"),
    ],
)
def test_text_is_compared_as_the_value_that_it_spells(tmp_path, cells, condition):
    text = forms.text({"user_id": [1, 2], "x": cells, "since": ["2026-03-01 10:00"] * 2})
    loaded = load(tmp_path, "users", {"u.csv": text}, query=f"from source where {condition}")
    assert (loaded.column("user_id"), loaded.rejected) == (["2"], [])


def test_times_are_ordered_by_their_instant_whatever_their_offset(tmp_path):
    files = {
        "e.csv": "user_id,event,timestamp\n1,a,2026-03-01T12:00+09:00\n1,a,2026-03-01T10:00Z\n",
        "entries.csv": "user_id,since\n1,2026-03-01 09:00\n",
    }
    for query, hour in {
        "select user_id, event, min(timestamp) as timestamp from source group by all": 3,
        "from source join 'entries.csv' e using (user_id) where timestamp > e.since": 10,
    }.items():
        loaded = load(tmp_path, "events", files, path="e.csv", query=query)
        assert loaded.column("timestamp") == [datetime(2026, 3, 1, hour)]


@pytest.mark.parametrize(
    "cells", [["9", "10"], ["EUR 9", "EUR 10"], ["Mar 9 2026", "Apr 1 2026"], ["a", "b"]]
)
@pytest.mark.parametrize(
    "query",
    [
        "select arg_max(user_id, x) as user_id from source",
        "from source where x = (select max(x) from source)",
        "with later as (from source) from later order by x desc limit 1",
        "from source where x > y",
    ],
)
def test_values_are_put_in_the_order_of_what_they_spell(tmp_path, cells, query):
    files = {"u.csv": forms.text({"user_id": [1, 2], "x": cells, "y": [cells[0]] * 2})}
    assert load(tmp_path, "users", files, query=query).column("user_id") == ["2"]


def test_numbers_among_words_are_never_put_in_alphabetical_order(tmp_path):
    files = {"u.csv": "user_id,x\n1,9\n1,10\n1,many\n"}
    with pytest.raises(UserError, match="alphabetical order"):
        load(tmp_path, "users", files, query="select user_id, max(x) from source group by all")


def test_a_query_sees_a_property_however_each_record_spells_it(tmp_path):
    files = {"u.jsonl": [{"userId": 1, "Plan": "a"}, {"user_id": 2, "plan": "b"}]}
    query = "from source where plan <> 'c' and user_id <> 3"
    assert load(tmp_path, "users", files, {"plan": "text"}, query=query).rows() == [
        ("1", "a"),
        ("2", "b"),
    ]


ACROSS_ROWS = {
    "select distinct user_id, event, timestamp, amount from source": set,
    """select user_id, 'last' as event, max(timestamp) as timestamp, max(amount) as amount
    from source group by user_id""": lambda rows: [
        (user, "last", *(max(row[i] for row in rows if row[0] == user) for i in (2, 3)))
        for user in {row[0] for row in rows}
    ],
    """with numbered as (select *, rank() over (partition by user_id order by timestamp) as place
    from source) select * from numbered where place = 1""": lambda rows: [
        row for row in rows if row[2] == min(other[2] for other in rows if other[0] == row[0])
    ],
}
REPEATING_ROWS = st.lists(
    st.tuples(
        st.sampled_from(["1", "01", "a"]),
        st.sampled_from(["view", "buy"]),
        st.sampled_from([datetime(2026, 3, 9, 23), datetime(2026, 3, 10, 1)]),
        st.sampled_from([9.0, 10.5, 1.234]),
    ),
    min_size=1,
    max_size=12,
)


@pytest.mark.parametrize("query", ACROSS_ROWS, ids=["distinct", "group", "window"])
@settings(max_examples=8)
@given(REPEATING_ROWS, st.data())
def test_split_and_format_never_change_a_query_across_rows(query, rows, data):
    names = ["user_id", "event", "timestamp", "amount"]
    with tempfile.TemporaryDirectory() as folder:
        files = scattered(data, names, rows)
        loaded = load(Path(folder), "events", files, {"amount": "number"}, query=query)
        assert loaded.rows(", ".join(names)) == sorted(ACROSS_ROWS[query](rows))


def test_a_new_file_changes_the_reading_of_every_file_of_a_grouping_query(tmp_path):
    query = "select user_id, sum(paid) as paid from source group by all"
    block = {"fields": {"paid": "number"}, "path": "*.csv", "query": query}
    first = load(tmp_path, "users", {"1.csv": "user_id,paid\n1,5\n"}, **block).source
    second = load(tmp_path, "users", {"2.csv": "user_id,paid\n1,7\n"}, **block)
    assert second.rows() == [("1", 12)]
    assert not set(first.readings) & set(second.source.readings)


@pytest.mark.parametrize("staff", ["staff", "staff/*.csv"])
def test_a_join_takes_a_folder_or_a_glob_and_its_files_are_listed(tmp_path, staff):
    files = {"u": "user_id\n1\n2\n3\n", "staff/a.csv": "user_id\n1\n", "staff/b.csv": "UserId\n3\n"}
    query = f"from source anti join '{staff}' using (user_id)"
    loaded = load(tmp_path, "users", files, path="u", query=query)
    assert loaded.column("user_id") == ["2"]
    assert loaded.source.files["file"].tolist() == list(files)


@pytest.mark.parametrize(
    "query", ["from source where paid > 0", "select user_id, paid * 2 as paid from source"]
)
def test_a_query_does_not_hide_a_mix_of_currencies(tmp_path, query):
    files = {"a.csv": "user_id,paid\n1,$5\n2,7 €\n"}
    with pytest.raises(UserError, match="'paid' mixes currencies"):
        load(tmp_path, "users", files, {"paid": "number"}, query=query)
