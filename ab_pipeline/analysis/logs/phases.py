"""The periods in which each experiment's split was steady, and the units that entered in each."""

from collections.abc import Iterator

import pandas as pd

from ab_pipeline.analysis.logs.calendar import Calendar, as_dates
from ab_pipeline.analysis.outputs import produces
from ab_pipeline.config.experiments import Experiment
from ab_pipeline.config.project import Config
from ab_pipeline.metrics.fields import Need
from ab_pipeline.tables.designs import ENTRY_PHASES, PHASE_POPULATIONS, UNIT_ENTRIES
from ab_pipeline.tables.internal import BEGINNING


@produces(ENTRY_PHASES)
def entry_phases(config: Config, analysis_windows: pd.DataFrame) -> pd.DataFrame:
    if analysis_windows.empty or not any(s.unit or s.phases for s in config.all_settings):
        return pd.DataFrame()
    calendar, rows = Calendar.of(config), []
    windows = analysis_windows[["experiment_key", "experiment", "entries_from"]]
    for key, name, entries_from in windows.itertuples(index=False):
        settings = config.experiment(name)
        if settings.unit or settings.phases:
            field = settings.unit and Need(settings.unit, "text", "attribute").alias
            starts = [calendar.start_of(phase.start) for phase in settings.phases] or [entries_from]
            starts[0] = min(starts[0], entries_from)
            spans = zip(starts, [*starts[1:], -BEGINNING], strict=True)
            rows += [(key, phase, *span, field) for phase, span in enumerate(spans)]
    return pd.DataFrame(rows, columns=ENTRY_PHASES.column_names)


@produces(UNIT_ENTRIES, PHASE_POPULATIONS)
def phase_populations(
    config: Config,
    analysis_windows: pd.DataFrame,
    log_populations: pd.DataFrame,
    unit_days: pd.DataFrame,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    if unit_days.empty:
        return pd.DataFrame(), pd.DataFrame()
    arms = log_populations[["experiment_key", "variant_key", "experiment", "variant"]]
    entries = unit_days.merge(arms).merge(analysis_windows[["experiment", "has_entry_times"]])
    entries = entries.sort_values(["experiment", "phase", "variant_key", "day_number"])
    entries["day"] = as_dates(entries["day_number"]).where(entries["has_entry_times"])
    keys = ["experiment", "phase", "variant"]
    counts = entries.groupby(keys, as_index=False)[["units", "users"]].sum()
    planned = pd.DataFrame(
        [
            (name, *row)
            for name, seen in counts.groupby("experiment")["variant"].unique().items()
            for row in _planned(config.experiment(name), sorted(seen))
        ],
        columns=[*keys, "start", "unit", "planned_share"],
    )
    rows = planned.merge(counts, "left", keys).fillna({"units": 0, "users": 0})
    return entries, rows.assign(phase=rows["phase"] + 1)


def _planned(settings: Experiment, seen: list[str]) -> Iterator[tuple[object, ...]]:
    variants = list(dict.fromkeys([*settings.named_variants, *seen]))
    phases = [(str(phase.start), phase.split) for phase in settings.phases]
    for at, (start, split) in enumerate(phases or [(None, settings.split or {})]):
        weights = split or dict.fromkeys(variants, 1.0)
        for variant in variants:
            yield at, variant, start, settings.unit, weights.get(variant, 0) / sum(weights.values())
