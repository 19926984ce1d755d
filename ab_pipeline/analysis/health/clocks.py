"""Tells arms that differ before entry because of a clock from arms that were never alike."""

import numpy as np

from ab_pipeline.analysis.health.evidence import Evidence
from ab_pipeline.metrics.totals import microseconds

_SPANS = {"minutes": 10 * 60 * 10**6, "hours": 15 * 3600 * 10**6}
_ADVICE = {
    "minutes": "They differ in the last minutes before entry, so assignments are logged after the"
    " variant takes effect. Set `entry_lag` to how late they are.",
    "hours": "They differ in the last hours before entry, as when the events and the assignments"
    " are in different time zones, or the events' times are rounded down. Set `timezone` beside"
    " the `path` of the source whose times are local, or else `entry_lag`.",
}
_NEVER_ALIKE = "The arms were not alike: check the randomisation."


def cause_of_imbalance(evidence: Evidence, experiment: str, metric: str) -> str:
    """It is a clock where the arms' difference in events arises shortly before entry."""
    plan = next(plan for plan in evidence.books.context.metrics if plan.name == metric)
    if plan.metric.history or not plan.event_uses:
        return f"{_NEVER_ALIKE} Check too that the history was measured before entry."
    lookback = microseconds(evidence.config.experiment(experiment).lookback)
    counts = evidence.books.ask(
        "just_before_entry",
        experiment=experiment,
        uses=plan.event_uses,
        spans=_SPANS,
        lookback=lookback,
    ).set_index("variant")
    users = evidence.arms[evidence.arms["experiment"] == experiment].set_index("variant")[
        "analysed"
    ]
    users = users[users > 0].astype(float)
    gaps = counts.reindex(users.index, fill_value=0).div(users, axis=0).apply(np.ptp)
    for name, span in _SPANS.items():
        if 2 * span < lookback and gaps[name] > 0.6 * gaps["events"]:
            return _ADVICE[name]
    return _NEVER_ALIKE
