"""The columns of users' files that the config asks for, beyond each source's own."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from ab_pipeline.config.experiments import Trigger
from ab_pipeline.config.metrics import Measure, Where
from ab_pipeline.config.project import Config
from ab_pipeline.config.sources import SOURCES, SourceName
from ab_pipeline.errors import UserError, did_you_mean
from ab_pipeline.metrics.filters import COMPARISONS, alias_of, numbers_among
from ab_pipeline.metrics.metric import Metric
from ab_pipeline.sources import Field, LoadedSource
from ab_pipeline.sources.columns import ENTRY_DAY_RULE, FieldKind
from ab_pipeline.sources.currencies import may_mix_currencies

Level = Literal["event", "attribute", "outcome", "tag"]

_SOURCES: dict[Level, tuple[SourceName, ...]] = {
    "event": ("events",),
    "attribute": ("assignments", "users"),
    "outcome": ("assignments", "users"),
    "tag": ("summaries",),
}


@dataclass(frozen=True)
class Need:
    column: str
    kind: FieldKind
    level: Level

    @property
    def alias(self) -> str:
        return alias_of(self.level, self.kind, self.column)


CURRENCY = Need("currency", "text", "event")
ENTRY_DAY = Need(ENTRY_DAY_RULE, "text", "event")


def used_metrics(config: Config) -> dict[str, Metric]:
    """The metrics that some experiment measures from logs."""
    if not config.sources.assignments:
        return {}
    used = {name for settings in config.all_settings for name in config.metrics_of(settings)}
    return {name: metric for name, metric in config.metrics.items() if name in used}


def used_triggers(config: Config) -> list[Trigger]:
    """The different ones. A trigger's key is its place here."""
    triggers = (settings.trigger for settings in config.all_settings)
    return list({repr(trigger): trigger for trigger in triggers if trigger}.values())


def needs(config: Config) -> dict[Need, str]:
    """Each column that is needed, and the first key of `ab.yaml` that names it."""
    found: dict[str, tuple[Need, str]] = {}
    for need, key in _needs(config):
        found.setdefault(need.alias, (need, key))
    return dict(found.values())


def source_fields(config: Config) -> dict[SourceName, dict[str, Field]]:
    fields: dict[SourceName, dict[str, Field]] = {source: {} for source in SOURCES}
    measures = (measure for metric in used_metrics(config).values() for measure in metric.measures)
    if any(may_mix_currencies(measure, config.sources.events) for measure in measures):
        fields["events"][CURRENCY.alias] = Field(CURRENCY.column, "text", is_optional=True)
    if any(block.entry_day == "skip" for block in config.sources.events):
        fields["events"][ENTRY_DAY.alias] = Field(ENTRY_DAY.column, "text", is_optional=True)
    for need in needs(config):
        for source in _SOURCES[need.level]:
            fields[source][need.alias] = Field(need.column, need.kind)
    return fields


def sources_holding(need: Need, loaded: Mapping[SourceName, LoadedSource]) -> list[SourceName]:
    return [source for source in _SOURCES[need.level] if need.alias in loaded[source].present]


def require_columns(config: Config, loaded: Mapping[SourceName, LoadedSource]) -> None:
    for need, key in needs(config).items():
        sources = _SOURCES[need.level]
        header = [name for source in sources for name in loaded[source].header]
        if header and not sources_holding(need, loaded):
            raise UserError(
                f"no file of {' or '.join(sources)} has a column"
                f" '{need.column}'.{did_you_mean(need.column, header)}"
                f" The columns are: {', '.join(dict.fromkeys(header))}.",
                key=f"{key}",
            )


def _needs(config: Config) -> Iterator[tuple[Need, str]]:
    for name, metric in used_metrics(config).items():
        for measure in metric.measures:
            yield from ((need, f"metrics.{name}") for need in _measure_needs(metric, measure))
        if metric.history:
            yield Need(metric.history, "number", "attribute"), f"metrics.{name}.history"
    places = {"defaults": config.defaults} | {
        f"experiments.{name}": own for name, own in config.experiments.items()
    }
    for place, settings in places.items() if config.sources.assignments else ():
        if settings.trigger:
            yield from ((need, f"{place}.trigger") for need in _where_needs(settings.trigger.where))
        for key in ("segments", "covariates"):
            for column in getattr(settings, key):
                yield Need(column, "text", "attribute"), f"{place}.{key}"
        if settings.unit:
            yield Need(settings.unit, "text", "attribute"), f"{place}.unit"
    for block in config.sources.summaries:
        yield from ((Need(tag, "text", "tag"), "sources.summaries.tags") for tag in block.tags)


def _measure_needs(metric: Metric, measure: Measure) -> Iterator[Need]:
    if measure.column:
        yield Need(measure.column, metric.column_kind, "outcome")
    if measure.value:
        yield Need(measure.value, "number", "event")
    if measure.distinct:
        yield Need(measure.distinct, "text", "event")
    yield from _where_needs(measure.where)


def _where_needs(where: Where) -> Iterator[Need]:
    for column, condition in where.items():
        if condition.is_ or condition.not_:
            yield Need(column, "text", "event")
        if numbers_among([*(condition.is_ or ()), *(condition.not_ or ())]):
            yield Need(column, "number_or_text", "event")
        if any(getattr(condition, key) is not None for key in COMPARISONS):
            yield Need(column, "number", "event")
