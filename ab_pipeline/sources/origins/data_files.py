"""Which of a folder's files are data. A transaction log, such as Delta's, has the last word."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from ab_pipeline.config.secrets import failures_explained
from ab_pipeline.errors import UserError
from ab_pipeline.files import digest_of_stream, written_whole
from ab_pipeline.sources.origins.parts import Part, import_extra
from ab_pipeline.sources.origins.stores import Store

# Hidden files, Excel's locks, Spark's markers and unfinished downloads lie beside data.
_NOT_DATA = re.compile(
    r"/(\.|~\$|_SUCCESS|_committed|_started|_metadata|_common_metadata)[^/]*$"
    r"|(\.crc|\.tmp|\.part|\.crdownload|Thumbs\.db|desktop\.ini|_\$folder\$)$"
    r"|/(_temporary|_spark_metadata|_delta_log|\.spark-staging[^/]*|\.hive-staging[^/]*)/"
)
_COMPRESSED = re.compile(r"\.(gz|bz2|zst|lz4)$")
_BATCH = re.compile(r"(\d+)(\.compact)?")
# With any other feature, such as deletion vectors, a file does not hold its rows as they are.
_PLAIN_FEATURES = {"timestampNtz", "v2Checkpoint", "vacuumProtocolCheck"}


def live_parts(store: Store) -> list[Part]:
    paths = [path for path in store.files() if path == store.pattern or not _NOT_DATA.search(path)]
    parts = []
    for folder in sorted(_folders_above(paths)):
        names = store.names_in(folder)
        if kind := _unread_format(store, folder, names):
            raise UserError(
                f"{store.name(folder)} is {kind} table, whose folder keeps deleted and rewritten"
                " rows as well.",
                "Read it through a `database` that knows it, or as a `table` with `engine: spark`,"
                " or export it as plain Parquet.",
                key=store.location.key,
            )
        if "_delta_log" in names:
            parts += _delta_parts(store, folder)
            paths = [path for path in paths if not path.startswith(f"{folder}/")]
        elif "_spark_metadata" in names:
            live = set(_streamed(store, f"{folder}/_spark_metadata"))
            paths = [p for p in paths if not p.startswith(f"{folder}/") or _name(p) in live]
        elif dead := _uncommitted(store, folder, names):
            paths = [path for path in paths if path not in dead]
    present = set(paths)
    return [store.part(path) for path in paths if not _is_twin(store, path, present)] + parts


def is_watched(path: str) -> bool:
    """A commit that only deletes rows adds no file but its entry in the log."""
    return not _NOT_DATA.search(path.replace("/_delta_log/", "/"))


def _unread_format(store: Store, folder: str, names: Collection[str]) -> str | None:
    if ".hoodie" in names:
        return "a Hudi"
    if all(name in names for name in ("manifest", "schema", "snapshot")):
        return "a Paimon"
    metadata = store.names_in(f"{folder}/metadata") if "metadata" in names else ()
    return "an Iceberg" if any(".metadata.json" in name for name in metadata) else None


def _folders_above(paths: Collection[str]) -> set[str]:
    found, level = set[str](), set(paths)
    while level := {path.rpartition("/")[0] for path in level} - {""}:
        found |= level
    return found


def _name(path: str) -> str:
    return path.rpartition("/")[2]


def _content(store: Store, path: str) -> bytes:
    with store.system.open_input_stream(path) as stream:
        return stream.read()


def _streamed(store: Store, log: str) -> Iterator[str]:
    """The names of the files that Spark's streaming sink has committed. Each holds a UUID."""
    batches = {int(m[1]): m[0] for n in store.names_in(log) if (m := _BATCH.fullmatch(n))}
    compacted = max((number for number, name in batches.items() if "compact" in name), default=0)
    for name in (name for number, name in batches.items() if number >= compacted):
        for line in _content(store, f"{log}/{name}").splitlines()[1:]:
            yield unquote(_name(json.loads(line)["path"]))


def _uncommitted(store: Store, folder: str, names: Collection[str]) -> set[str]:
    """By Databricks' markers: a write names its files `tid-N`, and lists them in `_committed_N`."""
    markers = [name for name in names if name.startswith(("_started_", "_committed_"))]
    if not (begun := {name.rpartition("_")[2] for name in markers}):
        return set()
    commits = [
        json.loads(_content(store, f"{folder}/{n}")) for n in names if n.startswith("_committed_")
    ]
    added, removed = (
        {name for c in commits for name in c.get(k, ())} for k in ("added", "removed")
    )
    written = {n for n in names if (m := re.search(r"tid-(\d+)-", n)) and m[1] in begun}
    return {f"{folder}/{name}" for name in written - added | removed}


def _is_twin(store: Store, path: str, present: Collection[str]) -> bool:
    """`gzip -k` leaves march.csv.gz beside march.csv. A rotated log has the name but other rows."""
    plain = _COMPRESSED.sub("", path)
    return plain != path and plain in present and _digest(store, path) == _digest(store, plain)


def _digest(store: Store, path: str) -> str:
    with store.system.open_input_stream(path, compression="detect") as stream:
        return digest_of_stream(stream)


def _delta_parts(store: Store, folder: str) -> list[Part]:
    deltalake = import_extra("deltalake", "delta", f"the Delta table {store.name(folder)}")
    with _explained(store, folder):
        address, options = store.delta_address(folder)
        table = deltalake.DeltaTable(address, storage_options=options)
        files = pa.table(table.get_add_actions(flatten=True))
        is_plain = (
            _PLAIN_FEATURES.issuperset(table.protocol().reader_features or ())
            and table.metadata().configuration.get("delta.columnMapping.mode", "none") == "none"
            and not any("://" in path for path in files["path"].to_pylist())
        )
        if not is_plain:
            return [_whole_delta_table(store, folder, table, files)]
        columns = table.metadata().partition_columns
        values = [
            files[f"partition.{c}"].cast(pa.string()).fill_null("").to_pylist() for c in columns
        ]
        paths = [f"{folder}/{unquote(path)}" for path in files["path"].to_pylist()]
        return [
            replace(
                store.part(path),
                partition=tuple(zip(columns, partition, strict=True)),
                table=store.name(folder),
            )
            for path, *partition in sorted(zip(paths, *values, strict=True))
            if store.matches(path)
        ]


def _whole_delta_table(store: Store, folder: str, table: Any, files: pa.Table) -> Part:
    name = store.name(folder)
    if not all(store.matches(f"{folder}/{unquote(path)}") for path in files["path"].to_pylist()):
        raise UserError(
            f"the Delta table {name} has deletion vectors or mapped columns, so it is read whole.",
            "Name its folder, and pick rows with a `query`.",
            key=store.location.key,
        )

    def fetch(targets: Mapping[Part, Path]) -> None:
        for target in targets.values():
            with _explained(store, folder), written_whole(target) as draft:
                batches = pa.RecordBatchReader.from_stream(table.scan())
                with pq.ParquetWriter(draft, batches.schema) as writer:
                    for batch in batches:
                        writer.write(batch)

    modified = max(files["modification_time"].to_pylist(), default=0) * 1000
    header = tuple(column.name for column in table.schema().fields)
    version = f"{table.metadata().id} {table.version()}"
    return Part(name, version, modified, header=header, fetch=fetch)


def _explained(store: Store, folder: str) -> AbstractContextManager[None]:
    cause = f"the Delta table {store.name(folder)} cannot be read"
    fix = store.advice or "Check that its folder was copied whole, with `_delta_log`."
    return failures_explained(store.location.written, cause, fix, store.location.key)
