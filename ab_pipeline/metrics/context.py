"""Everything that the SQL models need to know of the config and of the files' columns."""

from collections import ChainMap, Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

from ab_pipeline.config.project import Config
from ab_pipeline.config.sources import SourceName
from ab_pipeline.errors import UserError
from ab_pipeline.metrics.fields import CURRENCY, Need, needs, sources_holding, used_metrics
from ab_pipeline.metrics.filters import Signals
from ab_pipeline.metrics.plans import MetricPlan, Part
from ab_pipeline.sources import LoadedSource
from ab_pipeline.sources.currencies import may_mix_currencies
from ab_pipeline.sources.values.arrays import NO_VALUE
from ab_pipeline.tables.experiments import USER_METRICS
from ab_pipeline.tables.internal import (
    BEGINNING,
    EVERYONE,
    FIRST_VARIANTS,
    MOMENT_COLUMNS,
    MOMENT_VARIABLES,
)


@dataclass(frozen=True)
class UserField:
    column: str
    alias: str
    is_outcome: bool
    sources: list[SourceName]


class TemplateContext:
    beginning = BEGINNING
    currency = CURRENCY.alias
    no_value = NO_VALUE
    everyone = EVERYONE
    first_variants = FIRST_VARIANTS
    moment_pairs = tuple(combinations_with_replacement(MOMENT_VARIABLES, 2))
    moment_columns = MOMENT_COLUMNS
    buckets = 4096
    percentile_buckets = 1024
    daily_buckets = 256
    edges_a_side = 16

    def __init__(self, config: Config, loaded: Mapping[SourceName, LoadedSource]) -> None:
        metrics = used_metrics(config)
        signals = Signals(metrics.values())
        parts: dict[Part, Part] = {}
        self.metrics = [
            MetricPlan(key, name, metric, signals, parts)
            for key, (name, metric) in enumerate(metrics.items())
        ]
        self.signals = signals.all()
        self.parts = list(parts)
        self.has_distinct_counts = any(part.is_distinct for part in self.parts)
        self.has_percentiles = any(metric.percentile for metric in self.metrics)
        self.has_event_ids = "event_id" in loaded["events"].present
        self.amounts_with_currency = [
            (plan, part)
            for plan in self.metrics
            for measure, part in zip(plan.metric.parts, plan.parts, strict=True)
            if CURRENCY.alias in loaded["events"].present
            and may_mix_currencies(measure, config.sources.events)
        ]
        self.days_to_count: range | None = None
        """Set where the events of all other UTC days have been counted before."""
        self.event_window: tuple[int, int] | None = None
        """Set where only the events between two instants are needed."""
        self.resampled_metrics = [metric for metric in self.metrics if not metric.percentile]
        self.bucket_sums = dict(ChainMap(*(metric.resampled for metric in self.resampled_metrics)))
        self._plan_days()
        self.user_columns = [column for metric in self.metrics for column in metric.user_columns]
        self.user_metrics = replace(
            USER_METRICS, columns=(*USER_METRICS.columns, *(c.column for c in self.user_columns))
        )
        self._require_distinct_columns()

        needed = needs(config)
        self.event_fields = [need.alias for need in needed if need.level == "event"]
        fields = [
            UserField(n.column, n.alias, n.level == "outcome", sources_holding(n, loaded))
            for n in needed
            if n.level in ("attribute", "outcome")
        ]
        self.user_level_fields = fields
        self.assignment_fields = [field for field in fields if "assignments" in field.sources]
        self.users_fields = [field for field in fields if "users" in field.sources]
        texts = (n for n in needed if n.level == "attribute" and n.kind == "text")
        self.covariate_columns = [need.alias for need in texts]
        self.outcome_columns = {metric.name: f"x_{metric.key}" for metric in self.metrics}
        segments = [c for settings in config.all_settings for c in settings.segments if metrics]
        unique = {field.alias: field for field in map(self.attribute, segments)}
        self.segment_fields = dict(enumerate(unique.values(), start=EVERYONE + 1))

    def _plan_days(self) -> None:
        self.daily_metrics = [metric for metric in self.metrics if metric.is_daily]
        columns = (c for metric in self.daily_metrics for c in metric.bucket_columns.values())
        users = (metric.users for metric in self.daily_metrics)
        self.daily_sums = list(dict.fromkeys(filter(None, [*users, *columns])))
        self.booked_with_users: dict[int, dict[str, str]] = {}
        for metric in self.daily_metrics:
            self.booked_with_users.setdefault(metric.within, {}).update(metric.booked_with_user)
        added = {
            metric.columns[side]: part
            for metric in self.daily_metrics
            for side, part in metric.booked_with_events.items()
            if not (part.is_conversion or part.is_distinct)
        }
        self.daily_event_parts = list(dict.fromkeys(added.values()))
        self.booked_from_daily_events = {column: part.name for column, part in added.items()}

    def attribute(self, column: str) -> UserField:
        alias = Need(column, "text", "attribute").alias
        return next(field for field in self.user_level_fields if field.alias == alias)

    def _require_distinct_columns(self) -> None:
        names = Counter(column.name.lower() for column in self.user_metrics.columns)
        for name, count in names.items():
            if count > 1:
                raise UserError(
                    f"two columns of user_metrics would be named '{name}'. Rename the metric.",
                    key="metrics",
                )
