"""The periods in which each experiment's split was steady."""

import pandas as pd

from ab_pipeline.analysis.logs.calendar import Calendar
from ab_pipeline.analysis.outputs import produces
from ab_pipeline.config.project import Config
from ab_pipeline.config.zones import zone_named
from ab_pipeline.metrics.fields import Need
from ab_pipeline.tables.designs import ENTRY_PHASES
from ab_pipeline.tables.internal import BEGINNING


@produces(ENTRY_PHASES)
def entry_phases(config: Config, analysis_windows: pd.DataFrame) -> pd.DataFrame:
    if analysis_windows.empty or not any(s.unit or s.phases for s in config.all_settings):
        return pd.DataFrame()
    calendar, rows = Calendar(zone_named(config.timezone)), []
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
