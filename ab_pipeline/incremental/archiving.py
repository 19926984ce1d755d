"""Moves experiments from the last results into the archive, and out of it again."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from ab_pipeline.config.loading import load_config
from ab_pipeline.errors import UserError, did_you_mean
from ab_pipeline.incremental.archive import ARCHIVED_TABLES, Archive
from ab_pipeline.incremental.last_run import read_last_run
from ab_pipeline.incremental.missing_files import files_by_experiment, lacking_files
from ab_pipeline.warehouse.private_folder import taking_turns
from ab_pipeline.warehouse.published import database_path


@dataclass(frozen=True)
class Archived:
    path: Path
    added: list[str]
    unfinished: list[str]
    undecided: list[str]
    """Ended with no verdict, as for want of a control. Only their logs can still give one."""
    spare_files: list[str]
    """The files that no unarchived experiment needs."""


def archive_experiments(folder: Path, named: Sequence[str] = ()) -> Archived:
    """The named ones as they stand, or else all with a final verdict from logs. Reads no log."""
    config = load_config(folder)
    with taking_turns(folder):
        archive, last = Archive.of(folder), read_last_run(folder, (t.name for t in ARCHIVED_TABLES))
        if not last:
            raise UserError(
                f"{database_path(folder)}: there are no results to archive. Run `ab-pipeline run`."
            )
        experiments = last["experiments"]
        _require_known(named, set(experiments["experiment"]), "The last results have")
        live = experiments[~archive.holds(config, experiments["experiment"])]
        names, has_ended = live["experiment"], live["has_ended"]
        is_due = has_ended & (live["source"] == "logs")
        has_verdict = names.isin(last["decisions"]["experiment"])
        is_chosen = names.isin(named) if named else is_due & has_verdict
        added, feeding = list(names[is_chosen]), files_by_experiment(last)
        if added:
            archive.add(config, {name: feeding[name] for name in added}, last.tables)
        needed = {file for name in names[~is_chosen] for file in feeding[name]}
        files = last["source_files"]
        is_spare = ~files["file"].isin(needed) & (files["source"] != "users")
        spare = list(files["file"][is_spare].unique())
        unfinished = list(names[~is_chosen & ~has_ended])
        undecided = list(names[~is_chosen & is_due & ~has_verdict])
        return Archived(archive.path, added, unfinished, undecided, spare)


def restore_experiments(folder: Path, named: Sequence[str]) -> None:
    """Refuses where the archive is all that is left of an experiment."""
    config = load_config(folder)
    with taking_turns(folder):
        archive = Archive.of(folder)
        _require_known(named, archive.entries, f"{archive.path} has")
        for name, file in lacking_files(config, archive, read_last_run(folder), named):
            raise UserError(
                f"{file}: it is gone, so '{name}' cannot be computed again.",
                "Put the file back, or run first if its Delta table was only rewritten. To give up"
                f" its results, delete its line in {archive.path}.",
            )
        archive.remove(named)


def _require_known(named: Sequence[str], known: Collection[str], owner: str) -> None:
    for name in named:
        if name not in known:
            raise UserError(f"{owner} no experiment '{name}'.{did_you_mean(name, known)}")
