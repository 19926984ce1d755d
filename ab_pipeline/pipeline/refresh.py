"""A build that computes only the stale experiments, and takes the others as they were."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ab_pipeline.analysis.health.arrival import overdue_experiments
from ab_pipeline.analysis.step import Step
from ab_pipeline.config.project import Config
from ab_pipeline.config.sources import SourceName
from ab_pipeline.errors import UserError
from ab_pipeline.files import fingerprint
from ab_pipeline.pipeline.archive import ARCHIVED_TABLES, Archive, source_paths
from ab_pipeline.pipeline.build import Build
from ab_pipeline.pipeline.event_counts import changed_days, file_days, with_unchanged_days
from ab_pipeline.pipeline.graph import LOG_STEPS, PUBLISHED, SOURCES, STEP_OF
from ab_pipeline.pipeline.losses import (
    require_no_loss,
    require_no_loss_of_archive,
    require_no_loss_of_columns,
)
from ab_pipeline.pipeline.reach import code_digest, reach_of
from ab_pipeline.tables.runs import REACH
from ab_pipeline.warehouse.snapshot import Snapshot
from ab_pipeline.wording import listed

_SCOPE, _USER_EFFECTS = STEP_OF["analysis_windows"], STEP_OF["user_effects"]
_DAY_COUNTS = ("assignment_days", "event_days")
CARRIED = (
    *(
        "log_populations",
        "daily_entries",
        "log_statistics",
        "daily_statistics",
        "bootstrap_variances",
    ),
    *(table.name for table in _USER_EFFECTS.tables),
)
"""What costs a pass over users. All later tables are recomputed, for all experiments."""
_REMEMBERED = {
    *(*CARRIED, *_DAY_COUNTS, "analysis_windows", "arm_keys", "summary_statistics", REACH.name),
    *(table.name for table in PUBLISHED),
}


class Refresh(Build):
    def __init__(
        self, config: Config, work: Path, last: Snapshot | None, *, accept_loss: bool = False
    ) -> None:
        self.archive, self.last = Archive.of(config.folder), last
        super().__init__(self.archive.applied_to(config), work, emptied_paths(self.archive, last))
        self.settings = config.model_dump_json(exclude_unset=True)
        self._accept_loss = accept_loss
        self.is_unchanged = False
        """Nothing differs from the last run, so its tables are this run's."""
        self.fresh: list[str] = []
        self.stale: list[str] = []

    @property
    def remembered(self) -> dict[str, pd.DataFrame]:
        """The tables for the next run's `last`."""
        return {name: frame for name, frame in self.frames.items() if name in _REMEMBERED}

    @property
    def notes(self) -> dict[str, Any]:
        return {
            "inputs": self._inputs(self.frames),
            "paths": sorted(source_paths(self.config)),
            "event_files": file_days(self),
            "archived": {name: entry.files for name, entry in self.archive.entries.items()},
        }

    def _inputs(self, tables: Mapping[str, pd.DataFrame]) -> str:
        """A hash of everything that the results are a function of."""
        return fingerprint(
            code_digest(),
            self.settings,
            repr(overdue_experiments(self.config, tables["analysis_windows"], self.clock)),
            *(entry.model_dump_json() for entry in self.archive.entries.values()),
            *(key for source in self.loaded.values() for key in source.readings),
            *self.frames["source_files"]["file"],
        )

    def _make(self, name: str) -> None:
        if self.is_unchanged:
            return
        if name == "event_days" and self.last and name in self.last and self._has_logs:
            self._recount_events(self.last)
        else:
            super()._make(name)

    def _recount_events(self, last: Snapshot) -> None:
        days = changed_days(last.notes["event_files"], file_days(self))
        self.context.days_to_count = days
        super()._make("event_days")
        if days is not None:
            counted = self.engine.read("event_days")
            self.frames["event_days"] = with_unchanged_days(counted, last["event_days"], days)

    def _load(self, source: SourceName) -> None:
        super()._load(source)
        last = self.last
        if last and len(self.loaded) == len(SOURCES) and last.notes["inputs"] == self._inputs(last):
            self.is_unchanged = self._reusable == set(last["reach"]["fingerprint"])
            self.frames |= last if self.is_unchanged else {}

    @cached_property
    def _reusable(self) -> set[str]:
        """The last run's fingerprints, but for experiments whose `user_metrics` have been lost."""
        known = set(self.last["reach"]["fingerprint"] if self.last else ())
        store = self.engine.user_store
        return known & store.fingerprints() if store else known

    def _require_columns(self) -> None:
        """A lost archive or file can look like a missing column, and is the better message."""
        if self.last and not self._accept_loss:
            require_no_loss_of_archive(self, self.last, self.archive)
        try:
            super()._require_columns()
        except UserError as mistake:
            if self.last and not self._accept_loss:
                require_no_loss_of_columns(self, self.last, mistake)
            raise

    @property
    def _has_logs(self) -> bool:
        return bool(self.stale) if REACH.name in self.frames else super()._has_logs

    def _for_sql(self, name: str) -> pd.DataFrame:
        return self._of_stale(self.frames[name])

    def _input(self, step: Step, name: str) -> Any:
        given = super()._input(step, name)
        if name == "summaries":
            return given[~self.archive.holds(self.config, given["experiment"])]
        is_narrow = step is _USER_EFFECTS or (step in LOG_STEPS and step is not _SCOPE)
        return self._of_stale(given) if is_narrow and isinstance(given, pd.DataFrame) else given

    def _of_stale(self, frame: pd.DataFrame) -> pd.DataFrame:
        if "experiment" in frame:
            return frame[frame["experiment"].isin(self.stale)].reset_index(drop=True)
        if "experiment_key" in frame:
            keys = self._of_stale(self.frames["analysis_windows"])["experiment_key"]
            return frame[frame["experiment_key"].isin(keys)].reset_index(drop=True)
        return frame

    def _compute(self, step: Step) -> dict[str, pd.DataFrame]:
        made = super()._compute(step)
        if step is _SCOPE:
            return self._divide(made)
        for name in made.keys() & CARRIED:
            made[name] = self._with_fresh(name, made[name])
        for name in made.keys() & ARCHIVED_TABLES if self.archive.entries else ():
            made[name] = self._with_archived(name, made[name])
        return made

    def _divide(self, scope: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
        """Sorts the experiments in the logs into archived, fresh and stale."""
        analysis_windows = scope["analysis_windows"]
        analysis_windows = analysis_windows[
            ~self.archive.holds(self.config, analysis_windows["experiment"])
        ]
        self.frames |= scope | {"analysis_windows": analysis_windows.reset_index(drop=True)}
        if self.last and not self._accept_loss:
            require_no_loss(self, self.last, set(self.archive.entries))
        reach = reach_of(self) if len(analysis_windows) else REACH.empty()
        if not self._accept_loss:
            self._require_files(reach)
        is_fresh = reach["fingerprint"].isin(self._reusable)
        stale = reach[~is_fresh]
        self.fresh, self.stale = list(reach["experiment"][is_fresh]), list(stale["experiment"])
        if self.stale and (self.fresh or self.archive.entries):
            window = int(stale["events_from"].min()), int(stale["events_until"].max())
            self.context.event_window = window
        return {REACH.name: reach}

    def _require_files(self, reach: pd.DataFrame) -> None:
        """Once logs have expired a path may match nothing, but not while an experiment needs it."""
        for source in ("events", "users"):
            names = reach["experiment"][reach[f"uses_{source}"]]
            if self.last and source not in set(self.last["source_files"]["source"]):
                names = names[~names.isin(self.last["reach"]["experiment"])]  # an accepted loss
            paths = [path for block in getattr(self.config.sources, source) for path in block.path]
            if paths and len(names) and self.loaded[source].files.empty:
                raise UserError(
                    f"no file matches {listed(paths)}. Put"
                    f" the files there, or archive what needs them: {listed(names)}.",
                    key=f"sources.{source}.path",
                )

    def _with_fresh(self, name: str, computed: pd.DataFrame) -> pd.DataFrame:
        if self.last and self.fresh:
            before = self.last[name]
            computed = pd.concat([before[before["experiment"].isin(self.fresh)], computed])
        return computed.sort_values("experiment", kind="stable", ignore_index=True)

    def _with_archived(self, name: str, computed: pd.DataFrame) -> pd.DataFrame:
        """In the order of a run without an archive: logs by name, and then totals as they come."""
        is_live = ~self.archive.holds(self.config, computed["experiment"])
        rows = pd.concat([self.archive.frames[name], computed[is_live]], ignore_index=True)
        if name == "experiment_tags":
            return self._retagged(rows, computed)
        archived = self.archive.frames["experiments"]
        logged = {*archived["experiment"][archived["source"] == "logs"], *self.fresh, *self.stale}
        rank = rows["experiment"].map({name: at for at, name in enumerate(sorted(logged))})
        return rows.iloc[np.argsort(rank.to_numpy(float), kind="stable")].reset_index(drop=True)

    def _retagged(self, rows: pd.DataFrame, computed: pd.DataFrame) -> pd.DataFrame:
        """Tags choose what is pooled, so an experiment's own entry in ab.yaml still sets them."""
        keys = ["experiment", "tag"]
        own = [(name, tag) for name, own in self.config.experiments.items() for tag in own.tags]
        merged = pd.concat([rows, computed[computed.set_index(keys).index.isin(own)]])
        return merged.drop_duplicates(keys, keep="last").sort_values(keys, ignore_index=True)


def emptied_paths(archive: Archive, last: Snapshot | None) -> frozenset[str]:
    """The paths that once matched files. Any other that matches none is a mistake."""
    return frozenset([*archive.paths, *(last.notes["paths"] if last else ())])
