"""Checks that the rows which could not be read cannot have moved a result."""

from collections.abc import Iterator
from functools import cache

import numpy as np
import pandas as pd

from ab_pipeline.analysis.health.evidence import Evidence, MetricLog, metric_findings
from ab_pipeline.stats.arrays import Floats
from ab_pipeline.wording import counted

FEWEST_REJECTED = 5
LARGEST_SHARE = 0.05
"""More may be of one kind, such as the largest orders, even where the arms lose them alike."""
LARGEST_SHIFT = 0.5
"""Of the lift's standard error."""
_ADVICE = "The table `rejected_rows` gives each row's reason: mend the rows, or the export."


def rows_rejected(evidence: Evidence) -> pd.DataFrame:
    """Too few of a metric's events were rejected to move its result."""
    rejected = evidence.faults("rejected")
    if rejected.empty:
        fine = "No event was rejected as unreadable."
        rows = [(each.experiment, each.plan.name, True, 0.0, fine) for each in evidence.metric_logs]
        return metric_findings(evidence, rows)
    return metric_findings(evidence, _judged(evidence, rejected), _ADVICE)


def _judged(
    evidence: Evidence, rejected: pd.DataFrame
) -> Iterator[tuple[str, str, bool, float, str]]:
    plans = {each.plan.name: each.plan for each in evidence.metric_logs}
    logged = evidence.event_days.groupby("event")["row_count"].sum()
    by_arm = dict(list(evidence.with_days(evidence.ask("rejected_by_arm")).groupby("experiment")))
    # A row that is cut or shifted may have anything in place of its id, or its name.
    is_garbled = ~rejected["event"].str.lower().isin(logged.index.str.lower())
    is_garbled &= ~rejected["event"].str.lower().isin(map(str.lower, evidence.context.event_names))
    is_nobodys = rejected["user_id"].isna() | is_garbled & (rejected["utc_day"].isna())
    anonymous = rejected[is_nobodys]

    @cache
    def chance(metric: str, event: str | None) -> float:
        """That a rejected row of this name is one of the metric's events."""
        filters = [group.events.filter for group in plans[metric].event_groups]
        if isinstance(event, str) and (own := [each for each in filters if each.names(event)]):
            rows = logged[[own[0].names(name) for name in logged.index]].sum()
            return evidence.daily_counts.total(own[0]) / rows if rows else 1.0
        if isinstance(event, str) and event in logged.index:
            return 0.0
        return evidence.daily_counts.total(*filters) / max(logged.sum(), 1)

    def weighted(rows: pd.DataFrame, log: MetricLog) -> pd.Series:
        rows = log.during(rows)
        chances = [chance(log.plan.name, event) for event in rows["event"].fillna("")]
        return rows["row_count"].astype(float) * chances

    for log in evidence.metric_logs:
        own = by_arm.get(log.experiment, rejected[:0].assign(variant=""))
        known = weighted(own, log).groupby(own["variant"]).sum()
        lost = known.reindex(log.variants, fill_value=0).to_numpy(float)
        inside = log.inside.sum()
        reach = (inside + 1) / (inside + log.counts.unassigned + 1)
        passed, detail = _finding(log, lost, weighted(anonymous, log).sum() * reach)
        yield log.experiment, log.plan.name, passed, lost.sum(), detail


def _finding(log: MetricLog, lost: Floats, unplaced: float) -> tuple[bool, str]:
    """Rows whose user is not known may all be of one arm."""
    events, total = log.inside + lost, lost.sum() + unplaced
    some = f"Rejected: {counted(round(total), 'event')} of {log.plan.name}"
    fine = True, f"{some}, too few to move it."
    if total < FEWEST_REJECTED:
        return fine
    share, fewest = total / (events.sum() + unplaced), events[events > 0].min(initial=1e18)
    shares = lost / np.maximum(events, 1)
    spread = np.ptp(shares[events > 0]) if events.any() else 0.0
    error = np.sqrt(2 / fewest)
    if spread > max(LARGEST_SHIFT, 3.3 * np.sqrt(share)) * error:
        worst = int(shares.argmax())
        return False, f"{some}, with {shares[worst]:.1%} of those of '{log.variants[worst]}'."
    if share > LARGEST_SHARE or unplaced / fewest > 2 * LARGEST_SHIFT * error:
        return False, f"{some} ({share:.1%}), enough to move it."
    return fine
