"""What a step works with: the project's settings, its engine and its working database."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, get_type_hints

import pandas as pd
from pydantic import BaseModel, TypeAdapter
from pydantic_core import to_jsonable_python

from ab_pipeline.analysis.logs.calendar import Calendar
from ab_pipeline.analysis.outputs import Analysis
from ab_pipeline.config.loading import load_config
from ab_pipeline.config.project import Config
from ab_pipeline.config.sources import SOURCES, SourceName
from ab_pipeline.errors import UserError
from ab_pipeline.files import fingerprint
from ab_pipeline.incremental.archive import ARCHIVED_TABLES, Archive
from ab_pipeline.incremental.last_run import LastRun, emptied_paths, read_last_run
from ab_pipeline.metrics.context import TemplateContext
from ab_pipeline.metrics.fields import source_fields
from ab_pipeline.metrics.timing import Timing
from ab_pipeline.sources import LoadedSource
from ab_pipeline.sources.cache import code_digest
from ab_pipeline.sources.loading import align_ids, load
from ab_pipeline.tables.event_counts import EVENT_FAULTS
from ab_pipeline.tables.files import REJECTED_ROWS, SOURCE_FILES
from ab_pipeline.tables.schema import InternalTable, Table
from ab_pipeline.warehouse.database import Database
from ab_pipeline.warehouse.engine import shortages_explained
from ab_pipeline.warehouse.engines import open_engine
from ab_pipeline.warehouse.models import Model, Renderer, Statement, models, query
from ab_pipeline.warehouse.private_folder import taking_turns, work_folder

_SOURCE_TABLES = {"files": SOURCE_FILES, "rejected": REJECTED_ROWS, "faults": EVENT_FAULTS}


class State(BaseModel):
    """What the working database's tables were made from. It is sealed with them."""

    steps: dict[str, tuple[str, str]] = {}
    """For each step that has run since those before it: hashes of its settings and its inputs."""
    computed: dict[str, dict[str, str]] = {}
    """For each incremental step, the fingerprint of each experiment that it has rows of."""
    sources: dict[str, dict[str, Any]] = {}
    counted_files: dict[str, list[int]] | None = None
    """The days of each file whose events have been counted."""
    user_days: dict[int, str] = {}
    """A hash of the files of each day that it has, and of how they were added up."""
    batches: dict[str, int] = {}
    """Those in `kept_pieces`, by a hash of their events and their cuts."""
    next_batch: int = 1
    first_copies: str = ""
    """A hash of the files that it was made from, and of how."""
    timing: Timing = Timing()
    started_at: datetime | None = None
    unpublished: set[str] = set()
    """The experiments that were computed from logs since the last publishing."""
    published: str = ""


class Workspace:
    def __init__(
        self,
        config: Config,
        private: Path,
        *,
        archive: Archive | None = None,
        last: LastRun | None = None,
        is_lasting: bool = False,
        accept_loss: bool = False,
    ) -> None:
        """Unless it `is_lasting`, it leaves nothing in the `private` folder but the cache."""
        private.mkdir(parents=True, exist_ok=True)
        self.archive, self.last = (
            (archive or Archive(private / "none", {})).with_records(config),
            last,
        )
        self.settings, self.config = config, self.archive.applied_to(config)
        self.private, self.accept_loss, self.is_lasting = private, accept_loss, is_lasting
        self.engine = open_engine(self.config, private)
        folder, release = (
            private if is_lasting else None,
            code_digest() + type(self.engine).__name__,
        )
        self.database = Database(self.engine.connection, folder, release)
        self.state = State.model_validate_json(self.database.notes or "{}")
        self.stale: Collection[str] | None = None
        """While it is set, SQL models and analyses get only these experiments' rows."""
        self._frames: dict[str, pd.DataFrame] = {}
        self._loaded: dict[SourceName, LoadedSource] = {}
        self._relations: dict[str, bool] = {}
        """What the engine has been asked for, and whether this config has a use for it."""

    def close(self) -> None:
        self.database.close(self.state.model_dump_json())
        self.engine.close()

    def __getitem__(self, name: str) -> pd.DataFrame:
        """A table that a step has saved, or None."""
        if name not in self._frames:
            self._frames[name] = self.database.read(name)
        return self._frames[name]

    def save(self, table: Table, frame: pd.DataFrame) -> None:
        """With the rows that the archive has for it."""
        if table in ARCHIVED_TABLES and self.archive.entries:
            logged = self["analysis_windows"]["experiment"]
            frame = self.archive.merged(self.config, table, frame, logged)
        self._frames[table.name] = table.conform(frame)
        if self.is_lasting:
            self.database.write(table, self._frames[table.name])

    def compute(self, analysis: Analysis, **given: Any) -> dict[str, pd.DataFrame]:
        """Its tables, which are not saved."""
        wanted = (name for name in analysis.inputs if name not in given)
        return analysis.run({name: self._input(name) for name in wanted} | given)

    def apply(self, *analyses: Analysis, **given: Any) -> None:
        """Saves each one's tables."""
        for analysis in analyses:
            made = self.compute(analysis, **given)
            for table in analysis.tables:
                self.save(table, made[table.name])

    def hold(self, *analyses: Analysis) -> None:
        """For tables that only this step reads."""
        for analysis in analyses:
            self._frames |= self.compute(analysis)

    def load(self, source: SourceName) -> LoadedSource:
        """Reads what is new in the source, and notes the outcome for steps in other processes."""
        fields, emptied = source_fields(self.config)[source], emptied_paths(self.archive, self.last)
        loaded = load(self.engine, self.config, source, fields, self.private / "cache", emptied)
        plain = {key: value for key, value in vars(loaded).items() if key not in _SOURCE_TABLES}
        self._loaded[source], self.state.sources[source] = loaded, to_jsonable_python(plain)
        return loaded

    def save_source(self, source: SourceName) -> None:
        for key, like in _SOURCE_TABLES.items():
            table = InternalTable(f"{key}_of_{source}", like.comment, like.columns)
            if len(rows := getattr(self._loaded[source], key)) or self[table.name] is not None:
                self.save(table, rows)

    @cached_property
    def sources(self) -> dict[SourceName, LoadedSource]:
        """As their steps left them, in this process or another."""
        return {source: self.loaded(source) for source in SOURCES}

    def loaded(self, source: SourceName) -> LoadedSource:
        return self._loaded.get(source) or self._noted(source)

    @cached_property
    def shared_settings(self) -> str:
        """A hash of the settings that any step may read, the archive, and where the project is."""
        entries = (entry.model_dump_json() for entry in self.archive.entries.values())
        settings = self.settings.model_dump_json(exclude={"syntheses", "limits"})
        return fingerprint(str(self.private), settings, *entries)

    @cached_property
    def context(self) -> TemplateContext:
        context = TemplateContext(self.config, self.sources, self.state.timing)
        if context.has_links and (as_of := self.config.as_of):
            context.links_until = Calendar.of(self.config).just_after(as_of)
        return context

    def set_timing(self, timing: Timing) -> None:
        """The models then see it."""
        if timing != self.state.timing:
            self.state.timing = timing
            for name in ("context", "_renderer"):
                vars(self).pop(name, None)

    def build(self, name: str, slices: Sequence[Mapping[str, Any]] = (), **values: Any) -> bool:
        """Makes a source, a saved table or a SQL model a relation of the engine, with its inputs.

        False if this config has no use for it. With each of `slices` for its `values`,
        the model must give a share of its rows.
        """
        if name in SOURCES:
            return self._sources_are_open
        if name not in self._relations:
            if name in models():
                self._relations[name] = self._create(models()[name], slices, values)
            elif self[name] is None:
                self._relations[name] = False
            else:
                self.put(name, self._of_stale(self[name]))
        return self._relations[name]

    def put(self, name: str, frame: pd.DataFrame) -> None:
        """For the models of this step to read."""
        self.engine.put(name, frame)
        self._relations[name] = True

    def select(self, name: str) -> pd.DataFrame | None:
        """A SQL model's rows."""
        return self.engine.read(name) if self.build(name) else None

    def ask(self, name: str, **values: Any) -> pd.DataFrame:
        """The answer of a query in `sql/queries`."""
        return self.engine.fetch(self.render(query(name), **values))

    def render(self, model: Model, **values: Any) -> Statement:
        for name in model.inputs:
            self.build(name)
        return self._renderer.render(model, **values)

    def text_of(self, name: str) -> str:
        """A model's SQL, for a fingerprint. The models that it reads are not built."""
        for table in set(models()[name].inputs) - models().keys():
            self.build(table)
        return self._renderer.render(models()[name]).readable()

    def restore(self, name: str) -> bool:
        """Makes a model's name stand for all the rows that were kept of it."""
        self._relations[name] = self.engine.restore(self.database, name)
        return self._relations[name]

    def drop(self, *names: str) -> None:
        """Frees scratch tables: those named, or all."""
        self.database.wait()
        for name in names or list(self._relations):
            if self._relations.pop(name, False):
                self.engine.drop(name)

    def _input(self, name: str) -> Any:
        if name in ("config", "context"):
            return getattr(self, name)
        if name == "summaries":
            totals = self.select(name)
            assert totals is not None
            return totals[~self.archive.holds(self.config, totals["experiment"])]
        return self.select(name) if self[name] is None else self._of_stale(self[name])

    def _of_stale(self, frame: pd.DataFrame) -> pd.DataFrame:
        if self.stale is None or not {"experiment", "experiment_key"} & set(frame):
            return frame
        if "experiment" in frame:
            return frame[frame["experiment"].isin(self.stale)].reset_index(drop=True)
        keys = self._of_stale(self["analysis_windows"])["experiment_key"]
        return frame[frame["experiment_key"].isin(keys)].reset_index(drop=True)

    def _create(
        self, model: Model, slices: Sequence[Mapping[str, Any]], values: Mapping[str, Any]
    ) -> bool:
        statement = self.render(model, **values)
        if not statement.is_empty:
            shares = tuple(self.render(model, **each) for each in slices)
            self.engine.create(model.name, replace(statement, slices=shares), is_view=model.is_view)
        return not statement.is_empty

    @cached_property
    def _renderer(self) -> Renderer:
        return Renderer(self.context, lambda name: self.engine.read(name).to_dict("records"))

    def _noted(self, source: SourceName) -> LoadedSource:
        types = get_type_hints(LoadedSource)
        noted = self.state.sources[source].items()
        values = {key: TypeAdapter(types[key]).validate_python(value) for key, value in noted}
        for key, like in _SOURCE_TABLES.items():
            saved = self[f"{key}_of_{source}"]
            values[key] = like.empty() if saved is None else saved
        return LoadedSource(**values)

    @cached_property
    def _sources_are_open(self) -> bool:
        for source, noted in self.sources.items():
            if source in self._loaded:
                continue
            if self.config.engine == "duckdb":
                self.engine.create(source, Statement(noted.select, {}), is_view=True)
            # Spark's relations end with its session, so another process looks at the source again.
            elif self.load(source).readings != noted.readings:
                del self.state.steps[source]
                raise UserError(
                    f"`{source}` has changed since it was loaded. Materialize it again."
                )
        align_ids(self.engine, self.sources)
        return True


@contextmanager
def open_workspace(
    folder: Path,
    *,
    is_lasting: bool = True,
    accept_loss: bool = False,
    on_wait: Callable[[], None] = lambda: None,
) -> Iterator[Workspace]:
    """Holds the project's lock until it is closed."""
    load_config(folder)  # so that a folder which is no project gets no files
    with shortages_explained(folder), taking_turns(folder, on_wait):
        work = Workspace(
            load_config(folder),
            work_folder(folder).absolute(),
            archive=Archive.of(folder),
            last=read_last_run(folder),
            is_lasting=is_lasting,
            accept_loss=accept_loss,
        )
        with closing(work):
            yield work
