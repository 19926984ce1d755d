"""Checks of whether an experiment's numbers can be believed."""

from collections.abc import Callable

import pandas as pd

from ab_pipeline.analysis.health import (
    arrival,
    data,
    entries,
    gaps,
    ids,
    novelty,
    randomisation,
    rejections,
    setup,
    units,
    values,
)
from ab_pipeline.analysis.health.evidence import Evidence
from ab_pipeline.analysis.outputs import produces
from ab_pipeline.config.project import Config
from ab_pipeline.errors import UserError, did_you_mean
from ab_pipeline.tables.results import HEALTH

Check = Callable[[Evidence], pd.DataFrame]
"""Gives experiment, passed, value and detail for each experiment that it applies to."""

INVALIDATING: tuple[Check, ...] = (
    units.randomisation_unit,
    randomisation.sample_ratio,
    randomisation.split_over_time,
    randomisation.balance_before_entry,
    entries.trigger_balance,
    entries.rerandomised,
)
CHECKS: tuple[Check, ...] = (
    *INVALIDATING,
    ids.ids_match,
    rejections.rows_rejected,
    gaps.data_gaps,
    values.value_scale,
    values.repeated_rows,
    values.dates_only,
    randomisation.multiple_variants,
    ids.linked_variants,
    entries.ignored_variants,
    entries.windows_closed,
    setup.control_known,
    setup.variants_compared,
    setup.experiment_found,
    setup.events_found,
    setup.letter_case,
    novelty.novelty,
    data.enough_data,
    data.dominant_user,
    data.entries_stopped,
    data.far_dates,
    arrival.data_arriving,
)


@produces(HEALTH)
def health(evidence: Evidence) -> pd.DataFrame:
    _require_known_checks(evidence.config)
    rows = pd.concat([HEALTH.conform(_run(check, evidence)) for check in CHECKS])
    return rows.sort_values("experiment", kind="stable")


def _run(check: Check, evidence: Evidence) -> pd.DataFrame:
    name, rows = check.__name__, check(evidence).reset_index(drop=True)
    is_about_metrics = "invalidates" in rows
    rows = rows.assign(check_name=name, invalidates=rows.get("invalidates", check in INVALIDATING))
    for at in rows.index[~rows["passed"].astype(bool)]:
        if name in evidence.config.experiment(rows.at[at, "experiment"]).accept:
            rows.at[at, "invalidates"] = False
            rows.at[at, "detail"] += " The team has accepted this, so it holds no verdict back."
        elif is_about_metrics and rows.at[at, "invalidates"]:
            rows.at[at, "detail"] += (
                f" If the data are right as they are, add `accept: [{name}]` to the experiment."
            )
    return rows


def _require_known_checks(config: Config) -> None:
    known = [check.__name__ for check in CHECKS]
    places = {f"experiments.{name}": own for name, own in config.experiments.items()}
    for place, settings in ({"defaults": config.defaults} | places).items():
        for name in sorted(set(settings.accept) - set(known)):
            raise UserError(
                f"there is no check '{name}'.{did_you_mean(name, known)}",
                "Write its name as `check_name` in the table `health` has it.",
                key=f"{place}.accept",
            )
