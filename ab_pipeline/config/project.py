"""The whole of `ab.yaml`."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, PrivateAttr, model_validator

from ab_pipeline.config.base import Moment, Name, Section, is_after
from ab_pipeline.config.experiments import Experiment
from ab_pipeline.config.operations import Alerts, AlertsOrUrls, Limits, Schedule, ScheduleOrCron
from ab_pipeline.config.sources import Sources
from ab_pipeline.config.spark import Spark
from ab_pipeline.config.synthesis import Synthesis
from ab_pipeline.config.zones import TimeZone
from ab_pipeline.errors import did_you_mean
from ab_pipeline.metrics.types import AnyMetric

MOST_METRICS = 1000


class Config(Section):
    timezone: TimeZone = "UTC"
    """How timestamps with no offset are read, and where days begin."""
    engine: Literal["duckdb", "spark"] = "duckdb"
    """What runs the SQL models."""
    spark: Spark = Spark()
    as_of: Moment | None = None
    """Where the data stop. Default: the latest event, far outliers aside."""
    sources: Sources
    metrics: dict[Name, AnyMetric] = Field(default_factory=dict)
    defaults: Experiment = Experiment()
    """Settings for every experiment that does not set its own."""
    experiments: dict[Name, Experiment] = Field(default_factory=dict)
    syntheses: dict[Name, Synthesis] = Field(default_factory=dict)
    schedule: ScheduleOrCron = Schedule()
    limits: Limits = Limits()
    # The URLs are secrets and change no result, so they stay out of what is stored or hashed.
    alerts: AlertsOrUrls = Field(Alerts(), exclude=True)

    _folder: Path = PrivateAttr(default_factory=Path.cwd)
    _archived_goals: frozenset[str] = frozenset()

    @property
    def folder(self) -> Path:
        """The folder that paths are relative to."""
        return self._folder

    def in_folder(self, folder: Path) -> Self:
        located = self.model_copy()
        located._folder = folder
        return located

    def with_archived_goals(self, goals: Iterable[str]) -> Self:
        extended = self.model_copy()
        extended._archived_goals = frozenset(goals)
        return extended

    @property
    def goals(self) -> frozenset[str]:
        """The primary metrics of the logs and the archive. Each metric is related to each."""
        firsts = ([s.primary] if s.primary else self.metrics_of(s)[:1] for s in self.all_settings)
        return self._archived_goals.union(*firsts)

    def with_local_sources(self) -> Self:
        """Without the blocks that only Spark can read."""
        local = {name: tuple(b for b in blocks if not b.is_remote) for name, blocks in self.sources}
        return self.model_copy(update={"sources": self.sources.model_copy(update=local)})

    def experiment(self, name: str) -> Experiment:
        """An experiment's own settings over the defaults. Its name matches in any letter case."""
        return self._settings.get(name) or self._settings.get(name.casefold(), self.defaults)

    @property
    def all_settings(self) -> list[Experiment]:
        return [self.defaults, *map(self.experiment, self.experiments)]

    def metrics_of(self, settings: Experiment) -> list[str]:
        """The metrics that an experiment measures from logs, in order."""
        named = dict.fromkeys([*(settings.metrics or self.metrics), *settings.named_metrics])
        return [name for name in named if name in self.metrics and self.metrics[name].is_measurable]

    @cached_property
    def _settings(self) -> dict[str, Experiment]:
        merged = {name: own.over(self.defaults) for name, own in self.experiments.items()}
        return {name.casefold(): settings for name, settings in merged.items()} | merged

    @model_validator(mode="after")
    def _parts_fit_together(self) -> Self:
        for mistake in (*self._source_mistakes(), *self._experiment_mistakes()):
            raise ValueError(mistake)
        return self

    def _source_mistakes(self) -> Iterator[str]:
        sources = self.sources
        if not sources.assignments and (sources.events or not sources.summaries):
            yield "sources: add `assignments`, or give only `summaries`"
        for name, blocks in sources:
            if self.engine != "spark" and any(b.table and not b.database for b in blocks):
                yield f"sources.{name}: a `table` needs `engine: spark`, or its `database`"
            if self.engine == "spark" and name == "summaries" and any(b.is_remote for b in blocks):
                yield "sources.summaries: totals are read from local files on Spark. Copy them here"
        if sources.identities and not sources.events:
            yield "sources.identities: links bring events to users, but `sources` has no `events`"
        if sources.assignments and not self.metrics:
            yield "metrics: define at least one, such as {bought: {type: conversion, event: buy}}"
        if len(self.metrics) > MOST_METRICS:
            yield (
                f"metrics: there are {len(self.metrics):,}, and the limit is {MOST_METRICS:,}."
                " Divide them among projects"
            )
        for name, metric in self.metrics.items():
            if not metric.is_measurable and not sources.summaries:
                yield f"metrics.{name}: say what to measure, with {metric.measured_by}"
            if sources.assignments and not sources.events and any(m.event for m in metric.measures):
                yield f"metrics.{name}: it names an `event`, but `sources` has no `events`"

    def _experiment_mistakes(self) -> Iterator[str]:
        if self.defaults.phases:
            yield "defaults.phases: a ramp has its own dates, so put it under its experiment"
        if self.defaults.decision:
            yield "defaults.decision: a decision is about one experiment, so put it there"
        places = {f"experiments.{name}": self.experiment(name) for name in self.experiments}
        for place, settings in ({"defaults": self.defaults} | places).items():
            start, end = settings.start, settings.end
            if start and end and is_after(start, end):
                yield f"{place}: `end` is before `start`"
            if settings.trigger and not self.sources.events:
                yield f"{place}.trigger: it names an `event`, but `sources` has no `events`"
            # Summaries bring metrics of their own, so those names are checked against the data.
            for name in () if self.sources.summaries else settings.named_metrics:
                if name not in self.metrics:
                    yield f"{place}: no metric is named '{name}'.{did_you_mean(name, self.metrics)}"
