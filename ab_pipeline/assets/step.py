"""How a step is declared. `definitions.py` makes one Dagster op of each, with its assets."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from ab_pipeline.analysis.outputs import Analysis
from ab_pipeline.assets.workspace import Workspace
from ab_pipeline.tables.runs import FINGERPRINTS
from ab_pipeline.tables.schema import Table


@dataclass(frozen=True)
class Step:
    name: str
    run: Callable[[Workspace], None]
    assets: Sequence[Table]
    """The tables that Dagster shows. It may save others for later steps."""
    after: Sequence[str]
    """The assets that it needs. It may also read whatever those were made from."""
    group: str
    kind: str = "python"
    outside_inputs: Callable[[Workspace], str] = lambda _: ""
    """A hash of what it reads besides tables and settings. With all the same, it is skipped."""
    made_from: Mapping[str, str] = field(default_factory=dict)
    """For an asset that comes from another of this step's, that one."""


def step(*assets: Table, **declared: Any) -> Callable[[Callable[[Workspace], None]], Step]:
    """The keywords are the other fields of `Step`."""
    return lambda run: Step(run.__name__, run, assets, **declared)


def assets_of(*steps: Step) -> list[str]:
    return [table.name for each in steps for table in each.assets]


class Increment:
    """For a step that computes only the experiments whose fingerprints have changed."""

    def __init__(self, work: Workspace, step: str) -> None:
        self._work, self._step = work, step
        self._now = dict(work[FINGERPRINTS.name][["experiment", "fingerprint"]].to_numpy())
        known = work.state.computed.get(step, {})
        # A step that fails half way leaves the other experiments' rows in doubt.
        self.fresh = work.state.computed[step] = dict(known.items() & self._now.items())
        self.stale = work.stale = [name for name in self._now if name not in self.fresh]

    def apply(self, analysis: Analysis, **given: object) -> None:
        """Saves its tables, with the fresh experiments' rows as they were."""
        self.save(analysis.tables, self._work.compute(analysis, **given) if self.stale else {})

    def save(self, tables: Sequence[Table], made: Mapping[str, pd.DataFrame]) -> None:
        """The same for tables that are made already. One that is not has no new rows."""
        work = self._work
        for table in tables:
            rows = made.get(table.name, table.empty())
            if self.fresh:
                before = work[table.name]
                rows = pd.concat([before[before["experiment"].isin(list(self.fresh))], rows])
            rows = rows.sort_values("experiment", kind="stable", ignore_index=True)
            work.save(table, rows)

    def keep(self, table: Table) -> None:
        """The same for the SQL model of the table's name, whose rows stay in the engine."""
        work = self._work
        relation = table.name if self.stale and work.build(table.name) else None
        work.engine.keep(work.database, table, relation, list(self.fresh))

    def finish(self) -> None:
        self._work.state.computed[self._step] = self._now
