"""Delta tables, whose log says which files are live."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from ab_pipeline.config.secrets import failures_explained
from ab_pipeline.errors import UserError
from ab_pipeline.files import written_whole
from ab_pipeline.sources.origins.parts import Part, needed
from ab_pipeline.sources.origins.stores import Store

# With any other feature, such as deletion vectors, a file does not hold its rows as they are.
_PLAIN_FEATURES = {"timestampNtz", "v2Checkpoint", "vacuumProtocolCheck"}


def parts_of(store: Store, folder: str) -> list[Part]:
    deltalake = needed("deltalake", "delta", f"the Delta table {store.name(folder)}")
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
            return [_whole_table(store, folder, table, files)]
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


def _whole_table(store: Store, folder: str, table: Any, files: pa.Table) -> Part:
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
