"""Checks that the arms log their events alike, and says where events have no time."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from ab_pipeline.analysis.health.evidence import (
    FAILS_BELOW,
    Evidence,
    MetricLog,
    findings,
    metric_findings,
)
from ab_pipeline.wording import counted, number

LARGEST_SHARE_ON_ENTRY_DAY = 0.1
LARGEST_FACTOR = 8
FEWEST_EVENTS = 30
MOST_SEARCHED = 5_000_000


def dates_only(evidence: Evidence) -> pd.DataFrame:
    """Few events of the primary metric have no time and fall on the day of entry."""
    rows = []
    for log in evidence.metric_logs:
        is_primary = evidence.primaries[log.experiment] == log.plan.name
        if is_primary and (dates := log.counts.on_entry_day):
            share = min(dates / max(log.inside.sum(), 1), 1)
            detail = (
                f"{share:.0%} of the events of {log.plan.name} have no time and fall on the day"
                " of entry. They count, though some may have come before it, which dilutes the"
                " lift."
            )
            rows.append((log.experiment, share <= LARGEST_SHARE_ON_ENTRY_DAY, share, detail))
    return findings(rows, "Export their times, or leave them out with `entry_day: skip`.")


def value_scale(evidence: Evidence) -> pd.DataFrame:
    """No arm logs a metric's values in another unit, such as cents."""
    rows = []
    for log, (mean, users, _, top_user_share) in _additive(evidence):
        (measure, *others), is_filled = log.plan.metric.measures, log.counted >= FEWEST_EVENTS
        if others or not measure.value or is_filled.sum() < 2:
            continue
        size = np.abs(mean * users)[is_filled] / log.counted[is_filled]
        names = np.array(log.variants)[is_filled]
        is_one_user = np.nanmax(top_user_share, initial=0) > 0.5
        if not is_one_user and size.max() > LARGEST_FACTOR * size.min() > 0:
            detail = (
                f"An event of {log.plan.name} is worth {number(size.max())} in"
                f" '{names[size.argmax()]}' and {number(size.min())} in '{names[size.argmin()]}'."
            )
            rows.append((log.experiment, log.plan.name, False, size.max() / size.min(), detail))
    advice = "One variant may log cents, or another currency. Convert its values with `query`."
    return metric_findings(evidence, rows, advice)


def repeated_rows(evidence: Evidence) -> pd.DataFrame:
    """No arm logs the events that decide the verdict twice."""
    rows, asked = [], {}
    for log, (mean, users, variance, _) in _additive(evidence):
        name, plan = log.experiment, log.plan
        # Finding copies reads the logs again, so it waits until the arms differ.
        differs = np.ptp(mean) > 2 * np.sqrt(np.sort(variance / users)[-2:].sum())
        is_dated = any(
            u.filter.names(e) for u in plan.event_uses for e in evidence.context.timing.dated
        )
        if (name, plan.name) not in evidence.deciding or not differs or is_dated:
            continue
        filters = (group.events.filter for group in plan.event_groups)
        if evidence.daily_counts.total(*filters) > MOST_SEARCHED:
            continue
        if plan.name not in asked:
            asked[plan.name] = evidence.ask("repeats_by_arm", uses=plan.event_uses)
        own = asked[plan.name][asked[plan.name]["experiment"] == name].set_index("variant")
        repeats, repeaters = (
            own[["repeats", "repeaters"]].reindex(log.variants, fill_value=0).to_numpy(float).T
        )
        shares = repeats / np.maximum(log.inside, repeats + 1)
        most = int(shares.argmax())
        test = bdtrc(
            int(repeaters[most]) - 1,
            int(repeaters.sum()),
            log.inside[most] / log.inside.sum(),
        )
        if test < FAILS_BELOW and shares[most] > max(0.01, 3 * shares.min()):
            detail = (
                f"In '{log.variants[most]}', {counted(repeats[most], 'event')} of {plan.name}"
                f" ({shares[most]:.0%}) repeat another at the same instant, and far fewer in"
                " another arm."
            )
            rows.append((name, plan.name, False, shares[most], detail))
    advice = "Name their `event_id` under `columns`, or use `query: select distinct * from source`."
    return metric_findings(evidence, rows, advice)


def _additive(evidence: Evidence) -> Iterator[tuple[MetricLog, np.ndarray]]:
    """Those that add events up, with each arm's mean, users, variance and top user's share."""
    statistics = evidence.statistics
    values = statistics[["mean_x", "units", "cov_x_x", "top_user_share"]].to_numpy(float)
    arms = map(tuple, statistics[["experiment", "metric", "variant"]].to_numpy())
    rows = dict(zip(arms, values, strict=True))
    unknown = np.full(4, np.nan)
    for log in evidence.metric_logs:
        measures, metric = log.plan.metric.measures, log.plan.metric
        adds_up = metric.type in ("mean", "sum", "average", "ratio") and not measures[0].distinct
        if adds_up and measures[0].event and log.inside.any():
            keys = ((log.experiment, log.plan.name, variant) for variant in log.variants)
            yield log, np.array([rows.get(key, unknown) for key in keys]).T
