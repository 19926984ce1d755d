"""Everything that the SQL models need to know of the config and of the files' columns."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

from ab_pipeline.config.metrics import Measure
from ab_pipeline.config.project import Config
from ab_pipeline.config.sources import SourceName
from ab_pipeline.errors import UserError
from ab_pipeline.metrics.covariates import activity_in, attributes_of, covariates_of
from ab_pipeline.metrics.fields import (
    CURRENCY,
    ENTRY_DAY,
    Need,
    needs,
    sources_holding,
    used_metrics,
    used_triggers,
)
from ab_pipeline.metrics.filters import ANY_EVENT, EventFilter, told_apart
from ab_pipeline.metrics.metric import events_of
from ab_pipeline.metrics.plans import MOST_WEEKS, MetricPlan
from ab_pipeline.metrics.timing import Timing
from ab_pipeline.metrics.totals import (
    PRE_PERIOD,
    Catalog,
    DayColumn,
    EventColumn,
    Funnel,
    Milestone,
    Total,
    Totals,
)
from ab_pipeline.sources import LoadedSource
from ab_pipeline.sources.columns import NO_VALUE
from ab_pipeline.sources.currencies import may_mix_currencies
from ab_pipeline.tables.experiments import USER_METRICS
from ab_pipeline.tables.internal import (
    BEGINNING,
    EVERYONE,
    FIRST_INTERACTION,
    FIRST_VARIANTS,
    MOMENT_COLUMNS,
    MOMENT_VARIABLES,
    NOT_ENTERED,
    SEVERAL_VARIANTS,
    TRIGGERED,
)

_MOST_THREADS = 4
"""For NumPy. More would mostly wait for Python's lock."""


@dataclass(frozen=True)
class UserField:
    column: str
    alias: str
    is_outcome: bool
    sources: list[SourceName]


@dataclass(frozen=True)
class TriggerPlan:
    filter: EventFilter


@dataclass(frozen=True)
class DailySource:
    """Rows that add to the daily sums."""

    growth: str
    added: dict[str, str]
    """SQL for what a row adds to each sum."""
    wait: int = 0
    """With `at_once`, how long after entry a user starts to count."""


class TemplateContext:
    beginning = BEGINNING
    any_event = ANY_EVENT
    currency = CURRENCY.alias
    no_value = NO_VALUE
    everyone = EVERYONE
    first_variants = FIRST_VARIANTS
    triggered = TRIGGERED
    first_interaction = FIRST_INTERACTION
    not_entered, several_variants = NOT_ENTERED, SEVERAL_VARIANTS
    moment_pairs = tuple(combinations_with_replacement(MOMENT_VARIABLES, 2))
    moment_columns = MOMENT_COLUMNS
    buckets = 4096
    percentile_buckets = 1024
    daily_buckets = 256
    weekly_buckets = 64
    most_weeks = MOST_WEEKS
    edges_a_side = 16

    def __init__(
        self, config: Config, loaded: Mapping[SourceName, LoadedSource], timing: Timing
    ) -> None:
        self.timing = timing
        self.threads = config.limits.threads or min(os.cpu_count() or 1, _MOST_THREADS)
        metrics = used_metrics(config)
        exact = told_apart(events_of(metrics.values()))
        catalog = Catalog(exact)
        self.triggers = [
            TriggerPlan(EventFilter.of(Measure.of(trigger), exact))
            for trigger in used_triggers(config)
        ]
        self.enters_at_triggers = bool(self.triggers)
        """Unset while everyone who was assigned is measured, triggered or not."""
        self.metrics = [
            MetricPlan(key, name, metric, catalog, timing)
            for key, (name, metric) in enumerate(metrics.items())
        ]
        has_events = any(metric.totals and not metric.ranked for metric in self.metrics)
        is_adjusted = has_events and any(settings.cuped for settings in config.all_settings)
        activity = activity_in(Totals(catalog, PRE_PERIOD)) if is_adjusted else {}
        self.day_columns = catalog.all(DayColumn)
        self.adds_up_days = False
        """Set where the models read `user_days`. Otherwise each event stands as a day."""
        self.event_columns = catalog.all(EventColumn)
        self.funnels = catalog.all(Funnel)
        self.milestones = catalog.all(Milestone)
        self.totals = catalog.all(Total)
        offsets = {offset for m in self.metrics for offset in (m.window.after, m.window.within)}
        self.later_edges = [f"entries.entered_at + {offset}" for offset in sorted(offsets - {0})]
        self.later_edges += map(str, sorted(set(timing.stops.values())))
        self.window_edges = [
            *("entries.pre_period_from", "entries.pre_period_until"),
            *("entries.entered_at", "entries.events_until"),
            *self.later_edges,
        ]
        """The instants at which a user's events start or stop counting for some metric."""
        self.outcomes = list({alias: None for metric in self.metrics for alias in metric.outcomes})
        self.counts = [(m, name, sql) for m in self.metrics for name, sql in m.counts.items()]
        self._plan_event_counts(config)
        self.step_totals = list({s.reached_at: None for m in self.metrics for s in m.value.steps})
        self.capped_metrics = [metric for metric in self.metrics if metric.cap]
        self.percentile_metrics = [metric for metric in self.metrics if metric.ranked]
        self.has_links = bool(config.sources.identities)
        self.has_numbers_as_ids = False
        """Set once the engine is known to hold them as numbers, which are quicker to check."""
        self.links_until: int | None = None
        """With `as_of`, links from this instant on are not known yet."""
        self.has_event_ids = "event_id" in loaded["events"].present
        self.amounts_with_currency = [
            use
            for metric in self.metrics
            for use in metric.event_uses
            if CURRENCY.alias in loaded["events"].present
            and may_mix_currencies(use.measure, config.sources.events)
        ]
        self.days_to_count: range | None = None
        """Set where the events of all other UTC days have been counted before."""
        self.only_user: str | None = None
        """Set where the values of one user alone are needed."""
        self.event_window: tuple[int, int] | None = None
        """Set where only the events between two instants are needed."""
        self.resampled_metrics = [metric for metric in self.metrics if not metric.ranked]
        self.resampled_sums = list({n: None for m in self.resampled_metrics for n in m.resampled})
        self.weekly_metrics = [metric for metric in self.metrics if metric.weeks]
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
        self.users_outcomes = {field.alias for field in self.users_fields if field.is_outcome}
        texts = (n for n in needed if n.level == "attribute" and n.kind == "text")
        self.covariate_columns = [need.alias for need in texts]
        self.outcome_columns = {metric.name: f"x_{metric.key}" for metric in self.metrics}
        segments = [c for settings in config.all_settings for c in settings.segments if metrics]
        unique = {field.alias: field for field in map(self.attribute, segments)}
        self.segment_fields = dict(enumerate(unique.values(), start=EVERYONE + 1))
        others = {name for settings in config.all_settings for name in settings.interactions}
        self.interactions = dict(enumerate(sorted(others), start=FIRST_INTERACTION))
        units = [settings.unit for settings in config.all_settings if settings.unit and metrics]
        self.unit_fields = list({f.alias: f for f in map(self.attribute, units)}.values())
        self.has_designs = bool(units) or any(settings.phases for settings in config.all_settings)
        """Whether any experiment has `unit` or `phases`."""
        self._plan_regressions(config, activity)
        self.unit_sums = {m.users: m.user_count for m in self.metrics} | {
            column: f"sum({column})" for metric in self.metrics for column in metric.formulas
        }

    def _plan_event_counts(self, config: Config) -> None:
        event_groups = [group for metric in self.metrics for group in metric.event_groups]
        self.counted_events = list({group.events: None for group in event_groups})
        filters = [picked for each in event_groups for picked in (each.events.filter, each.usable)]
        filters += [use.filter for metric in self.metrics for use in metric.event_uses]
        self.conditions = list({each: None for each in filters if each.has_conditions})
        """The filters whose events the day counts tell apart."""
        triggering = (name for settings in config.all_settings for name in settings.trigger_events)
        self.event_names = sorted({*events_of(plan.metric for plan in self.metrics), *triggering})
        skips = any(block.entry_day == "skip" for block in config.sources.events)
        self.entry_day = ENTRY_DAY.alias if skips else None

    def _plan_regressions(self, config: Config, activity: dict[str, str]) -> None:
        named = (name for settings in config.all_settings for name in attributes_of(settings))
        attributes = list({self.attribute(name).alias: None for name in named if self.metrics})
        self.covariates = {
            metric.name: covariates_of(metric, activity, attributes)
            for metric in self.resampled_metrics
        }
        self.regression_sums: dict[str, str] = {}
        """The columns of `bucket_sums`, as SQL over a group of `user_values`."""
        joining: dict[int, dict[str, str]] = {}
        later: dict[str, dict[str, str]] = {}
        for metric in self.resampled_metrics:
            fixed = {metric.users: metric.user_count}
            for covariate in self.covariates[metric.name]:
                fixed |= covariate.sums
            own = {column: f"sum({column})" for column in metric.growing}
            self.regression_sums |= fixed | own
            at_once = own if metric.growth == "at_once" else {}
            joining.setdefault(metric.window.wait, {}).update(fixed | at_once)
            if not at_once:
                later.setdefault(str(metric.growth), {}).update(metric.daily_increments)
        self.daily_sources = [
            *(DailySource("at_once", added, wait) for wait, added in joining.items()),
            *(DailySource(growth, added) for growth, added in later.items()),
        ]

    @property
    def id_columns(self) -> list[str]:
        """The counts in `id_days`."""
        return [*(column.name for column in self.counted_events), "user_rows"]

    def id_columns_of(self, metric: MetricPlan) -> list[str]:
        own = [group.events.name for group in metric.event_groups]
        return own or ["user_rows"] * bool(self.users_outcomes.intersection(metric.outcomes))

    def growing(self, way: str) -> list[MetricPlan]:
        return [metric for metric in self.metrics if metric.growth == way]

    def totals_of(self, metrics: list[MetricPlan]) -> list[Total]:
        """Those after entry."""
        return list({total: None for metric in metrics for total in metric.totals.values()})

    def sums_of(self, metrics: list[MetricPlan]) -> list[str]:
        """Their users, and their columns in `user_values`."""
        return list({c: None for metric in metrics for c in (metric.users, *metric.formulas)})

    def sizes_of(self, metrics: list[MetricPlan]) -> list[str]:
        return list({size: None for metric in metrics for size in metric.sizes.values()})

    def fixed_columns(self, metrics: list[MetricPlan]) -> list[str]:
        """What their formulas may read besides the totals after entry."""
        after_entry = set(self.totals_of(metrics))
        return [
            *(total.name for total in self.totals if total not in after_entry),
            *(field.alias for field in self.user_level_fields),
            *(f"has_{outcome}" for outcome in self.outcomes),
            *(f"cap_{metric.key}" for metric in metrics if metric.cap),
        ]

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
