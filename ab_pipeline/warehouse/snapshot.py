"""A run's tables in one private file, which the next run reads and no analyst opens."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import pandas as pd
import pyarrow as pa

_NOTES = "notes.json"


class Snapshot(Mapping[str, pd.DataFrame]):
    """Each table is read when it is first asked for."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._read: dict[str, pd.DataFrame] = {}
        with ZipFile(path) as members:
            self.notes: dict[str, Any] = json.loads(members.read(_NOTES))
            self._names = [name for name in members.namelist() if name != _NOTES]

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self._read:
            with ZipFile(self.path) as members:
                table = pa.ipc.open_file(members.read(name)).read_all()
            self._read[name] = table.to_pandas(use_threads=False)
        return self._read[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def save_snapshot(path: Path, tables: Mapping[str, pd.DataFrame], notes: dict[str, Any]) -> None:
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with ZipFile(path, "w") as members:
        members.writestr(_NOTES, json.dumps(notes))
        for name, frame in tables.items():
            table = pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)
            sink = pa.BufferOutputStream()
            with pa.ipc.new_file(sink, table.schema, options=options) as writer:
                writer.write_table(table)
            members.writestr(name, sink.getvalue().to_pybytes())
