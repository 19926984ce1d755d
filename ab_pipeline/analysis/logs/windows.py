"""Which experiments and arms the logs hold, and which instants count for each."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import pandas as pd

from ab_pipeline.analysis.logs.calendar import Calendar
from ab_pipeline.analysis.logs.data_end import NEVER, Horizon
from ab_pipeline.analysis.names import canonical, choose_control, variant_names
from ab_pipeline.analysis.outputs import produces
from ab_pipeline.config.experiments import Experiment
from ab_pipeline.config.project import Config
from ab_pipeline.errors import UserError, did_you_mean
from ab_pipeline.metrics.fields import used_metrics, used_triggers
from ab_pipeline.metrics.filters import told_apart
from ab_pipeline.metrics.metric import Metric, events_of
from ab_pipeline.metrics.totals import microseconds
from ab_pipeline.tables.internal import (
    ANALYSIS_WINDOWS,
    ARM_KEYS,
    ARMS,
    BEGINNING,
    CLOCK_CHANGES,
)
from ab_pipeline.wording import listed

MOST_VARIANTS = 1000


@produces(ANALYSIS_WINDOWS, ARMS, ARM_KEYS, CLOCK_CHANGES)
def analysis_windows_of(
    config: Config, assignment_days: pd.DataFrame, event_days: pd.DataFrame, horizon: Horizon
) -> tuple[pd.DataFrame, ...]:
    calendar = Calendar.of(config)
    counts = assignment_days.groupby(["experiment", "variant"])["row_count"].sum()
    names = canonical(counts.groupby("experiment").sum().to_dict(), config.experiments)
    spelled: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for experiment, variant in counts.index:
        spelled[names[experiment]].append((experiment, variant))
    variants_of = variant_names(config, ((names[e], v, rows) for (e, v), rows in counts.items()))
    timed = {names[name] for name in assignment_days.dropna()["experiment"].unique()}
    events = _EventNames(
        event_days["event"].unique(), told_apart(events_of(used_metrics(config).values()))
    )

    triggers = used_triggers(config)
    analysis_windows, arms, keys = [], [], []
    for key, name in enumerate(sorted(spelled)):
        settings, variant_of = config.experiment(name), variants_of[name]
        _require_few_variants(name, len(variant_of))
        variants = sorted({*variant_of.values(), *settings.named_variants})
        control = choose_control(config, name, variants)
        ignored = [settings.ignores(variant, control) for variant in variants]
        arms += [(key, at, name, v, v == control, ignored[at]) for at, v in enumerate(variants)]
        places = {pair: variants.index(variant_of[pair[1]]) for pair in spelled[name]}
        keys += [(*pair, key, at, ignored[at]) for pair, at in places.items()]
        metrics = {metric: config.metrics[metric] for metric in config.metrics_of(settings)}
        named = sorted({*events_of(metrics.values()), *settings.trigger_events})
        merged = [{e for e, _ in spelled[name]}, *_alike(variant_of), *events.merged(named)]
        analysis_windows.append(
            _window(settings, metrics, calendar, horizon, has_entry_times=name in timed)
            | {
                "experiment_key": key,
                "experiment": name,
                "control_key": -1 if control is None else variants.index(control),
                "trigger_key": triggers.index(settings.trigger) if settings.trigger else -1,
                "missing_events": events.missing(named),
                "merged_names": "; ".join(listed(sorted(s)) for s in merged if len(s) > 1),
            }
        )
    return (
        pd.DataFrame(analysis_windows),
        pd.DataFrame(arms, columns=ARMS.column_names),
        pd.DataFrame(keys, columns=ARM_KEYS.column_names),
        calendar.clock_changes(horizon.first_day, horizon.last_day),
    )


def _window(
    settings: Experiment,
    metrics: dict[str, Metric],
    calendar: Calendar,
    horizon: Horizon,
    *,
    has_entry_times: bool,
) -> dict[str, Any]:
    start = calendar.start_of(settings.start) if settings.start else BEGINNING
    entries_end = calendar.just_after(settings.end) if settings.end else NEVER
    end = min(entries_end + microseconds(settings.follow_up), NEVER)
    has_events = bool(events_of(metrics.values()) or settings.trigger)
    is_dated = has_entry_times or (has_events and horizon.events_until < NEVER)
    first_day = calendar.day_of(start) if settings.start else horizon.first_day
    end_day = calendar.day_of(end - 1) if settings.end else None
    has_ended = not is_dated or (
        end_day is not None and calendar.day_of(horizon.complete_until(metrics) - 1) >= end_day
    )
    last_day = horizon.last_day if end_day is None else min(end_day, horizon.last_day)
    return {
        "entries_from": start,
        "entries_until": min(entries_end, horizon.entries_until) if has_entry_times else NEVER,
        "variants_until": min(end, horizon.entries_until) if has_entry_times else NEVER,
        "triggers_until": min(entries_end, horizon.events_until),
        "entry_lag": microseconds(settings.entry_lag) if has_entry_times else 0,
        "events_until": min(end, horizon.events_until),
        "complete_until": min(end, horizon.complete_until(metrics) + horizon.quiet),
        "lookback": microseconds(settings.lookback),
        "longest_window": horizon.longest_wait(metrics, min(end, horizon.events_until)),
        "first_day": min(max(first_day, horizon.first_day), last_day),
        "last_day": last_day,
        "has_entry_times": has_entry_times or bool(settings.trigger),
        "is_dated": is_dated,
        "has_ended": has_ended,
        "far_rows": horizon.far_rows if is_dated and end > horizon.entries_until else 0,
    }


def _require_few_variants(name: str, variants: int) -> None:
    if variants > MOST_VARIANTS:
        raise UserError(
            f"'{name}' has {variants:,} variants, and the"
            f" limit is {MOST_VARIANTS:,}. Check which column `variant` is read from.",
            key="sources.assignments",
        )


def _alike(name_of: dict[str, str]) -> Iterable[set[str]]:
    spellings = defaultdict(set)
    for spelling, name in name_of.items():
        spellings[name].add(spelling)
    return spellings.values()


class _EventNames:
    def __init__(self, seen: Iterable[str], exact: set[str]) -> None:
        self._exact = exact
        self._spellings: dict[str, set[str]] = defaultdict(set)
        for name in seen:
            self._spellings[name.lower()].add(name)
        self._hints: dict[str, str] = {}

    def merged(self, names: list[str]) -> list[set[str]]:
        """For each event, the spellings that count as it."""
        return [self._matches(name) for name in names]

    def missing(self, names: list[str]) -> str:
        absent = [name for name in names if not self._matches(name)]
        for name in set(absent) - set(self._hints):
            self._hints[name] = did_you_mean(name, map(min, self._spellings.values()))
        return " ".join(f"The event '{name}' never occurs.{self._hints[name]}" for name in absent)

    def _matches(self, name: str) -> set[str]:
        spellings = self._spellings.get(name.lower(), set())
        return spellings & {name} if name in self._exact else spellings
