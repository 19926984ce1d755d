"""One private build of a project's tables."""

from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from ab_pipeline.analysis.step import Step
from ab_pipeline.config.project import Config
from ab_pipeline.config.sources import SourceName
from ab_pipeline.errors import UserError
from ab_pipeline.pipeline.graph import FILE_TABLES, LOG_STEPS, SOURCES, STEP_OF, order
from ab_pipeline.warehouse.blueprint import Blueprint
from ab_pipeline.warehouse.engine import DuckDBEngine
from ab_pipeline.warehouse.fields import require_columns, source_fields
from ab_pipeline.warehouse.models import Model, Renderer, Statement, models, query
from ab_pipeline.warehouse.reading import LoadedSource, load_source


class Build:
    """SQL models stay in the engine and steps' tables in memory; each crosses over on demand."""

    def __init__(self, config: Config, work: Path) -> None:
        self.config, self.work = config, work
        self.engine = DuckDBEngine(work / "spill")
        self.loaded: dict[SourceName, LoadedSource] = {}
        self.frames: dict[str, pd.DataFrame] = {}
        self.statements: dict[str, Statement] = {}
        self._in_engine: set[str] = set()
        self._made: set[str] = set()

    def make(self, *targets: str) -> None:
        """Makes some tables, or all, and whatever they need that is not made yet."""
        for name in order(*targets):
            if name not in self._made:
                self._make(name)
                self._made.add(name)

    @cached_property
    def blueprint(self) -> Blueprint:
        return Blueprint(self.config, self.loaded)

    def frame(self, name: str) -> pd.DataFrame | None:
        """A table that has been made, or None for a model that this config has no use for."""
        if name not in self.frames and name in self._in_engine:
            self.frames[name] = self.engine.read(name)
        return self.frames.get(name)

    def ask(self, name: str, **context: Any) -> pd.DataFrame:
        """The answer of a query in `sql/queries`."""
        return self.engine.fetch(self._render(query(name), **context))

    def _make(self, name: str) -> None:
        if name in SOURCES:
            self._load(name)
        elif name in models():
            self._run_model(models()[name])
        elif name in STEP_OF and name not in self.frames:
            self._run_step(STEP_OF[name])

    def _load(self, source: SourceName) -> None:
        fields = source_fields(self.config)[source]
        cache = self.work / "cache"
        self.loaded[source] = load_source(
            self.engine.connection, self.config, source, fields, cache
        )
        self.engine.create(source, Statement(self.loaded[source].select, {}), is_view=True)
        self._in_engine.add(source)
        if len(self.loaded) == len(SOURCES):
            require_columns(self.config, self.loaded)
            loaded = self.loaded.values()
            parts = ([each.files for each in loaded], [each.rejected for each in loaded])
            for table, frames in zip(FILE_TABLES, parts, strict=True):
                self.frames[table.name] = table.conform(pd.concat(frames))

    def _run_model(self, model: Model) -> None:
        if self.config.sources.assignments and not (statement := self._render(model)).is_empty:
            self.engine.create(model.name, statement, is_view=model.is_view)
            self.statements[model.name] = statement
            self._in_engine.add(model.name)

    def _render(self, model: Model, **context: Any) -> Statement:
        for name in set(model.inputs) & set(self.frames) - self._in_engine:
            self.engine.put(name, self.frames[name])
            self._in_engine.add(name)
        return self._renderer.render(model, **context)

    @cached_property
    def _renderer(self) -> Renderer:
        return Renderer(self.blueprint, lambda name: self.engine.read(name).to_dict("records"))

    def _run_step(self, step: Step) -> None:
        if step in LOG_STEPS and not self.config.sources.assignments:
            self.frames |= {table.name: table.empty() for table in step.tables}
            return
        services = {"config": self.config, "blueprint": self.blueprint, "read_users": self._users}
        self.frames |= step.run({n: services.get(n) or self.frame(n) for n in step.inputs})
        if step is STEP_OF["health"]:
            self._require_a_comparison()

    def _require_a_comparison(self) -> None:
        health = self.frames["health"]
        controls = health[health["check_name"] == "control_known"]
        if controls.empty:
            raise UserError(
                "ab.yaml: sources: the files hold no experiment. Check `path` and `query`."
            )
        if not controls["passed"].any():
            raise UserError(f"ab.yaml: {controls['detail'].iloc[0]}")

    def _users(self, experiment: str, metric: str) -> pd.DataFrame:
        names = list(dict.fromkeys(self.config.experiment(experiment).covariates))
        fields = [self.blueprint.attribute(name) for name in names]
        outcome = next(m.columns["x"] for m in self.blueprint.metrics if m.name == metric)
        users = self.ask(
            "users_for_effects", experiment=experiment, outcome=outcome, covariates=fields
        )
        return users.rename(columns={f.alias: name for f, name in zip(fields, names, strict=True)})
