"""What to write in ab.yaml where the split changed while users entered."""

import json

import numpy as np

from ab_pipeline.stats import splits
from ab_pipeline.stats.arrays import Floats
from ab_pipeline.wording import counted

MOST_PHASES = 8


def advice(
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


def _key(name: str) -> str:
    return name if name.replace("_", "").isalnum() else json.dumps(name, ensure_ascii=False)
