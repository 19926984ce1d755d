"""The experiments that the files hold, with their controls and ends where the data show them."""

from dataclasses import dataclass
from datetime import date, timedelta

import duckdb

from ab_pipeline.scaffold import vocabulary as usual

# Users who were all assigned at once are followed up afterwards, so that says nothing of the end.
_SHORTEST_ENROLMENT = timedelta(days=14)
_LONGEST_FOLLOW_UP = timedelta(days=28)
# A wrong clock or a few stragglers do not show that the log outlasts the experiment.
_LEAST_SHARE_PAST_FOLLOW_UP = 0.1

_EXPERIMENTS = """
    with arms as (
        select experiment, variant, min(timestamp) as first_at, max(timestamp) as last_at,
            false as is_control, false as is_totals
        from assignments group by all
        union all
        select experiment, variant, null, null, is_control, true from summaries
    ),
    spellings as (
        select min(experiment) as experiment, min(variant) as variant, min(first_at) as first_at,
            max(last_at) as last_at, bool_or(is_control) as is_control,
            bool_and(is_totals) as is_totals
        from arms group by lower(experiment), lower(variant)
    )
    select min(experiment) as name, list(variant order by variant), bool_or(is_control),
        bool_and(is_totals), min(first_at)::date, max(last_at)::date
    from spellings group by lower(experiment) order by name"""


@dataclass
class FoundExperiment:
    name: str
    variants: list[str]
    is_totals: bool
    needs_control: bool
    """False where the data mark it, or a variant is named control."""
    control: str | None
    end: date | None
    events_after_end: int

    def variant_like(self, name: str) -> str | None:
        return next((v for v in self.variants if v.casefold() == name.strip().casefold()), None)


def find_experiments(connection: duckdb.DuckDBPyConnection) -> list[FoundExperiment]:
    experiments = []
    events = connection.sql("select timestamp::date, count(*) from events group by all").fetchall()

    def events_after(day: date) -> int:
        return sum(count for other, count in events if other > day)

    for row in connection.sql(_EXPERIMENTS).fetchall():
        name, variants, is_marked, is_totals, first, last = row
        needs_control = not is_marked and "control" not in map(str.casefold, variants)
        likely = [variant for variant in variants if variant in usual.CONTROL]
        control = likely[0] if needs_control and len(likely) == 1 else None
        has_ended = (
            last
            and last - first >= _SHORTEST_ENROLMENT
            and events_after(min(last, date.max - _LONGEST_FOLLOW_UP) + _LONGEST_FOLLOW_UP)
            > _LEAST_SHARE_PAST_FOLLOW_UP * events_after(first)
        )
        end, left_out = (last, events_after(last)) if has_ended else (None, 0)
        experiments.append(
            FoundExperiment(name, variants, is_totals, needs_control, control, end, left_out)
        )
    return experiments
