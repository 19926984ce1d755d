"""What to write in ab.yaml when a check of the randomisation fails."""

import json
import re

import numpy as np
from scipy import special

from ab_pipeline.analysis.health.evidence import FAILS_BELOW, Evidence
from ab_pipeline.analysis.logs.populations import LARGEST_STRAY_SHARE
from ab_pipeline.metrics.totals import microseconds
from ab_pipeline.stats import splits
from ab_pipeline.stats.arrays import Floats
from ab_pipeline.wording import counted, listed

MOST_PHASES = 8
_SPANS = {"minutes": 10 * 60 * 10**6, "hours": 15 * 3600 * 10**6}
_ADVICE = {
    "minutes": "They differ in the last minutes before entry, so assignments are logged after the"
    " variant takes effect. Set `entry_lag` to how late they are.",
    "hours": "They differ in the last hours before entry, as when the events and the assignments"
    " are in different time zones, or the events' times are rounded down. Set `timezone` beside"
    " the `path` of the source whose times are local, or else `entry_lag`.",
}
_NEVER_ALIKE = "The arms were not alike: check the randomisation."


def on_imbalance(evidence: Evidence, experiment: str, metric: str) -> str:
    """It is a clock where the arms' difference in events arises shortly before entry."""
    plan = next(plan for plan in evidence.context.metrics if plan.name == metric)
    if plan.metric.history or not plan.event_uses:
        return f"{_NEVER_ALIKE} Check too that the history was measured before entry."
    lookback = microseconds(evidence.config.experiment(experiment).lookback)
    counts = evidence.ask(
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


def on_stray_variants(evidence: Evidence, experiment: str) -> str:
    """For a sample ratio that fails: the variant that seems to be no arm, and what to write."""
    settings = evidence.config.experiment(experiment)
    arms = evidence.arms[evidence.arms["experiment"] == experiment]
    users = dict(zip(arms["variant"], arms["analysed"].astype(int), strict=True))
    control = evidence.experiments.set_index("experiment")["control"].get(experiment)
    if control not in users:
        return ""
    if named := settings.named_variants:
        forgotten = f"`split` does not name the control, '{control}': add it, or set `control`."
        return "" if control in named else forgotten
    large = {v: n for v, n in users.items() if n > LARGEST_STRAY_SHARE * sum(users.values())}
    alike = [variant for variant, count in large.items() if _are_alike(count, users[control])]
    kept = alike if len(alike) > 1 else list(large)
    strays = [variant for variant in users if variant not in kept]
    if not strays or control in strays or len(kept) < 2:
        return ""
    share = f"{100 / len(kept):.3g}" if kept == alike else "SHARE"
    split = ", ".join(f"{_key(variant)}: {share}" for variant in kept)
    return (
        f"If {listed(strays)} should not be compared, as with a stopped arm, a holdout or a"
        f" logging fault, set `split: {{{split}}}`, which ignores all other variants."
    )


def _are_alike(users: int, others: int) -> bool:
    """Within chance or a tenth: an arm that has lost some of its users is a fault, and no stray."""
    gap = abs(users - others)
    return gap <= max(-special.ndtri(FAILS_BELOW / 2) * np.sqrt(users + others), others / 10)


def on_ramp(
    days: np.ndarray, arms: list[str], entries: Floats, noun: str, keep_variants: bool
) -> str:
    """`entries` is a (day, arm) table. Phases only help where users `keep_variants`."""
    periods = splits.steady_periods(entries)
    first, last = splits.largest_steady_period(entries)
    steady = (
        f"It is steady from {days[first]} to {days[last]}"
        f" ({counted(entries[first : last + 1].sum(), noun)}): set `start`, `end` and `split`"
        " to analyse those days."
    )
    if not keep_variants:
        return f"Users moved between variants, so `phases` cannot help. {steady}"
    if not 1 < len(periods) <= MOST_PHASES:
        return steady
    phases = ", ".join(
        f"{{start: {days[begin]}, split: {_split(arms, entries[begin : end + 1].sum(axis=0))}}}"
        for begin, end in periods
    )
    return (
        f"If it was ramped on purpose, check these against the plan, and write `phases: [{phases}]`"
        f" in place of `split`. Otherwise use one period. {steady}"
    )


def _split(arms: list[str], counts: Floats) -> str:
    shares = zip(arms, splits.roundest_split(counts), strict=True)
    return "{" + ", ".join(f"{_key(arm)}: {share:g}" for arm, share in shares if share) + "}"


def _key(variant: str) -> str:
    """As YAML, quoted where it has to be."""
    is_plain = re.fullmatch(r"\w[\w .-]*", variant)
    return variant if is_plain else json.dumps(variant, ensure_ascii=False)
