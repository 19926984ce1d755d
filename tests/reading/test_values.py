from datetime import datetime, timedelta

import pyarrow as pa
import pytest

from ab_pipeline.errors import UserError
from tests.reading.helpers import cells, load

NOON = datetime(2026, 3, 14, 12, 30)


@pytest.mark.parametrize(
    ("written", "number"),
    {
        "19.99": 19.99,
        "19,99": 19.99,
        "1,234.50": 1234.5,
        "1.234,50": 1234.5,
        "1 234,50": 1234.5,
        "1\u202f234": 1234,
        "1'234.50": 1234.5,
        "1,234,567": 1234567,
        "1.234.567": 1234567,
        "12,34,567.5": 1234567.5,
        "0,125": 0.125,
        "1234,567": 1234.567,
        "$1,234": 1234,
        "-$5.25": -5.25,
        "$-5.25": -5.25,
        "($5.25)": -5.25,
        "5.25-": -5.25,
        "−5": -5,
        "１２．５": 12.5,
        "12,50\xa0€": 12.5,
        "R$ 7,5": 7.5,
        "EUR 3": 3,
        " $ -   ": 0,
        "- €": 0,
        "12.5%": 0.125,
        "1e5": 100000,
        "1,5E+03": 1500,
        " 7 ": 7,
        "": None,
        "NA": None,
        "nan": None,
        "#N/A": None,
        "NULL": None,
    }.items(),
)
def test_a_number_is_read_as_people_write_it(tmp_path, written, number):
    assert cells(tmp_path, "number", [written]) == [number]


@pytest.mark.parametrize(
    "written", ["12 ms", "1,2,3", "inf", "1e999", "(5", "1_000", "5k", "$", "1 2"]
)
def test_what_is_no_number_rejects_its_row(tmp_path, written):
    assert cells(tmp_path, "number", ["1", written, "3"]) == [1, 3]


@pytest.mark.parametrize(
    ("values", "settings", "numbers"),
    [
        (["1,234", "2.5"], {}, [1234, 2.5]),
        (["1,234", "2,5"], {}, [1.234, 2.5]),
        (["1.234", "2,5"], {}, [1234, 2.5]),
        (["1.234", "25"], {}, [1.234, 25]),
        (["1.234", "0.125"], {"separator": ";"}, [1.234, 0.125]),
        (["1,234"], {"decimal": "point"}, [1234]),
        (["1,234"], {"decimal": "comma"}, [1.234]),
        (["1.234"], {"decimal": "comma"}, [1234]),
    ],
)
def test_other_values_or_the_setting_settle_the_decimal_mark(tmp_path, values, settings, numbers):
    assert cells(tmp_path, "number", values, **settings) == numbers


@pytest.mark.parametrize(
    ("values", "separator"),
    [(["1,234", "5"], ","), (["1.234"], ";"), (["1,234", "1.5", "2,5"], ",")],
)
def test_a_number_with_two_readings_names_the_column_and_the_setting(tmp_path, values, separator):
    with pytest.raises(UserError, match=r"a\.csv, line 2: the column 'cell'.*`decimal: comma`"):
        cells(tmp_path, "number", values, separator)


def test_a_typed_number_is_never_taken_for_thousands(tmp_path):
    records = [{"user_id": "a", "x": 1.234}, {"user_id": "b", "x": "2,5"}]
    assert load(tmp_path, "users", {"u.jsonl": records}, {"x": "number"}).column("x") == [
        1.234,
        2.5,
    ]
    assert load(tmp_path, "users", {"u.jsonl": records}, {"x": "text"}).column("x")[0] == "1.234"


@pytest.mark.parametrize(
    "written",
    [
        "2026-03-14 12:30:00",
        "2026-03-14T12:30",
        "2026-03-14T12:30:00.000000000Z",
        "2026-03-14T14:30:00+02:00",
        "2026-03-14 18:00:00 +0530",
        "2026-03-14 07:30:00-05",
        "2026-03-14 12:30:00.000 UTC",
        "2026-03-14 04:30:00 PST",
        "2026-03-14 13:30:00 Europe/Paris",
        "2026-03-14T13:30:00+01:00[Europe/Paris]",
        "2026/3/14 12:30",
        "14/03/2026 12:30",
        "14.03.2026 12:30:00",
        "14-03-26 12:30",
        "3/14/2026 12:30 PM",
        "3/14/26, 12:30:00\u202fpm",
        "14 Mar 2026 12:30",
        "14-Mar-26 12:30",
        "March 14th, 2026 at 12:30 p.m.",
        "Sat, 14 Mar 2026 12:30:00 GMT",
        "Sat Mar 14 2026 13:30:00 GMT+0100 (Central European Standard Time)",
        "20260314T123000Z",
        "20260314123000",
        "1773491400",
        "1773491400.0",
        "1773491400000",
        "1773491400000000",
        "1773491400000000000",
        "46095.5208333333",
    ],
)
def test_a_timestamp_is_read_alone_and_among_other_spellings(tmp_path, written):
    assert cells(tmp_path, "timestamp", [written]) == [NOON]
    assert cells(tmp_path, "timestamp", [written, "Mar 14, 2026 12:30"]) == [NOON, NOON]


@pytest.mark.parametrize(
    ("written", "hour"), [("12:05 AM", 0), ("12:05 PM", 12), ("1:05 PM", 13), ("1:05am", 1)]
)
def test_the_twelve_hour_clock_is_read(tmp_path, written, hour):
    assert cells(tmp_path, "timestamp", [f"2026-03-14 {written}"]) == [
        datetime(2026, 3, 14, hour, 5)
    ]


@pytest.mark.parametrize(
    "written",
    [
        "",
        "soon",
        "2026-02-30",
        "13/13/2026",
        "2026-03-14 25:00",
        "2026-03-14 12:30 CST",
        "2026-03-14 12:30 Mars/Olympus",
        "9999-12-31",
        "0",
        "12:30",
        "1.77349E+12",
        "99999999999999999999",
    ],
)
def test_what_is_no_moment_rejects_its_row(tmp_path, written):
    assert (
        cells(tmp_path, "timestamp", ["2026-03-14 12:30", written, "2026-03-14 12:30"])
        == [NOON] * 2
    )


@pytest.mark.parametrize(
    "values",
    [
        ["2026-03-14 08:30"],
        ["03/14/2026 8:30 AM"],
        ["2026-03-14T12:30Z"],
        ["1773491400"],
        ["2026-03-14 08:30", "2026-03-14T12:30Z", "1773491400"],
    ],
)
def test_the_projects_zone_applies_only_to_times_with_no_offset(tmp_path, values):
    read = cells(tmp_path, "timestamp", values, project={"timezone": "America/New_York"})
    assert read == [NOON] * len(values)


@pytest.mark.parametrize(
    ("later", "settings", "first"),
    [
        ("13/02/2026", {}, datetime(2026, 2, 1)),
        ("02/13/2026", {}, datetime(2026, 1, 2)),
        ("03/03/2026", {"date_order": "day_first"}, datetime(2026, 2, 1)),
        ("03/03/2026", {"date_order": "month_first"}, datetime(2026, 1, 2)),
    ],
)
def test_a_later_date_or_the_setting_settles_the_order(tmp_path, later, settings, first):
    assert cells(tmp_path, "timestamp", ["01/02/2026", later], **settings)[0] == first


@pytest.mark.parametrize("others", [[], ["13/02/2026", "02/13/2026"]])
def test_dates_with_two_readings_name_the_column_and_the_setting(tmp_path, others):
    with pytest.raises(UserError, match=r"line 2: the column 'timestamp'.*date_order: month_first"):
        cells(tmp_path, "timestamp", ["01/02/2026", *others])


def test_a_setting_that_the_file_disproves_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"line 3.*'13/02/2026'.*does not fit"):
        cells(tmp_path, "timestamp", ["01/02/2026", "13/02/2026"], date_order="month_first")


def test_flags_are_read_in_any_spelling(tmp_path):
    written = ["TRUE", "false", "Yes", " no", "Y", "1", "0.0", "1,0", "", "NA"]
    assert cells(tmp_path, "flag", written) == [1, 0, 1, 0, 1, 1, 0, 1, None, None]


@pytest.mark.parametrize(
    "files",
    [
        {"u.csv": "user_id,bought\n1,0\n2,2\n"},
        {"u.parquet": {"user_id": [1, 2], "bought": [0, 2]}},
        {"u.parquet": {"user_id": [1, 2], "bought": [0.0, 2.0]}},
    ],
)
def test_a_flag_of_two_names_the_column_and_the_value(tmp_path, files):
    with pytest.raises(UserError, match="column 'bought' holds '2'"):
        load(tmp_path, "users", files, {"bought": "flag"})


def test_ids_are_text_but_a_whole_number_loses_its_decimals(tmp_path):
    text = 'user_id\n007\n7\n1e5\n100000\n10522.0\n"10,523"\n12345678901234567890\n1.10\n'
    ids = load(tmp_path, "users", {"u.csv": text}).column("user_id")
    assert set(ids) == {
        "007",
        "7",
        "1e5",
        "100000",
        "10522",
        "10523",
        "12345678901234567890",
        "1.10",
    }


@pytest.mark.parametrize(
    "files",
    [
        {"u.csv": "user_id\n1\n2\n1.23457E+19\n"},
        {"u.parquet": {"user_id": [1.0, 2.0, 1.2345678901234567e19]}},
        {"u.jsonl": [{"user_id": 1}, {"user_id": 2.0}, {"user_id": 1.2345678901234567e19}]},
    ],
)
def test_an_id_that_was_rounded_is_rejected(tmp_path, files):
    loaded = load(tmp_path, "users", files)
    assert loaded.column("user_id") == ["1", "2"]
    assert "lost digits" in loaded.rejected[0][1]


def test_a_round_id_is_read_as_r_writes_it(tmp_path):
    loaded = load(tmp_path, "users", {"u.csv": '"","user_id"\n"1",99999\n"2",1e+05\n"3",3e+06\n'})
    assert loaded.column("user_id") == ["100000", "3000000", "99999"]


def test_long_json_ids_do_not_collide(tmp_path):
    ids = [12345678901234567890123, 12345678901234567890124]
    loaded = load(tmp_path, "users", {"u.jsonl": [{"user_id": id} for id in ids]})
    assert loaded.column("user_id") == [str(id) for id in ids]


def test_in_an_attribute_na_is_text_and_accents_have_one_spelling(tmp_path):
    written = ["NA", "", "Cafe\u0301", "\xa0Café ", "010"]
    assert cells(tmp_path, "text", written) == ["NA", None, "Café", "Café", "010"]


def test_whole_floats_are_text_without_decimals(tmp_path):
    columns = {"user_id": [1, 2, 3], "tier": pa.array([3.0, 2.5, float("nan")])}
    loaded = load(tmp_path, "users", {"u.parquet": columns}, {"tier": "text"})
    assert loaded.column("tier") == ["3", "2.5", None]


def test_a_value_that_changes_type_after_a_million_rows_is_read_as_written(tmp_path):
    early = b"user_id,amount,city\n" + b"1,20,Rome\n" * 1_000_000
    late = "007,19.99,Zürich\nabc,5,Bern\n".encode("cp1252")
    loaded = load(tmp_path, "users", {"u.csv": early + late}, {"amount": "number", "city": "text"})
    assert loaded.rows("distinct *") == [
        ("007", 19.99, "Zürich"),
        ("1", 20, "Rome"),
        ("abc", 5, "Bern"),
    ]


def test_a_column_that_mixes_currencies_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"line 4: .*'cell' mixes .*'7 €' .*'\$5' .*line 2"):
        cells(tmp_path, "number", ["$5", "6", "7 €"])


def test_currencies_are_compared_across_files_and_runs(tmp_path):
    files = {"a.csv": "user_id,paid\n1,$5\n", "b.csv": "user_id,paid\n2,GBP 5\n"}
    for _ in range(2):
        with pytest.raises(UserError, match=r"b\.csv, line 2.*a\.csv, line 2"):
            load(tmp_path, "users", files, {"paid": "number"})


def test_a_query_can_convert_currencies(tmp_path):
    query = "select user_id, paid::double * if(paid like '%€', 2, 1) as paid from source"
    files = {"a.csv": "user_id,paid\n1,$5\n2,7 €\n"}
    assert load(tmp_path, "users", files, {"paid": "number"}, query=query).column("paid") == [5, 14]


def test_a_currency_and_its_code_are_one(tmp_path):
    written = ["$5", "USD 6", "1e1", "NA", "8"]
    assert cells(tmp_path, "number", written) == [5, 6, 10, None, 8]


def stored_times(folder, form, numbers, **block):
    rows = [{"user_id": user, "event": "e", "timestamp": at} for user, at in enumerate(numbers)]
    content = {
        "csv": "user_id,event,timestamp\n" + "".join(f"{u},e,{n}\n" for u, n in enumerate(numbers)),
        "jsonl": rows,
        "parquet": pa.Table.from_pylist(rows).to_pydict(),
    }[form]
    return load(folder, "events", {f"e.{form}": content}, **block).column("timestamp", "timestamp")


@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet"])
class TestDatesWithNoSeparators:
    def test_a_day_a_minute_and_a_second_are_read(self, tmp_path, form):
        read = stored_times(tmp_path, form, [20260314, 202603141230, 20260314123000])
        assert read == [datetime(2026, 3, 14), NOON, NOON]

    @pytest.mark.parametrize("number", [2026031412, 2603141230, 2026031412300000])
    def test_one_of_the_size_of_an_epoch_is_refused(self, tmp_path, form, number):
        with pytest.raises(UserError, match=f"'{number}', which may be a date.* or an epoch"):
            stored_times(tmp_path, form, [number, number + 1, 2026031499])

    def test_the_query_in_the_message_reads_hours(self, tmp_path, form):
        with pytest.raises(UserError) as raised:
            stored_times(tmp_path, form, [2026031412])
        query = str(raised.value).split("`")[3]
        assert stored_times(tmp_path, form, [2026031412], query=query) == [NOON.replace(minute=0)]

    def test_true_epochs_of_2034_are_read_though_some_spell_a_date(self, tmp_path, form):
        seconds = range(2026030100, 2026030200)
        expected = [datetime(1970, 1, 1) + timedelta(seconds=second) for second in seconds]
        assert stored_times(tmp_path, form, seconds) == expected
