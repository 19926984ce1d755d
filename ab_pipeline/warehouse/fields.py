"""The columns of users' files that the config asks for, beyond each source's own."""

import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ab_pipeline.config.metrics import Measure, Metric
from ab_pipeline.config.project import Config
from ab_pipeline.config.sources import SourceName
from ab_pipeline.errors import UserError, did_you_mean
from ab_pipeline.warehouse.engine import DuckDBEngine
from ab_pipeline.warehouse.reading import Field, LoadedSource
from ab_pipeline.warehouse.reading.columns import FieldKind
from ab_pipeline.warehouse.reading.currencies import may_mix_currencies
from ab_pipeline.warehouse.reading.values.arrays import NO_VALUE
from ab_pipeline.wording import listed

Level = Literal["event", "attribute", "outcome", "tag"]

_SOURCES: dict[Level, tuple[SourceName, ...]] = {
    "event": ("events",),
    "attribute": ("assignments", "users"),
    "outcome": ("assignments", "users"),
    "tag": ("summaries",),
}
COMPARISONS = {"above": ">", "at_least": ">=", "below": "<", "at_most": "<="}

_MIXED_CURRENCIES = """
    with priced as not materialized (
        select user_id, timestamp, upper({currency}) as currency from ({events})
        where {conditions} and {amount} <> 0 and upper({currency}) not in $no_currency
    )
    select experiment, list(distinct currency order by currency) as currencies
    from priced join ({assignments}) as assignments
        on cast(priced.user_id as varchar) = cast(assignments.user_id as varchar)
    where coalesce(priced.timestamp >= assignments.timestamp, true)
    group by experiment having len(currencies) > 1 order by experiment"""


@dataclass(frozen=True)
class Need:
    column: str
    kind: FieldKind
    level: Level

    @property
    def alias(self) -> str:
        """A plain identifier that is the same whatever else the config holds."""
        name = re.sub("[^a-z0-9]", lambda odd: f"_{ord(odd[0]):x}_", self.column.lower())
        return f"{self.level}_{self.kind}_{name}"


_CURRENCY = Need("currency", "text", "event")


def used_metrics(config: Config) -> dict[str, Metric]:
    """The metrics that some experiment measures from logs."""
    if not config.sources.assignments:
        return {}
    used = {name for settings in config.all_settings for name in config.metrics_of(settings)}
    return {name: metric for name, metric in config.metrics.items() if name in used}


def outcome_of(metric: Metric, column: str) -> Need:
    return Need(column, "flag" if metric.type == "conversion" else "number", "outcome")


def needs(config: Config) -> dict[Need, str]:
    """Each column that is needed, and the first key of `ab.yaml` that names it."""
    found: dict[str, tuple[Need, str]] = {}
    for need, key in _needs(config):
        found.setdefault(need.alias, (need, key))
    return dict(found.values())


def source_fields(config: Config) -> dict[SourceName, dict[str, Field]]:
    fields: dict[SourceName, dict[str, Field]] = {
        source: {} for sources in _SOURCES.values() for source in sources
    }
    if any(_amounts(config)):
        fields["events"][_CURRENCY.alias] = Field(_CURRENCY.column, "text", is_optional=True)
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
                f"ab.yaml: {key}: no file of {' or '.join(sources)} has a column"
                f" '{need.column}'.{did_you_mean(need.column, header)}"
                f" The columns are: {', '.join(dict.fromkeys(header))}."
            )
    if _CURRENCY.alias in loaded["events"].present:
        for metric, part in _amounts(config):
            _require_one_currency(config, loaded, metric, part)


def _amounts(config: Config) -> Iterator[tuple[str, Measure]]:
    for name, metric in used_metrics(config).items():
        yield from ((name, p) for p in metric.parts if may_mix_currencies(p, config.sources.events))


def _require_one_currency(
    config: Config, loaded: Mapping[SourceName, LoadedSource], metric: str, part: Measure
) -> None:
    """Tests in different countries may each have their own."""
    conditions, values = _picked(part)
    sql = _MIXED_CURRENCIES.format(
        currency=_CURRENCY.alias,
        amount=Need(part.value or "", "number", "event").alias,
        conditions=conditions,
        events=loaded["events"].select,
        assignments=loaded["assignments"].select,
    )
    values["no_currency"] = [word.upper() for word in NO_VALUE]
    with (
        tempfile.TemporaryDirectory() as spill,
        closing(DuckDBEngine(Path(spill), config.limits)) as engine,
    ):
        mixed = engine.connection.execute(sql, values).fetchall()
    for experiment, currencies in mixed:
        if metric in config.metrics_of(config.experiment(experiment)):
            raise UserError(
                f"ab.yaml: metrics.{metric}: in '{experiment}', '{part.value}' is in several"
                f" currencies: {listed(currencies)}. Keep one with `where: {{currency:"
                f" {currencies[0]}}}`, or convert them with the events' `query`. If they are"
                f" converted already, write `value: converted`, and give the events"
                f" `columns: {{converted: {part.value}}}`."
            )


def _picked(part: Measure) -> tuple[str, dict[str, object]]:
    """SQL for the events that it takes, and the values to bind."""
    tests: list[tuple[str, object]] = [("lower(event) in", [name.lower() for name in part.event])]
    for column, condition in part.where.items():
        text, number = (Need(column, kind, "event").alias for kind in ("text", "number"))
        for operator, words in (("in", condition.is_), ("not in", condition.not_)):
            if words:
                tests.append(
                    (f"lower(coalesce({text}, '')) {operator}", [w.lower() for w in words])
                )
        for key, operator in COMPARISONS.items():
            if (bound := getattr(condition, key)) is not None:
                tests.append((f"{number} {operator}", bound))
    conditions = " and ".join(f"{test} $v{index}" for index, (test, _) in enumerate(tests))
    return conditions, {f"v{index}": value for index, (_, value) in enumerate(tests)}


def _needs(config: Config) -> Iterator[tuple[Need, str]]:
    for name, metric in used_metrics(config).items():
        for part in metric.parts:
            yield from ((need, f"metrics.{name}") for need in _measure_needs(metric, part))
        if metric.history:
            yield Need(metric.history, "number", "attribute"), f"metrics.{name}.history"
    places = {"defaults": config.defaults} | {
        f"experiments.{name}": own for name, own in config.experiments.items()
    }
    for place, settings in places.items() if config.sources.assignments else ():
        for key in ("segments", "covariates"):
            for column in getattr(settings, key):
                yield Need(column, "text", "attribute"), f"{place}.{key}"
    for block in config.sources.summaries:
        yield from ((Need(tag, "text", "tag"), "sources.summaries.tags") for tag in block.tags)


def _measure_needs(metric: Metric, part: Measure) -> Iterator[Need]:
    if part.column:
        yield outcome_of(metric, part.column)
    if part.value:
        yield Need(part.value, "number", "event")
    if part.distinct:
        yield Need(part.distinct, "text", "event")
    for column, condition in part.where.items():
        if condition.is_ or condition.not_:
            yield Need(column, "text", "event")
        if any(getattr(condition, key) is not None for key in COMPARISONS):
            yield Need(column, "number", "event")
