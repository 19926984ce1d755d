"""Stops a run that would quietly lose data because files have vanished since the last one."""

from collections.abc import Collection, Iterable, Iterator

import numpy as np
import pandas as pd

from ab_pipeline.config.project import Config
from ab_pipeline.config.sources import SOURCES
from ab_pipeline.errors import UserError
from ab_pipeline.incremental.archive import Archive
from ab_pipeline.incremental.fingerprints import FileTimes
from ab_pipeline.incremental.last_run import LastRun, Tables
from ab_pipeline.sources import watched_files
from ab_pipeline.sources.origins import listed_parts
from ab_pipeline.stats.arrays import Bools
from ab_pipeline.tables.internal import BEGINNING, DAY_LENGTH
from ab_pipeline.tables.runs import FINGERPRINTS
from ab_pipeline.wording import listed

_NO_DAY = BEGINNING // DAY_LENGTH


def require_no_loss(config: Config, now: Tables, last: LastRun, archived: Collection[str]) -> None:
    """Rows that moved to another file are not lost."""
    files = last["source_files"]
    gone = _vanished(config, now["source_files"], files)
    if not gone.any():
        return
    losses = [
        (name, lost)
        for name, feeding in _fed_experiments(now, last)
        if name not in archived and (lost := feeding & gone).any()
    ]
    if losses:
        names = [name for name, _ in losses]
        lost_files = files.loc[np.any([lost for _, lost in losses], axis=0), "file"].unique()
        raise UserError(
            f"{listed(lost_files)}: gone or emptied since the last run, and needed by"
            f" {listed(names)}. The last results stay as they are.",
            f"Put the files back; or freeze {_how(last, names)}; or go on without these rows with"
            " `ab-pipeline run --accept-loss`.",
            is_shareable=True,
        )


def blame_for_column(config: Config, files: pd.DataFrame, last: LastRun, lack: UserError) -> None:
    """A column can go with the only files that had it, and then they are the cause."""
    before = last["source_files"]
    if len(gone := before["file"][_vanished(config, files, before)]):
        raise UserError(
            f"{lack} Gone since the last run: {listed(gone)}.",
            "Put the files back, or freeze what needs them from the last results with"
            " `ab-pipeline archive`.",
        )


def require_archive(archive: Archive, files: pd.DataFrame, last: LastRun) -> None:
    """Deleting a line gives an experiment up, but the whole file can go by accident."""
    present = set(files["file"][files["rows"] > 0])
    names = [name for name, needed in last.archived.items() if not present.issuperset(needed)]
    if names and not archive.entries:
        raise UserError(
            f"{archive.path}: gone or emptied since the last run, and so are logs of"
            f" {listed(names)}. The last results stay as they are.",
            f"Put the file back; or freeze {_how(last, names)}; or go on with the logs that remain"
            " with `ab-pipeline run --accept-loss`.",
            is_shareable=True,
        )


def require_sources(
    config: Config, files: pd.DataFrame, experiments: pd.DataFrame, last: LastRun | None
) -> None:
    """Once logs have expired a path may match nothing, but not while an experiment needs it."""
    for source, use in {"events": "events", "users": "users", "identities": "events"}.items():
        names = experiments["experiment"][experiments[f"uses_{use}"]]
        if last and source not in set(last["source_files"]["source"]):
            names = names[~names.isin(last[FINGERPRINTS.name]["experiment"])]  # an accepted loss
        paths = [path for block in getattr(config.sources, source) for path in block.path]
        if paths and len(names) and source not in set(files["source"]):
            raise UserError(
                f"no file matches {listed(paths)}.",
                f"Put the files there, or archive what needs them: {listed(names)}.",
                key=f"sources.{source}.path",
                is_shareable=True,
            )


def files_by_experiment(last: LastRun) -> dict[str, list[str]]:
    """The files that can hold rows of each experiment of the last run."""
    files, names = FileTimes(last["source_files"]), last["source_files"]["file"].to_numpy()
    # Where the private copy was damaged, any file may be needed.
    found = dict.fromkeys(last["experiments"]["experiment"], np.ones(len(names), bool))
    found |= dict.fromkeys(_from_totals(last), files.of("summaries"))
    for row in last[FINGERPRINTS.name].itertuples():
        found[row.experiment] = (
            files.assignments(row.assignments_from, row.assignments_until)
            | files.events(row.events_from, row.events_until) & row.uses_events
            | files.of("users") & row.uses_users
            | files.of("identities") & row.uses_events
        )
    computed = {name: list(dict.fromkeys(names[feeding])) for name, feeding in found.items()}
    return computed | last.archived


def lacking_files(
    config: Config, archive: Archive, last: LastRun | None, names: Iterable[str]
) -> Iterator[tuple[str, str]]:
    """Each of these archived experiments, with each of its files that the sources have lost."""
    parts = listed_parts(config, with_databases=True)
    present, first_days = {part.name for part in parts}, {}
    if last:
        files = last["source_files"]
        # A day of a table on Spark is not listed, so the last run must vouch for it.
        present |= set(files["file"]) if config.engine == "spark" else set()
        # It also vouches for the days of a Delta table that has not changed since.
        for table in {f"{part.table}/" for part in parts if part.table}:
            own = files[files["file"].str.startswith(table)]
            if len(own) and present.issuperset(own["file"]):
                first_days[table] = own["first_at"].dt.floor("D").min()
    entries = archive.frames["experiments"].set_index("experiment")["first_entry_day"]
    for name in names:
        rewritten = tuple(table for table, day in first_days.items() if not day > entries[name])
        for file in archive.entries[name].files:
            if not (
                file in present or file.startswith(rewritten) or (config.folder / file).exists()
            ):
                yield name, file


def _from_totals(last: LastRun) -> list[str]:
    experiments = last["experiments"]
    names = experiments["experiment"][experiments["source"] == "summaries"]
    return [name for name in names if name not in last.archived]


def _how(last: LastRun, names: list[str]) -> str:
    experiments = last["experiments"].set_index("experiment").loc[names]
    if (experiments["has_ended"] & (experiments["source"] == "logs")).all():
        return "the finished experiments from the last results with `ab-pipeline archive`"
    return "each from the last results with `ab-pipeline archive --experiment NAME`"


def _vanished(config: Config, now: pd.DataFrame, before: pd.DataFrame) -> Bools:
    """A file is still there if it was renamed, or if a new one has its rows, as when gzipped."""
    new = now[~now["file"].isin(before["file"])]
    shape = ["source", "rows", "first_at", "last_at"]
    has_copy = _is_among(before, now, ["source", "digest"])
    has_twin = _is_among(before, new, shape) & (before["source"] != "summaries").to_numpy()
    has_rows = before["file"].isin(now["file"][now["rows"] > 0]).to_numpy()
    is_kept = has_rows | has_copy | has_twin | (before["rows"] == 0).to_numpy(bool)
    if is_kept.all():
        return ~is_kept
    is_kept = is_kept | _rewritten(config, now, before)
    # A file that is there, but that ab.yaml no longer names, was left out on purpose.
    named = {path for source in SOURCES for path in watched_files(config, source)}
    paths = (config.folder / name for name in before["file"])
    return ~(is_kept | np.array([path.exists() and path not in named for path in paths]))


def _rewritten(config: Config, now: pd.DataFrame, before: pd.DataFrame) -> Bools:
    """Delta moves rows to new files at every update, so only days that are gone are a loss."""
    is_rewritten = np.zeros(len(before), bool)
    for table in {f"{p.table}/" for p in listed_parts(config, with_databases=False) if p.table}:
        left = now[now["file"].str.startswith(table) & (now["rows"] > 0)]
        is_early = before["first_at"] < left["first_at"].dt.floor("D").min()
        is_late = before["last_at"].dt.floor("D") > left["last_at"].max()
        is_own = before["file"].str.startswith(table) & (len(left) > 0)
        is_rewritten |= (is_own & ~is_early & ~is_late).to_numpy(bool)
    return is_rewritten


def _is_among(rows: pd.DataFrame, others: pd.DataFrame, columns: list[str]) -> Bools:
    known = others[columns].drop_duplicates()
    return (rows[columns].merge(known, how="left", indicator=True)["_merge"] == "both").to_numpy()


def _fed_experiments(now: Tables, last: LastRun) -> Iterator[tuple[str, Bools]]:
    """Each experiment of the last run, and its files on whose days the number of rows changed."""
    files = FileTimes(last["source_files"])
    totals = {name.casefold() for name in now["summaries"]["experiment"]}
    for name in _from_totals(last):
        yield name, files.of("summaries") & (name.casefold() not in totals)
    entries = _changes(last["experiment_days"], now["experiment_days"], "experiment")
    event_days = _changes(last["event_days"], now["event_days"], "event")["utc_day"]
    events_differ = _hold_any(files, event_days)
    users_fell = _rows(now, "users") < _rows(last.tables, "users")
    links = files.of("identities") & ~_is_replaced(last["source_files"], now["source_files"])
    for row in last[FINGERPRINTS.name].itertuples():
        own_days = entries.loc[entries["experiment"] == row.experiment, "utc_day"]
        assignments = files.assignments(row.assignments_from, row.assignments_until)
        events = files.events(row.events_from, row.events_until) & row.uses_events
        users = files.of("users") & (users_fell and row.uses_users)
        dated = assignments & _hold_any(files, own_days) | events & events_differ
        yield row.experiment, dated | users | links & row.uses_events


def _changes(before: pd.DataFrame, now: pd.DataFrame, name: str) -> pd.DataFrame:
    """The names and days that had rows, and do not have the same number now."""
    old, new = (
        days.astype({name: "str", "utc_day": float, "row_count": float})
        .fillna({"utc_day": _NO_DAY})
        .groupby([name, "utc_day"])["row_count"]
        .sum()
        for days in (before, now)
    )
    return old[old != new.reindex(old.index)].reset_index()


def _hold_any(files: FileTimes, days: pd.Series) -> Bools:
    """A row with no time can be in any file."""
    ordered = np.sort(days.to_numpy(int))
    after_last = np.searchsorted(ordered, files.last // DAY_LENGTH, side="right")
    return (after_last > np.searchsorted(ordered, files.first // DAY_LENGTH)) | (_NO_DAY in ordered)


def _rows(run: Tables, source: str) -> int:
    files = run["source_files"]
    return int(files.loc[files["source"] == source, "rows"].sum())


def _is_replaced(before: pd.DataFrame, now: pd.DataFrame) -> Bools:
    """Whether there are as many links as before, in new files that begin as early as each old one.

    A new export of all links replaces the last one. Today's links do not replace last month's.
    """
    old, present = (files[files["source"] == "identities"] for files in (before, now))
    new = present[~present["file"].isin(old["file"])]
    is_later = (before["first_at"] < new["first_at"].min()).to_numpy(bool)
    return ~is_later & bool(present["rows"].sum() >= old["rows"].sum())
