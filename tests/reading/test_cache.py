import os
import tempfile
import time
from datetime import datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ab_pipeline.errors import UserError
from ab_pipeline.sources import cache, converting, prune_cache
from tests.reading.helpers import load, write


def day(date, user=1):
    return f"user_id,event,timestamp\n{user},view,{date}\n,view,{date}\n"


@pytest.fixture
def opened(monkeypatch):
    """The names of the files that were converted."""
    names, read_rows = [], converting.read_rows

    def spy(path, name, request):
        names.append(name)
        return read_rows(path, name, request)

    monkeypatch.setattr(converting, "read_rows", spy)
    return names


def test_only_new_content_is_converted(tmp_path, opened):
    load(tmp_path, "events", {"a.csv": day("2026-03-01")}, path="*.csv")
    (tmp_path / "a.csv").rename(tmp_path / "b.csv")
    loaded = load(
        tmp_path, "events", {"c.csv": day("2026-03-01"), "d.csv": day("2026-03-02")}, path="*.csv"
    )
    assert opened == ["a.csv", "d.csv"]
    assert loaded.source.rejected["file"].tolist() == ["b.csv", "d.csv"]
    assert len(loaded.rows()) == 2


def test_an_unchanged_file_is_not_hashed_again(tmp_path, monkeypatch):
    monkeypatch.setattr(time, "time_ns", lambda: 2**62)  # No file is recent.
    first = load(tmp_path, "events", {"a.csv": day("2026-03-01")})
    hashed, digest_of = [], cache.digest_of
    monkeypatch.setattr(cache, "digest_of", lambda path: hashed.append(path) or digest_of(path))
    assert load(tmp_path, "events", {}, path="a.csv").rows() == first.rows()
    assert tmp_path / "a.csv" not in hashed


def test_a_correction_with_the_same_size_and_time_is_noticed(tmp_path):
    load(tmp_path, "events", {"a.csv": day("2026-03-01", user=1)})
    before = (tmp_path / "a.csv").stat()
    write(tmp_path, {"a.csv": day("2026-03-01", user=2)})
    os.utime(tmp_path / "a.csv", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert load(tmp_path, "events", {}, path="a.csv").column("user_id") == ["2"]


def test_a_new_file_settles_the_dates_of_an_old_one_without_reading_it_again(tmp_path, opened):
    with pytest.raises(UserError, match="date_order"):
        load(tmp_path, "events", {"a.csv": day("01/02/2026")})
    for proof, first in {
        "01/13/2026": datetime(2026, 1, 2),
        "13/02/2026": datetime(2026, 2, 1),
    }.items():
        loaded = load(tmp_path, "events", {"b.csv": day(proof, user=2)}, path="*.csv")
        assert loaded.column("timestamp")[0] == loaded.source.files["first_at"][0] == first
    assert opened == ["a.csv", "b.csv", "b.csv"]


def test_each_file_keeps_the_order_that_its_own_dates_prove(tmp_path):
    files = {
        "eu.csv": day("01/02/2026", 1) + "2,view,13/02/2026\n",
        "us.csv": day("01/02/2026", 3) + "4,view,02/13/2026\n",
    }
    assert load(tmp_path, "events", files).column("timestamp")[::2] == [
        datetime(2026, 2, 1),
        datetime(2026, 1, 2),
    ]


def zero_the_middle(path):
    content = path.read_bytes()
    third = len(content) // 3
    path.write_bytes(content[:third] + bytes(third) + content[2 * third :])


@pytest.mark.parametrize("pattern", ["*.parquet", "*.json", "*.rejected", "digests"])
@pytest.mark.parametrize(
    "damage", [Path.unlink, zero_the_middle, lambda path: path.write_bytes(b"{")]
)
def test_a_damaged_cache_is_rebuilt(tmp_path, monkeypatch, pattern, damage):
    monkeypatch.setattr(time, "time_ns", lambda: 2**62)  # No file is recent.
    first = load(tmp_path, "events", {"a.csv": day("2026-03-01")})
    expected = (first.rows(), first.rejected)
    damage(next((tmp_path / "cache").rglob(pattern)))
    again = load(tmp_path, "events", {}, path="a.csv")
    assert (again.rows(), again.rejected) == expected


def test_a_file_that_grows_while_it_is_read_is_not_remembered(tmp_path, monkeypatch):
    read_rows = converting.read_rows

    def grow_first(path, name, request):
        path.write_text(day("2026-03-01") + "2,view,2026-03-02\n")
        return read_rows(path, name, request)

    with monkeypatch.context() as patch:
        patch.setattr(converting, "read_rows", grow_first)
        load(tmp_path, "events", {"a.csv": day("2026-03-01")})
    assert load(tmp_path, "events", {"a.csv": day("2026-03-01")}).column("user_id") == ["1"]


def test_pruning_leaves_what_is_in_use(tmp_path, opened):
    load(tmp_path, "events", {"a.csv": day("2026-03-01")})
    loaded = load(tmp_path, "events", {"a.csv": day("2026-03-02")})
    prune_cache(tmp_path / "cache", [loaded.source])
    assert len(list((tmp_path / "cache").rglob("*.parquet"))) == 1
    assert load(tmp_path, "events", {}, path="a.csv").column("timestamp") == [datetime(2026, 3, 2)]
    assert len(opened) == 2


def test_a_compiled_template_does_not_outdate_the_cache_as_an_edit_does(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "shipped", lambda name: tmp_path / name)
    write(tmp_path, {"sql/entries.sql": "select 1"})
    digest = cache.code_digest.__wrapped__
    first = digest()
    write(tmp_path, {"__pycache__/jinja_3.1.6_469f18": "compiled"})
    assert digest() == first
    write(tmp_path, {"sql/entries.sql": "select 2"})
    assert digest() != first


DATES = st.sampled_from(["01/02/2026", "13/02/2026", "02/13/2026", "2026-03-01"])
FOLDERS = st.dictionaries(
    st.sampled_from("abcd"), st.builds(day, DATES, st.integers(1, 2)), min_size=1
)


def outcome(folder, files, zone, name):
    try:
        loaded = load(folder, "events", files, project={"timezone": zone}, cache=name)
    except UserError as error:
        return str(error)
    return loaded.rows(), loaded.source.files.to_csv(), loaded.source.rejected.to_csv()


@settings(max_examples=15)
@given(st.lists(st.tuples(FOLDERS, st.sampled_from(["UTC", "Asia/Tokyo"])), min_size=2, max_size=4))
def test_a_refresh_equals_a_fresh_build(steps):
    with tempfile.TemporaryDirectory() as folder:
        for step, (files, zone) in enumerate(steps):
            refreshed = outcome(Path(folder), files, zone, "cache")
            assert refreshed == outcome(Path(folder), files, zone, f"fresh {step}")
