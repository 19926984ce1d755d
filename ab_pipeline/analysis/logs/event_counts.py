"""What came of each event that a metric picks.

The SQL models count the analysed users' events. The rest is what the day counts have beyond them.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache

import numpy as np
import pandas as pd

from ab_pipeline.analysis.logs.calendar import Calendar
from ab_pipeline.analysis.logs.daily_event_counts import DailyEventCounts
from ab_pipeline.analysis.outputs import produces
from ab_pipeline.config.project import Config
from ab_pipeline.metrics.context import TemplateContext
from ab_pipeline.tables.event_counts import ARM_COUNTS, EVENT_COUNTS, WINDOW_EVENT_COUNTS


@produces(WINDOW_EVENT_COUNTS, ARM_COUNTS)
def window_event_counts(
    config: Config,
    context: TemplateContext,
    arms: pd.DataFrame,
    experiment_fingerprints: pd.DataFrame,
    daily_event_counts: pd.DataFrame,
    entered_events: pd.DataFrame | None,
    unique_days: pd.DataFrame | None,
    metric_counts: pd.DataFrame | None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    if entered_events is None or metric_counts is None:
        return pd.DataFrame(), pd.DataFrame()
    plans = {plan.name: plan for plan in context.metrics if plan.event_groups}
    totals = metric_counts.groupby(
        ["experiment_key", "variant_key", "metric_key", "counted"]
    )["total"].sum().to_dict()  # fmt: skip
    variants = defaultdict(list)
    for name, *arm in arms[["experiment", "experiment_key", "variant_key", "variant"]].to_numpy():
        variants[name].append(arm)
    calendar, daily_counts = Calendar.of(config), DailyEventCounts(context, daily_event_counts)
    entered = {column: values.to_numpy(float) for column, values in entered_events.items()}
    rows_of = entered_events.groupby("experiment_key").indices
    unique = None if unique_days is None else unique_days.set_index("day_number")

    spans, by_arm = [], []
    for bounds in experiment_fingerprints.itertuples():
        name = bounds.experiment
        first, last = calendar.days_of(int(bounds.events_from), int(bounds.events_until))
        at = rows_of.get(variants[name][0][0], np.array([], int))
        at = at[(entered["day_number"][at] >= first) & (entered["day_number"][at] <= last)]
        for plan in filter(None, map(plans.get, config.metrics_of(config.experiment(name)))):
            inside = usable = 0
            for key, variant_key, variant in variants[name]:
                found, filled = (
                    totals.get((key, variant_key, plan.key, c), 0) for c in ("events", "usable")
                )
                by_arm.append((name, plan.name, variant, filled, found - filled))
                inside, usable = inside + found, usable + filled
            columns = [group.events for group in plan.event_groups]
            own, later, dated = (
                sum(entered[n][at].sum() for c in columns if (n := f"{kind}_{c.name}") in entered)
                for kind in ("all", "later", "dated")
            )
            kept = logged = _between((daily_counts.by_day(c.filter) for c in columns), first, last)
            if unique is not None:
                kept = _between((unique[c.name] for c in columns), first, last)
            outcomes = (own - later, later - inside, kept - own, logged - kept, inside - usable)
            dated *= not plan.window.after
            spans.append((name, plan.name, usable, *outcomes, dated, first, last))
    return (
        pd.DataFrame(spans, columns=WINDOW_EVENT_COUNTS.column_names),
        pd.DataFrame(by_arm, columns=ARM_COUNTS.column_names),
    )


@produces(EVENT_COUNTS)
def event_counts(
    context: TemplateContext, window_event_counts: pd.DataFrame, daily_event_counts: pd.DataFrame
) -> pd.DataFrame:
    """Rows outside an experiment's days are added last, so that they recompute nothing."""
    if window_event_counts.empty:
        return window_event_counts
    daily_counts = DailyEventCounts(context, daily_event_counts)
    plans = {plan.name: plan for plan in context.metrics}

    @cache
    def logged(metric: str, first: float, last: float) -> int:
        return _between(
            (daily_counts.by_day(a.events.filter) for a in plans[metric].event_groups), first, last
        )

    spans = window_event_counts[["metric", "first_day", "last_day"]].to_numpy()
    earlier = np.array([logged(metric, -np.inf, first - 1) for metric, first, _ in spans])
    later = np.array([logged(metric, last + 1, np.inf) for metric, _, last in spans])
    return window_event_counts.assign(
        before_entry=window_event_counts["before_entry"] + earlier,
        outside_window=window_event_counts["outside_window"] + later,
    )


def _between(rows_by_day: Iterable[pd.Series], first: float, last: float) -> int:
    days_and_rows = ((each.index.to_numpy(), each.to_numpy()) for each in rows_by_day)
    return sum(int(rows[(days >= first) & (days <= last)].sum()) for days, rows in days_and_rows)
