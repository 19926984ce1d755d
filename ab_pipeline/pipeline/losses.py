"""Stops a run that would quietly lose data because files have vanished since the last one."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from ab_pipeline.errors import UserError
from ab_pipeline.pipeline.archive import Archive
from ab_pipeline.pipeline.build import Build
from ab_pipeline.pipeline.graph import SOURCES
from ab_pipeline.pipeline.reach import FileSpans, named_assignment_days
from ab_pipeline.sources import find_files
from ab_pipeline.stats.arrays import Bools
from ab_pipeline.tables.internal import BEGINNING, DAY_LENGTH
from ab_pipeline.warehouse.snapshot import Snapshot
from ab_pipeline.wording import listed

Tables = Mapping[str, pd.DataFrame]
_NO_DAY = BEGINNING // DAY_LENGTH


def require_no_loss(build: Build, last: Tables, archived: set[str]) -> None:
    """`analysis_windows` must be made. Rows that moved to another file are not lost."""
    files = last["source_files"]
    gone = _vanished(build, files)
    if not gone.any():
        return
    losses = [
        (name, lost)
        for name, feeding in _fed_experiments(build, last)
        if name not in archived and (lost := feeding & gone).any()
    ]
    if losses:
        names = [name for name, _ in losses]
        lost_files = files.loc[np.any([lost for _, lost in losses], axis=0), "file"].unique()
        raise UserError(
            f"{listed(lost_files)}: gone or emptied since the last run, and needed by"
            f" {listed(names)}. The last results stay as they are. Put the files back; or"
            f" freeze {_how(last, names)}; or go on without these rows with"
            " `ab-pipeline run --accept-loss`."
        )


def require_no_loss_of_columns(build: Build, last: Tables, missing_column: UserError) -> None:
    """A column can go with the only files that had it, and then they are the cause."""
    files = last["source_files"]
    if len(gone := files["file"][_vanished(build, files)]):
        raise UserError(
            f"{missing_column} Gone since the last run: {listed(gone)}. Put the files back, or"
            " freeze what needs them from the last results with `ab-pipeline archive`."
        )


def require_no_loss_of_archive(build: Build, last: Snapshot, archive: Archive) -> None:
    """Deleting a line gives an experiment up, but the whole file can go by accident."""
    if archive.entries:
        return
    present = set(build.frames["source_files"].query("rows > 0")["file"])
    if names := [name for name, files in _archived(last).items() if not present.issuperset(files)]:
        raise UserError(
            f"{archive.path}: gone or emptied since the last run, and so are logs of"
            f" {listed(names)}. The last results stay as they are. Put the file back; or freeze"
            f" {_how(last, names)}; or go"
            " on with the logs that remain with `ab-pipeline run --accept-loss`."
        )


def files_by_experiment(last: Snapshot) -> dict[str, list[str]]:
    """The files that can hold rows of each experiment of the last run."""
    files, names = FileSpans(last["source_files"]), last["source_files"]["file"].to_numpy()
    found = dict.fromkeys(last["summary_statistics"]["experiment"], files.of("summaries"))
    for row in last["reach"].itertuples():
        found[row.experiment] = (
            files.assignments(row.assignments_from, row.assignments_until)
            | files.events(row.events_from, row.events_until) & row.uses_events
            | files.of("users") & row.uses_users
        )
    computed = {name: list(dict.fromkeys(names[feeding])) for name, feeding in found.items()}
    return computed | _archived(last)


def _archived(last: Snapshot) -> dict[str, list[str]]:
    """The files of each experiment that the last run took from the archive."""
    return last.notes.get("archived", {})


def _how(last: Tables, names: list[str]) -> str:
    experiments = last["experiments"].set_index("experiment").loc[names]
    if (experiments["has_ended"] & (experiments["source"] == "logs")).all():
        return "the finished experiments from the last results with `ab-pipeline archive`"
    return "each from the last results with `ab-pipeline archive --experiment NAME`"


def _vanished(build: Build, before: pd.DataFrame) -> Bools:
    """A file is still there if it was renamed, or if a new one has its rows, as when gzipped."""
    now = build.frames["source_files"]
    new = now[~now["file"].isin(before["file"])]
    shape = ["source", "rows", "first_at", "last_at"]
    has_copy = _is_among(before, now, ["source", "digest"])
    has_twin = _is_among(before, new, shape) & (before["source"] != "summaries").to_numpy()
    has_rows = before["file"].isin(now["file"][now["rows"] > 0]).to_numpy()
    is_kept = has_rows | has_copy | has_twin | (before["rows"] == 0).to_numpy()
    if is_kept.all():
        return ~is_kept
    # A file that is there, but that ab.yaml no longer names, was left out on purpose.
    named = {path for source in SOURCES for path in find_files(build.config, source)}
    paths = (build.config.folder / name for name in before["file"])
    return ~(is_kept | np.array([path.exists() and path not in named for path in paths]))


def _is_among(rows: pd.DataFrame, others: pd.DataFrame, columns: list[str]) -> Bools:
    known = others[columns].drop_duplicates()
    return (rows[columns].merge(known, how="left", indicator=True)["_merge"] == "both").to_numpy()


def _fed_experiments(build: Build, last: Tables) -> Iterator[tuple[str, Bools]]:
    """Each experiment of the last run, and its files on whose days the number of rows changed."""
    now, files = build.frames, FileSpans(last["source_files"])
    totals = {name.casefold() for name in build.engine.read("summaries")["experiment"]}
    for name in last["summary_statistics"]["experiment"].unique():
        yield name, files.of("summaries") & (name.casefold() not in totals)
    if last["reach"].empty:
        return
    if "assignment_days" not in now:
        now = now | {name: last[name][:0] for name in ("assignment_days", "event_days")}
    entries = _changes(named_assignment_days(last), named_assignment_days(now), "experiment")
    event_days = _changes(last["event_days"], now["event_days"], "event")["utc_day"]
    events_differ = _hold_any(files, event_days)
    users_fell = _user_rows(now) < _user_rows(last)
    for row in last["reach"].itertuples():
        own_days = entries.loc[entries["experiment"] == row.experiment, "utc_day"]
        assignments = files.assignments(row.assignments_from, row.assignments_until)
        events = files.events(row.events_from, row.events_until) & row.uses_events
        users = files.of("users") & (users_fell and row.uses_users)
        yield (
            row.experiment,
            assignments & _hold_any(files, own_days) | events & events_differ | users,
        )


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


def _hold_any(files: FileSpans, days: pd.Series) -> Bools:
    """A row with no time can be in any file."""
    ordered = np.sort(days.to_numpy(int))
    after_last = np.searchsorted(ordered, files.last // DAY_LENGTH, side="right")
    return (after_last > np.searchsorted(ordered, files.first // DAY_LENGTH)) | (_NO_DAY in ordered)


def _user_rows(tables: Tables) -> int:
    files = tables["source_files"]
    return int(files.loc[files["source"] == "users", "rows"].sum())
