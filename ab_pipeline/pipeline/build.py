"""One private build of a project's tables."""

import time
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from ab_pipeline.analysis.health.evidence import Clock
from ab_pipeline.analysis.health.setup import NAME_THE_CONTROL, no_control
from ab_pipeline.analysis.names import require_default_control
from ab_pipeline.analysis.step import Step
from ab_pipeline.config.project import Config
from ab_pipeline.config.sources import SourceName
from ab_pipeline.errors import UserError
from ab_pipeline.metrics.context import TemplateContext
from ab_pipeline.metrics.fields import require_columns, source_fields
from ab_pipeline.pipeline.graph import (
    FILE_TABLES,
    LOG_STEPS,
    SOURCES,
    STEP_OF,
    inputs,
    order,
    tables_read_by,
)
from ab_pipeline.sources import LoadedSource
from ab_pipeline.sources.loading import align_ids, load
from ab_pipeline.warehouse.engines import open_engine
from ab_pipeline.warehouse.models import Model, Renderer, Statement, models, query


class Build:
    """SQL models stay in the engine and steps' tables in memory; each crosses over on demand."""

    def __init__(self, config: Config, work: Path, emptied: Collection[str] = ()) -> None:
        """The `emptied` paths may match no file."""
        self.config, self.work, self._emptied = config, work, emptied
        self.engine = open_engine(config, work)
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

    def unmade(self) -> list[str]:
        return [name for name in order() if name not in self._made]

    def drop_unneeded(self) -> None:
        """Frees the models that neither an unmade table nor the publishing will read."""
        droppable = {n for n in self._in_engine & self.statements.keys() if not models()[n].is_view}
        readers = {"user_metrics", *(inputs().keys() - self._made)}
        for name in droppable.difference(*map(tables_read_by, readers)):
            self.engine.drop(name)
            self._in_engine.remove(name)

    @cached_property
    def clock(self) -> Clock:
        written = [self.loaded[source].delivered_at for source in ("assignments", "events")]
        return Clock(time.time_ns() // 1000, max(written))

    @cached_property
    def context(self) -> TemplateContext:
        return TemplateContext(self.config, self.loaded)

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
        self.loaded[source] = load(self.engine, self.config, source, fields, cache, self._emptied)
        self._in_engine.add(source)
        if len(self.loaded) == len(SOURCES):
            align_ids(self.engine, self.loaded)
            loaded = self.loaded.values()
            parts = ([each.files for each in loaded], [each.rejected for each in loaded])
            for table, frames in zip(FILE_TABLES, parts, strict=True):
                self.frames[table.name] = table.conform(pd.concat(frames))
            self._require_columns()

    def _require_columns(self) -> None:
        require_columns(self.config, self.loaded)

    @property
    def _has_logs(self) -> bool:
        """Whether the models and the steps between them have anything to work on."""
        return bool(self.config.sources.assignments)

    def _run_model(self, model: Model) -> None:
        if self._has_logs and not (statement := self._render(model)).is_empty:
            self.engine.create(model.name, statement, is_view=model.is_view)
            self.statements[model.name] = statement
            self._in_engine.add(model.name)

    def _render(self, model: Model, **context: Any) -> Statement:
        for name in set(model.inputs) & set(self.frames) - self._in_engine:
            self.engine.put(name, self._for_sql(name))
            self._in_engine.add(name)
        return self._renderer.render(model, **context)

    def _for_sql(self, name: str) -> pd.DataFrame:
        return self.frames[name]

    @cached_property
    def _renderer(self) -> Renderer:
        return Renderer(self.context, lambda name: self.engine.read(name).to_dict("records"))

    def _run_step(self, step: Step) -> None:
        self.frames |= self._compute(step)
        if step is STEP_OF["health"]:
            self._require_a_comparison()

    def _compute(self, step: Step) -> dict[str, pd.DataFrame]:
        if step in LOG_STEPS and not self._has_logs:
            return {table.name: table.empty() for table in step.tables}
        return step.run({name: self._input(step, name) for name in step.inputs})

    def _input(self, step: Step, name: str) -> Any:
        if name in ("config", "context", "clock"):
            return getattr(self, name)
        return self._users if name == "read_users" else self.frame(name)

    def _require_a_comparison(self) -> None:
        require_default_control(self.config, self.frames["populations"]["variant"].unique())
        health = self.frames["health"]
        controls = health[health["check_name"] == "control_known"]
        if controls.empty:
            raise UserError(
                "the files hold no experiment.",
                "Check `path` and `query`.",
                setting="query",
                key="sources",
            )
        if not controls["passed"].any():
            name, arms = controls["experiment"].iloc[0], self.frames["populations"]
            cause = no_control(self.config, name, arms["variant"][arms["experiment"] == name])
            raise UserError(cause, NAME_THE_CONTROL, key="experiments", setting="control")

    def _users(self, experiment: str, metric: str) -> pd.DataFrame:
        settings, per_fitted = (
            self.config.experiment(experiment),
            self.engine.sample_per_fitted_user,
        )
        names = list(dict.fromkeys(settings.covariates))
        fields = [self.context.attribute(name) for name in names]
        outcome = next(m.columns["x"] for m in self.context.metrics if m.name == metric)
        users = self.ask(
            "users_for_effects",
            experiment=experiment,
            outcome=outcome,
            covariates=fields,
            most_users=per_fitted and per_fitted * settings.bart_users,
        )
        return users.rename(columns={f.alias: name for f, name in zip(fields, names, strict=True)})
