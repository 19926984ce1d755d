"""What the last published run left beside its results, and the log of runs.

It lies in `output`, so that deleting `.ab` loses neither the log nor the guard for missing files.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import pandas as pd
import pyarrow as pa

from ab_pipeline.files import fingerprint
from ab_pipeline.incremental.archive import Archive
from ab_pipeline.incremental.fingerprints import named_assignment_days
from ab_pipeline.tables.runs import EVENT_DAYS, EXPERIMENT_DAYS, FINGERPRINTS, NOTES, RUNS
from ab_pipeline.tables.schema import Table
from ab_pipeline.warehouse.published import read_tables
from ab_pipeline.warehouse.versions import Output, Version

Tables = Mapping[str, pd.DataFrame]

PRIVATE_TABLES = (FINGERPRINTS, EXPERIMENT_DAYS, EVENT_DAYS, NOTES)
"""What the guard for missing files needs besides the published tables."""
_PUBLIC = ("experiments", "decisions", "source_files", RUNS.name)


@dataclass(frozen=True)
class LastRun:
    tables: Tables

    def __getitem__(self, name: str) -> pd.DataFrame:
        return self.tables[name]

    @property
    def paths(self) -> list[str]:
        """The sources' paths at the time."""
        return self._note("paths", [])

    @property
    def archived(self) -> dict[str, list[str]]:
        """The files of each experiment that came from the archive."""
        return self._note("archived", {})

    @property
    def settings(self) -> dict[str, Any]:
        return json.loads(self[RUNS.name]["config"].dropna().iloc[-1])

    def _note(self, key: str, default: Any) -> Any:
        return next((json.loads(notes)[key] for notes in self[NOTES.name]["notes"]), default)


def read_last_run(folder: Path, further: Sequence[Table] = ()) -> LastRun | None:
    """From the private copy or, if that is damaged, as far as the published file tells."""
    current = Output(folder).current()
    if not current:
        return None
    private = {table.name: table.empty() for table in PRIVATE_TABLES}
    if tables := read_tables(current.private_database, [*_PUBLIC, *private], further):
        return LastRun(tables)
    with suppress(OSError, BadZipFile, pa.ArrowException):
        private = _of_first_release(current)
    for database in (current.private_database, current.database):
        if tables := read_tables(database, set(_PUBLIC) - set(private), further):
            return LastRun(tables | private)
    return None


def _of_first_release(current: Version) -> dict[str, pd.DataFrame]:
    """Release 0.1.0 kept these tables in zip files, under other names."""
    with (
        ZipFile(current.private / "tables.zip") as old,
        ZipFile(current.private / "runs.zip") as log,
    ):

        def read(members: ZipFile, name: str) -> pd.DataFrame:
            is_there = name in members.namelist()
            return (
                pa.ipc.open_file(members.read(name)).read_pandas() if is_there else pd.DataFrame()
            )

        days = [read(old, name) for name in ("assignment_days", "arm_keys", "spans")]
        return {
            RUNS.name: read(log, "runs"),
            FINGERPRINTS.name: FINGERPRINTS.conform(read(old, "reach")),
            EXPERIMENT_DAYS.name: named_assignment_days(*days),
            EVENT_DAYS.name: EVENT_DAYS.conform(read(old, "event_days")),
            NOTES.name: pd.DataFrame({"notes": [old.read("notes.json").decode()]}),
        }


def emptied_paths(archive: Archive, last: LastRun | None) -> set[str]:
    """The paths that once matched files. Any other that matches none is a mistake."""
    return {*archive.paths, *(last.paths if last else ())}


def notes_of(paths: Iterable[str], archived: Mapping[str, list[str]]) -> pd.DataFrame:
    return pd.DataFrame({"notes": [json.dumps({"paths": sorted(paths), "archived": archived})]})


def with_this_run(
    last: LastRun | None,
    tables: Tables,
    *,
    settings: str,
    started_at: datetime,
    archived: int,
    recomputed: list[str],
) -> pd.DataFrame:
    """The table `runs`."""
    earlier, files = last[RUNS.name] if last else RUNS.empty(), tables["source_files"]
    now, before = _digests(files), _digests(last["source_files"]) if last else {}
    is_same_config = list(earlier["config_digest"][-1:]) == [fingerprint(settings)]
    row = {
        "run": max(earlier["run"], default=0) + 1,
        "started_at": started_at.replace(tzinfo=None),
        "seconds": (datetime.now(UTC) - started_at).total_seconds(),
        "version": version("ab-pipeline"),
        "config_digest": fingerprint(settings),
        "config": None if is_same_config else settings,
        "files_digest": fingerprint(*now, *now.values()),
        "files": len(now),
        "new_files": _lines([name for name in now if now[name] != before.get(name)]),
        "removed_files": _lines([name for name in before if name not in now]),
        "rows": files["rows"].sum(),
        "rejected_rows": files["rejected"].sum(),
        "experiments": len(tables["experiments"]),
        "archived": archived,
        "recomputed": _lines(recomputed),
        "changed_verdicts": _lines(changed_verdicts(last, tables["decisions"])),
    }
    return RUNS.conform(pd.DataFrame([*earlier.to_dict("records"), row]))


def changed_verdicts(last: LastRun | None, decisions: pd.DataFrame) -> list[str]:
    if not last:
        return []
    keys = ["experiment", "variant"]
    before, now = (table[[*keys, "verdict"]] for table in (last["decisions"], decisions))
    both = before.merge(now, on=keys).to_numpy()
    return [f"{name} / {variant}: {old} -> {new}" for name, variant, old, new in both if old != new]


def _digests(files: pd.DataFrame) -> dict[str, str]:
    return dict(zip(files["file"], files["digest"], strict=True))


def _lines(items: list[str]) -> str | None:
    return "\n".join(items) or None
