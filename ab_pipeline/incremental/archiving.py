"""Moves experiments from the last results into the archive, and out of it again."""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ab_pipeline.config.experiments import RECORD_KEYS
from ab_pipeline.config.loading import load_config
from ab_pipeline.config.project import Config
from ab_pipeline.errors import UserError, did_you_mean
from ab_pipeline.incremental.archive import ARCHIVED_TABLES, Archive
from ab_pipeline.incremental.last_run import LastRun, read_last_run
from ab_pipeline.incremental.missing_files import files_by_experiment, lacking_files
from ab_pipeline.warehouse.private_folder import taking_turns
from ab_pipeline.warehouse.published import database_path
from ab_pipeline.wording import listed

_LABELS = ("tags", *RECORD_KEYS)


@dataclass(frozen=True)
class Archived:
    path: Path
    added: list[str]
    unfinished: list[str]
    undecided: list[str]
    """Ended with no verdict, as for want of a control. Only their logs can still give one."""
    edited: list[str]
    """Those whose settings have changed since the last run, and so may need other files."""
    spare_files: list[str]
    """The files that no unarchived experiment needs."""


def archive_experiments(folder: Path, named: Sequence[str] = ()) -> Archived:
    """The named ones as they stand, or else all with a final verdict from logs. Reads no log."""
    config = load_config(folder)
    with taking_turns(folder):
        archive, last = Archive.of(folder), read_last_run(folder, ARCHIVED_TABLES)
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
        edited = _edited(config, last, names)
        if outdated := [name for name in added if name in edited]:
            raise UserError(
                f"{listed(outdated)}: ab.yaml has changed since the last run, so the last results"
                " are not those that it now asks for. Nothing was archived.",
                "Run `ab-pipeline run` first or, if the logs are gone, undo the edit.",
            )
        archive.add(config, {name: feeding[name] for name in added}, last.tables)
        needed = {file for name in names[~is_chosen] for file in feeding[name]}
        return Archived(
            archive.path,
            added,
            unfinished=list(names[~is_chosen & ~has_ended]),
            undecided=list(names[~is_chosen & is_due & ~has_verdict]),
            edited=edited,
            spare_files=[] if edited else _spare_files(folder, last, needed),
        )


def _edited(config: Config, last: LastRun, names: Iterable[str]) -> list[str]:
    """The experiments whose results or files depend on a setting that the last run did not have."""
    before, now = last.settings, json.loads(config.model_dump_json(exclude_unset=True))

    def settings(written: dict[str, Any], name: str) -> list[Any]:
        entries = {key.casefold(): entry for key, entry in written.get("experiments", {}).items()}
        own = written.get("defaults", {}) | entries.get(name.casefold(), {})
        used = config.metrics_of(config.experiment(name))
        return [
            {key: value for key, value in own.items() if key not in _LABELS},
            [written.get("metrics", {}).get(metric) for metric in used],
            [written.get(key) for key in ("timezone", "as_of")],
        ]

    return [name for name in names if settings(before, name) != settings(now, name)]


def _spare_files(folder: Path, last: LastRun, needed: Collection[str]) -> list[str]:
    """Nobody knows yet what is in a file that was written after the last run began."""
    files, started = last["source_files"], last["runs"]["started_at"].iloc[-1].timestamp()
    # The next experiment will need who the users are, and their links.
    lasting = files["file"][files["source"].isin(["users", "identities"])]
    unneeded = files["file"][~files["file"].isin([*needed, *lasting])].unique()
    paths = {name: folder / name for name in unneeded}
    return [n for n, path in paths.items() if not path.exists() or path.stat().st_mtime <= started]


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
