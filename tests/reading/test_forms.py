import os
import subprocess
import sys
import tempfile
from collections import Counter
from datetime import datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.reading import forms
from tests.reading.forms import FORMS, SHOP, scattered
from tests.reading.helpers import load

FIELDS = {
    "assignments": {"bought": "flag"},
    "events": {"amount": "number"},
    "users": {"country": "text", "spend": "number"},
    "summaries": {},
}


@pytest.mark.parametrize("source", SHOP)
@pytest.mark.parametrize("form", ["clean", *FORMS])
def test_every_form_of_a_file_gives_the_rows_that_were_saved(tmp_path, form, source):
    table = SHOP[source]
    loaded = load(tmp_path, source, {"export": FORMS.get(form, forms.text)(table)}, FIELDS[source])
    assert loaded.rows(", ".join(table)) == sorted(zip(*table.values(), strict=True))
    assert loaded.rejected == []


def test_the_machines_zone_and_locale_change_nothing(tmp_path):
    script = (
        "import sys, pathlib; from tests.reading.helpers import *\n"
        "times = ['2026-03-14 00:30', '14/03/2026 12:30 AM', '1773448200', '2026-03-14T01:30+01']\n"
        "print(*set(cells(pathlib.Path(sys.argv[1]), 'timestamp', times)))\n"
        "print(ascii(cells(pathlib.Path(sys.argv[1]), 'text', ['caf\\xe9'])))"
    )
    machine = os.environ | {"TZ": "America/Los_Angeles", "LC_ALL": "C", "PYTHONUTF8": "0"}
    command = [sys.executable, "-c", script, tmp_path]
    run = subprocess.run(
        command, env=machine, cwd=Path(__file__).parents[2], capture_output=True, text=True
    )
    assert run.stdout.splitlines() == ["2026-03-14 00:30:00", r"['caf\xe9']"], run.stderr


WORDS = st.text('abNA01 ,;"\né', min_size=1, max_size=6).filter(lambda word: word == word.strip())
ROWS = st.lists(
    st.tuples(
        st.sampled_from(["1", "01", "a-b", "12345678901234567890"]),
        WORDS,
        st.datetimes(datetime(2020, 1, 1), datetime(2030, 1, 1)).map(
            lambda at: at.replace(microsecond=0)
        ),
        st.none() | st.integers(-(10**7), 10**7).map(lambda number: number / 1000),
    ),
    min_size=1,
    max_size=50,
)


@settings(max_examples=60)
@given(ROWS, st.data())
def test_order_split_and_format_never_change_the_rows(rows, data):
    names = ["user_id", "event", "timestamp", "amount"]
    with tempfile.TemporaryDirectory() as folder:
        loaded = load(Path(folder), "events", scattered(data, names, rows), {"amount": "number"})
        assert Counter(loaded.rows(", ".join(names))) == Counter(rows)


@settings(max_examples=25)
@given(
    st.lists(st.tuples(st.sampled_from("xy"), st.sampled_from("ab"), st.booleans()), min_size=1),
    st.data(),
)
def test_order_split_and_format_never_change_made_up_ids(rows, data):
    names, fields = ["experiment", "variant", "bought"], {"bought": "flag"}
    with tempfile.TemporaryDirectory() as folder:
        one, other = (
            load(Path(folder), "assignments", scattered(data, names, rows), fields).rows()
            for _ in range(2)
        )
    assert one == other
    assert len({row[0] for row in one}) == len(rows)
