"""The books of each experiment's metrics, as the checks read them."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ab_pipeline.analysis.logs.tallies import Tallies
from ab_pipeline.metrics.context import TemplateContext
from ab_pipeline.metrics.plans import MetricPlan
from ab_pipeline.stats.arrays import Floats


@dataclass(frozen=True)
class Ledger:
    """One experiment's events of one metric."""

    experiment: str
    plan: MetricPlan
    counts: Any
    """Its row of `span_counts`."""
    variants: list[str]
    counted: Floats
    blank: Floats
    """Both for each arm."""
    first_day: int
    last_day: int
    """From the first entry to the last day that counts."""

    @property
    def inside(self) -> Floats:
        return self.counted + self.blank


@dataclass(frozen=True)
class Books:
    context: TemplateContext
    ask: Callable[..., pd.DataFrame]
    """Runs a query of `sql/queries`. It reads the logs, so it is only for what looks wrong."""
    span_counts: pd.DataFrame
    arm_counts: pd.DataFrame
    event_tallies: pd.DataFrame
    event_faults: pd.DataFrame
    source_files: pd.DataFrame
    stray_ids: pd.DataFrame
    link_counts: pd.DataFrame

    @cached_property
    def tallies(self) -> Tallies:
        return Tallies(self.context, self.event_tallies)

    def ledgers(self, first_days: dict[str, int]) -> Iterator[Ledger]:
        plans, arms = {plan.name: plan for plan in self.context.metrics}, defaultdict(list)
        for name, metric, *arm in self.arm_counts.to_numpy():
            arms[name, metric].append(arm)
        for row in self.span_counts.itertuples():
            variants, *counts = zip(*arms[row.experiment, row.metric], strict=True)
            counted, blank = np.array(counts, float)
            days = int(first_days.get(row.experiment, row.first_day)), int(row.last_day)
            plan = plans[row.metric]
            yield Ledger(row.experiment, plan, row, list(variants), counted, blank, *days)

    def faults(self, fault: str) -> pd.DataFrame:
        return self.with_days(self.event_faults[self.event_faults["fault"] == fault])

    def with_days(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Adds `since` and `until`. A row whose time is not known may be of any day of its file."""
        files = self.source_files[self.source_files["source"] == "events"].drop_duplicates("file")
        days = {}
        for name, end, unknown in (("since", "first_at", -np.inf), ("until", "last_at", np.inf)):
            of_file = (files.set_index("file")[end] - pd.Timestamp(0)).dt.days
            known = rows["utc_day"].astype(float).fillna(rows["file"].map(of_file).astype(float))
            days[name] = known.fillna(unknown)
        return rows.assign(**days)


def during(rows: pd.DataFrame, ledger: Ledger) -> pd.DataFrame:
    return rows[(rows["until"] >= ledger.first_day) & (rows["since"] <= ledger.last_day)]
