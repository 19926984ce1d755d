"""Which files of a folder or a bucket are data."""

import gzip
import json
import sys

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ab_pipeline.config.project import Config
from ab_pipeline.config.sources import Sources
from ab_pipeline.errors import UserError
from ab_pipeline.sources.origins import local_files, watched_files
from ab_pipeline.sources.origins.stores import Disk, Location
from tests.connectors.stores import names, parts, rows
from tests.reading.helpers import write


@pytest.fixture(params=["disk", "s3"])
def stored(request, tmp_path):
    """Puts what the test's folder holds in the store, and gives the start of its paths there."""

    def store(files=None):
        write(tmp_path, files or {})
        if request.param == "disk":
            return ""
        bucket = request.getfixturevalue("bucket")
        for path in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
            bucket.put_object(Key=path.relative_to(tmp_path).as_posix(), Body=path.read_bytes())
        return f"s3://{bucket.name}/"

    return store


def listed(folder, start, pattern):
    return [name.removeprefix(start) for name in names(folder, path=start + pattern)]


def test_a_path_is_a_file_a_folder_or_a_glob(tmp_path, stored):
    data = ["e/1.csv", "e/day=2/2.csv", "e/day=2/3.txt"]
    start = stored(dict.fromkeys([*data, "e/_SUCCESS", "e/_temporary/4.csv", "e2/5.csv"], "x"))
    assert listed(tmp_path, start, "e") == listed(tmp_path, start, "e/") == data
    assert listed(tmp_path, start, "e/*.csv") == listed(tmp_path, start, "e/1.csv") == data[:1]
    assert listed(tmp_path, start, "e/**/*.csv") == data[:2]
    (part,) = parts(tmp_path, path=f"{start}e/*/2.csv")
    assert part.partition == (("day", "2"),)
    assert local_files([part], tmp_path / "copies")[0].read_text() == "x"
    with pytest.raises(UserError, match="no file matches"):
        listed(tmp_path, start, "e/*.parquet")


def test_a_log_and_a_bucket_are_matched_as_a_disk_is(tmp_path):
    files = ["a/b/ab", "a/ba", "b/a/b/a", "ab"]
    write(tmp_path, dict.fromkeys(files, ""))

    @given(st.lists(st.sampled_from(["a", "b", "*", "**", "a?", "[ab]*"]), min_size=1, max_size=4))
    def agrees(steps):
        disk = Disk(Location.of(tmp_path, "/".join(steps)))
        matched = {path for name in files if disk.matches(path := f"{tmp_path}/{name}")}
        assert matched == set(disk.files())

    agrees()


def test_a_compressed_copy_beside_its_file_counts_once(tmp_path, stored):
    files = {"e/a.csv": b"1", "e/a.csv.gz": gzip.compress(b"1")}
    files |= {"e/b.log": b"new", "e/b.log.gz": gzip.compress(b"old")}
    assert listed(tmp_path, stored(files), "e") == ["e/a.csv", "e/b.log", "e/b.log.gz"]


def test_only_what_databricks_committed_is_read(tmp_path, stored):
    files = {f"e/part-0-tid-{task}.parquet": "" for task in ("1-a", "2-a", "2-retry", "3-a", "4-a")}
    files |= {"e/_started_1": "", "e/_started_2": ""}
    commit = {"added": ["part-0-tid-2-a.parquet"], "removed": ["part-0-tid-3-a.parquet"]}
    start = stored(files | {"e/_committed_2": json.dumps(commit)})
    live = ["e/part-0-tid-2-a.parquet", "e/part-0-tid-4-a.parquet"]
    assert listed(tmp_path, start, "e/*.parquet") == live


def test_only_what_a_stream_committed_is_read(tmp_path, stored):
    def batch(*files):
        return "v1\n" + "\n".join(json.dumps({"path": f"file:///moved/e/d=1/{f}"}) for f in files)

    files = {f"e/d=1/{name}": "" for name in ("a", "b", "c c", "failed")}
    files |= {
        "e/_spark_metadata/9.compact": batch("a", "b"),
        "e/_spark_metadata/10": batch("c%20c"),
    }
    assert listed(tmp_path, stored(files), "e/d=1") == ["e/d=1/a", "e/d=1/b", "e/d=1/c c"]


@pytest.mark.parametrize("pattern", ["e", "e/data/*.parquet"])
@pytest.mark.parametrize(
    ("marker", "message"),
    [
        (".hoodie/hoodie.properties", "e is a Hudi table"),
        ("metadata/00001-a.metadata.json", "e is an Iceberg table"),
        ("_delta_log/00000000000000000000.json", "Delta table .*e cannot be read"),
    ],
)
def test_a_log_that_cannot_be_followed_is_refused(tmp_path, stored, pattern, marker, message):
    start = stored({"e/data/a.parquet": "", f"e/{marker}": "{}"})
    with pytest.raises(UserError, match=message):
        listed(tmp_path, start, pattern)


def delta_table(folder, **options):
    deltalake = pytest.importorskip("deltalake")
    table = pa.table({"n": [1, 2, 3, 4], "shop": ["a/b", "a/b", "x y", None]})
    deltalake.write_deltalake(folder, table, partition_by=["shop"], **options)
    deltalake.DeltaTable(folder).delete("n = 2")


def test_a_delta_table_gives_its_live_rows_and_their_partitions(tmp_path, stored):
    delta_table(tmp_path / "e", configuration={"delta.enableChangeDataFeed": "true"})
    start = stored()
    found = {
        p.partition: [row["n"] for row in rows(tmp_path, [p])]
        for p in parts(tmp_path, path=f"{start}e")
    }
    assert found == {(("shop", "a/b"),): [1], (("shop", "x y"),): [3], (("shop", ""),): [4]}
    assert rows(tmp_path, parts(tmp_path, path=f"{start}e/shop=a*/*.parquet")) == [{"n": 1}]


@pytest.mark.parametrize(
    "feature", [{"delta.enableDeletionVectors": "true"}, {"delta.columnMapping.mode": "name"}]
)
def test_a_delta_table_whose_files_are_not_its_rows_is_read_whole(tmp_path, feature):
    delta_table(tmp_path / "e", configuration=feature)
    found = rows(tmp_path, parts(tmp_path, path="e"))
    assert {row["n"]: row["shop"] for row in found} == {1: "a/b", 3: "x y", 4: None}


def test_a_delta_table_that_lacks_a_live_file_is_refused(tmp_path):
    delta_table(tmp_path / "e")
    next((tmp_path / "e").glob("shop=x*/*.parquet")).unlink()
    with pytest.raises(UserError, match="No such file"):
        names(tmp_path, path="e")


def test_a_delta_table_asks_for_its_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "deltalake", None)
    write(tmp_path, {"e/a.parquet": "", "e/_delta_log/0.json": ""})
    with pytest.raises(UserError, match=r'pip install "ab-pipeline\[delta\]"'):
        names(tmp_path, path="e")


def test_a_path_keeps_its_variable_in_the_names_of_its_files(tmp_path, stored, monkeypatch):
    start = stored({"private/e/1.csv": "x"})
    monkeypatch.setenv("LOGS", f"{start or f'{tmp_path}/'}private")
    assert names(tmp_path, path="${LOGS}/e") == ["${LOGS}/e/1.csv"]


def test_the_sensor_sees_local_files_and_asks_no_server(tmp_path, monkeypatch):
    for driver in ("adbc_driver_postgresql.dbapi", "deltalake"):
        monkeypatch.setitem(sys.modules, driver, None)
    monkeypatch.setattr("pyarrow.fs.S3FileSystem", None)
    monkeypatch.setattr("pyarrow.fs.resolve_s3_region", None)
    files = ["e/_delta_log/0.json", "e/a.parquet", "shop.db", "shop.db-wal"]
    write(tmp_path, dict.fromkeys([*files, "e/b.tmp"], ""))
    blocks = [{"path": "e"}, {"path": "s3://logs/e"}]
    blocks += [
        {"database": d, "table": "t"} for d in ("shop.db", "postgresql://127.0.0.1/", "${X}")
    ]
    config = Config.model_construct(sources=Sources(events=blocks)).in_folder(tmp_path)
    assert watched_files(config, "events") == [tmp_path / name for name in files]
