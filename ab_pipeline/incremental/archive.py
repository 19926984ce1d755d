"""The archive: one finished experiment on each line. docs/how-to/archive.md has the format."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ValidationError

from ab_pipeline.analysis.experiments import record_of
from ab_pipeline.config.experiments import Experiment
from ab_pipeline.config.project import Config
from ab_pipeline.errors import UserError
from ab_pipeline.files import written_whole
from ab_pipeline.tables import bayesian, designs, event_counts, results
from ab_pipeline.tables import experiments as described
from ab_pipeline.tables.entries import OVERALL_RESULTS
from ab_pipeline.tables.learning import NOISE_CORRELATIONS
from ab_pipeline.tables.schema import Table

ARCHIVE_NAME = "ab.archive"
ARCHIVED_TABLES = (
    *(described.EXPERIMENTS, described.EXPERIMENT_TAGS, described.POPULATIONS),
    *(described.DAILY_ENTRIES, described.ARM_STATISTICS, described.DAILY_ARMS),
    described.FUNNEL_STEPS,
    event_counts.EVENT_COUNTS,
    designs.PHASE_POPULATIONS,
    *(results.RESULTS, results.SEGMENT_RESULTS, results.DAILY_RESULTS),
    OVERALL_RESULTS,
    NOISE_CORRELATIONS,
    results.EXPOSURE_RESULTS,
    *(results.HEALTH, results.DECISIONS, results.GUARDRAIL_RESULTS),
    *(bayesian.USER_EFFECT_SUMMARY, bayesian.USER_EFFECT_DRIVERS, bayesian.USER_EFFECT_GROUPS),
)
"""No table here has user ids. All other tables of an experiment are computed from these."""
_SHORTEST_PAUSE_DAYS, _FEWEST_A_DAY, _FEWEST_IN_AN_ARM = 7, 10, 50
_SETTINGS_THAT_NAME_COLUMNS = {
    "segments",
    "interactions",
    "covariates",
    "unit",
    "trigger",
    "metrics",
    "primary",
    "guardrails",
}


class Rows(BaseModel):
    columns: list[str]
    rows: list[list[Any]]


class Entry(BaseModel, extra="allow"):
    format: Literal[1]
    experiment: str
    archived_on: str
    version: str
    paths: list[str]
    """The sources' paths at the time. From then on they may match no file."""
    files: list[str]
    """The files that it was computed from."""
    last_assignment_day: int | None = None
    """The UTC day, counted from 1970, inside its dates or not."""
    tables: dict[str, Rows]


@dataclass(frozen=True)
class Archive:
    path: Path
    entries: dict[str, Entry]

    @classmethod
    def of(cls, folder: Path) -> Self:
        path, entries = folder / ARCHIVE_NAME, dict[str, Entry]()
        content = path.read_bytes() if path.exists() else b""
        for number, line in enumerate(content.splitlines(), start=1):
            if line.strip():
                entry = _parse(line, f"{path}, line {number}")
                if entries.setdefault(entry.experiment, entry).tables != entry.tables:
                    raise UserError(
                        f"{path}, line {number}: '{entry.experiment}' is on an earlier line too,"
                        " with other results. Delete one of the two."
                    )
        return cls(path, entries)

    def with_records(self, config: Config) -> Self:
        """With the record that each experiment's own entry in ab.yaml now gives."""
        folded = {name.casefold(): own for name, own in config.experiments.items()}
        entries = dict(self.entries)
        for name, entry in self.entries.items():
            own = config.experiments.get(name) or folded.get(name.casefold(), Experiment())
            frozen = entry.tables.get("experiments")
            if frozen and frozen.rows and (edits := record_of(own, own.model_fields_set)):
                row = dict(zip(frozen.columns, frozen.rows[0], strict=False)) | edits
                edited = {"experiments": Rows(columns=list(row), rows=[list(row.values())])}
                entries[name] = entry.model_copy(update={"tables": entry.tables | edited})
        return replace(self, entries=entries)

    @property
    def paths(self) -> set[str]:
        return {path for entry in self.entries.values() for path in entry.paths}

    def holds(self, config: Config, names: pd.Series) -> pd.Series:
        """Letter case only tells experiments apart where the config names both spellings."""
        folded = {name.casefold(): name for name in self.entries}

        def is_held(name: str) -> bool:
            twin = folded.get(name.casefold())
            return name in self.entries or bool(twin and {name, twin} - config.experiments.keys())

        return names.isin(list(filter(is_held, names.unique())))

    def require_finished(self, config: Config, experiment_days: pd.DataFrame) -> None:
        """Stops where an archived result would stand for a test that has gone on, or begun anew."""
        logged = experiment_days.dropna()
        days_of = dict(list(logged.groupby(logged["experiment"].str.casefold())))
        for frozen in self.frames["experiments"].query("source == 'logs'").itertuples():
            name = frozen.experiment
            end = config.experiments[name].end if name in config.experiments else None
            if end and pd.Timestamp(end.isoformat()[:10]) > frozen.end_day:
                raise UserError(
                    f"'{name}' was archived with its end on {frozen.end_day:%Y-%m-%d}, and an"
                    " archived result does not change.",
                    f"Put `end` back, or run `ab-pipeline archive --restore {name}`.",
                    key=f"experiments.{name}.end",
                )
            own = config.experiments.get(name, Experiment())
            followed = np.nan_to_num(frozen.follow_up_days)
            if end and own.follow_up / timedelta(days=1) > followed:
                raise UserError(
                    f"'{name}' was archived with a follow-up of {followed:g} days, and an archived"
                    " result does not change.",
                    f"Put `follow_up` back, or run `ab-pipeline archive --restore {name}`.",
                    key=f"experiments.{name}.follow_up",
                )
            days = days_of.get(name.casefold(), logged[:0])
            if len(new := _new_test(frozen.last_day, self.entries[name], days)):
                first_day = np.datetime64(int(new["utc_day"].min()), "D")
                raise UserError(
                    f"'{name}' is archived, but has {new['row_count'].sum():,} new assignments from"
                    f" {first_day} on, which no result would count. The last results stay as"
                    " they are.",
                    "Give the new test a name of its own, in the logs or with `query`; or, if it is"
                    f" the same test, run `ab-pipeline archive --restore {name}`.",
                    key="sources.assignments",
                )

    def applied_to(self, config: Config) -> Config:
        """Without what archived experiments ask of the logs, whose columns may be gone too."""
        names = pd.Series(list(config.experiments), dtype="str")
        experiments = dict(config.experiments)
        for name in names[self.holds(config, names)]:
            kept = experiments[name].model_fields_set - _SETTINGS_THAT_NAME_COLUMNS
            values = {key: getattr(experiments[name], key) for key in kept}
            experiments[name] = Experiment.model_construct(**values)
        settings: dict[str, Any] = dict(config) | {"experiments": experiments}
        applied = Config.model_construct(**settings).in_folder(config.folder)
        return applied.with_archived_goals(self.frames["experiments"]["primary_metric"].dropna())

    def merged(
        self, config: Config, table: Table, computed: pd.DataFrame, logged: Iterable[str]
    ) -> pd.DataFrame:
        """In the order of a run without an archive: logs by name, and then totals as they come."""
        is_live = ~self.holds(config, computed["experiment"])
        rows = pd.concat([self.frames[table.name], computed[is_live]], ignore_index=True)
        if table is described.EXPERIMENT_TAGS:
            return _retagged(config, rows, computed)
        archived = self.frames["experiments"]
        names = sorted({*archived["experiment"][archived["source"] == "logs"], *logged})
        rank = rows["experiment"].map({name: at for at, name in enumerate(names)})
        return rows.iloc[np.argsort(rank.to_numpy(float), kind="stable")]

    @cached_property
    def frames(self) -> dict[str, pd.DataFrame]:
        frames = {table.name: self._frame(table) for table in ARCHIVED_TABLES}
        return frames | {"experiments": frames["experiments"].fillna({"is_holdout": False})}

    def _frame(self, table: Table) -> pd.DataFrame:
        """A column that an earlier release did not have is NULL."""
        try:
            records = [
                dict(zip(rows.columns, row, strict=True), experiment=name)
                for name, entry in self.entries.items()
                if (rows := entry.tables.get(table.name))
                for row in rows.rows
            ]
            return table.conform(pd.DataFrame(records, columns=table.column_names))
        except (ValueError, TypeError) as error:
            raise _damaged(f"{self.path}, table {table.name}", str(error)) from None

    def add(
        self, config: Config, files: Mapping[str, list[str]], tables: Mapping[str, pd.DataFrame]
    ) -> None:
        """`files` names each experiment to add, with the files that fed it. Saves all records."""
        names, paths = list(files), sorted(source_paths(config))
        stored = {t.name: _by_experiment(tables[t.name], names) for t in ARCHIVED_TABLES}
        days = tables["experiment_days"].dropna()
        last_days = days.groupby("experiment")["utc_day"].max().to_dict()
        added = [
            Entry(
                format=1,
                experiment=name,
                archived_on=f"{datetime.now(UTC):%Y-%m-%d}",
                version=version("ab-pipeline"),
                paths=paths,
                files=files[name],
                last_assignment_day=last_days.get(name),
                tables={table: rows[name] for table, rows in stored.items() if name in rows},
            )
            for name in names
        ]
        extended = replace(self, entries=self.entries | {e.experiment: e for e in added})
        if (entries := extended.with_records(config).entries) != self.entries:
            self._write(entries.values())

    def remove(self, names: Sequence[str]) -> None:
        self._write(entry for name, entry in self.entries.items() if name not in names)

    def _write(self, entries: Iterable[Entry]) -> None:
        """On the disk before it returns, since the user will now delete the logs."""
        with written_whole(self.path) as draft, draft.open("wb") as file:
            file.writelines(entry.model_dump_json().encode() + b"\n" for entry in entries)
            file.flush()
            os.fsync(file.fileno())


def source_paths(config: Config) -> set[str]:
    return {path for _, blocks in config.sources for block in blocks for path in block.path}


def _new_test(last_day: pd.Timestamp, entry: Entry, days: pd.DataFrame) -> pd.DataFrame:
    """Assignments after a pause. A flag that was left on, rolled out or hit by strays has none."""
    if pd.isna(last_day):
        return days[:0]
    ended = (last_day - pd.Timestamp(0)).days
    if entry.last_assignment_day is not None:
        was_left_on = entry.last_assignment_day > ended + 1
    else:
        counts = entry.tables["populations"]
        was_left_on = any(row[counts.columns.index("outside_dates")] for row in counts.rows)
    later = days[days["utc_day"] > ended]
    by_day = later.groupby("utc_day")["row_count"].sum()
    busy = by_day.index[by_day >= _FEWEST_A_DAY].to_numpy(int)
    # A flag that was on at the time of archiving has days before these, even if they have expired.
    pauses = np.diff(busy, prepend=busy[:1] if was_left_on else ended)
    new = later[later["utc_day"] >= busy[pauses > _SHORTEST_PAUSE_DAYS].min(initial=2**62)]
    by_variant = new.groupby(new["variant"].str.casefold())["row_count"].sum()
    return new if (by_variant >= _FEWEST_IN_AN_ARM).sum() > 1 else new[:0]


def _retagged(config: Config, rows: pd.DataFrame, computed: pd.DataFrame) -> pd.DataFrame:
    """Tags choose what is pooled, so an experiment's own entry in ab.yaml still sets them."""
    keys = ["experiment", "tag"]
    own = [(name, tag) for name, own in config.experiments.items() for tag in own.tags]
    merged = pd.concat([rows, computed[computed.set_index(keys).index.isin(own)]])
    return merged.drop_duplicates(keys, keep="last").sort_values(keys)


def _by_experiment(frame: pd.DataFrame, names: Sequence[str]) -> dict[str, Rows]:
    chosen = frame[frame["experiment"].isin(names)]
    values = chosen.drop(columns="experiment")
    values = values.astype(dict.fromkeys(values.select_dtypes("datetime"), "str"))
    plain = values.astype(object).where(values.notna(), None)
    return {
        name: Rows(columns=list(plain), rows=rows.to_dict("split")["data"])
        for name, rows in plain.groupby(chosen["experiment"])
    }


def _parse(line: bytes, place: str) -> Entry:
    try:
        return Entry.model_validate(json.loads(line))
    except ValidationError as error:
        first = error.errors()[0]
        if first["loc"] == ("format",) and first["type"] == "literal_error":
            raise UserError(f"{place}: a later release wrote it. Upgrade ab-pipeline.") from None
        raise _damaged(place, f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    except (ValueError, RecursionError):
        raise _damaged(place, "it is not one whole JSON object in UTF-8") from None


def _damaged(place: str, cause: str) -> UserError:
    return UserError(
        f"{place}: the archive is damaged ({cause}). Restore it from version control or a backup."
    )
