"""Checks of whether an experiment's numbers can be believed."""

from collections.abc import Callable

import pandas as pd

from ab_pipeline.analysis.health import arrival, data, randomisation, setup
from ab_pipeline.analysis.health.evidence import Clock, Evidence
from ab_pipeline.analysis.outputs import produces
from ab_pipeline.config.project import Config
from ab_pipeline.tables.internal import EVERYONE
from ab_pipeline.tables.results import HEALTH

Check = Callable[[Evidence], pd.DataFrame]
"""Gives experiment, passed, value and detail for each experiment that it applies to."""

INVALIDATING: tuple[Check, ...] = (
    randomisation.sample_ratio,
    randomisation.split_over_time,
    randomisation.balance_before_entry,
)
CHECKS: tuple[Check, ...] = (
    *INVALIDATING,
    randomisation.multiple_variants,
    setup.control_known,
    setup.variants_compared,
    setup.experiment_found,
    setup.events_found,
    setup.letter_case,
    data.enough_data,
    data.dominant_user,
    data.entries_stopped,
    data.far_dates,
    arrival.data_arriving,
)


@produces(HEALTH)
def health(
    config: Config,
    analysis_windows: pd.DataFrame,
    experiments: pd.DataFrame,
    populations: pd.DataFrame,
    daily_entries: pd.DataFrame,
    log_statistics: pd.DataFrame,
    summary_statistics: pd.DataFrame,
    event_days: pd.DataFrame | None,
    clock: Clock,
) -> pd.DataFrame:
    cells = pd.concat(
        [log_statistics[log_statistics["dimension_key"] == EVERYONE], summary_statistics]
    )
    evidence = Evidence(
        config,
        analysis_windows,
        experiments,
        populations,
        daily_entries,
        cells.reset_index(drop=True),
        event_days,
        clock,
    )
    rows = [
        check(evidence).assign(check_name=check.__name__, invalidates=check in INVALIDATING)
        for check in CHECKS
    ]
    return pd.concat(map(HEALTH.conform, rows)).sort_values("experiment", kind="stable")
