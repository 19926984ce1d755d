"""Looks for a forgotten `unit` among the columns that ab.yaml does not name.

They are read beside the sources, into a cache of their own, so that they can reject no row.
"""

from contextlib import suppress

import pandas as pd

from ab_pipeline.analysis.logs import column_groups as groups
from ab_pipeline.assets.workspace import Workspace
from ab_pipeline.config.sources import SourceName
from ab_pipeline.errors import UserError
from ab_pipeline.incremental.last_run import emptied_paths
from ab_pipeline.metrics.fields import source_fields
from ab_pipeline.sources import prune_cache
from ab_pipeline.sources.loading import load
from ab_pipeline.tables.designs import UNIT_CANDIDATES

_SOURCES: tuple[SourceName, ...] = ("assignments", "users")


def unit_candidates(work: Workspace) -> dict[str, pd.DataFrame]:
    """A sample of each stale experiment's users is screened, and only suspects are read in full."""
    names = _read(work)
    if not names:
        return {}
    populations = work["log_populations"]
    populations = populations[populations["experiment"].isin(work.stale or ())]
    experiments = populations[["experiment_key", "experiment"]].drop_duplicates()
    found = _ask(work, groups.samples(populations), list(names))
    suspects = found[groups.keeps_to_one_variant(found, is_sample=True)]
    if len(suspects):
        whole = experiments[experiments["experiment_key"].isin(suspects["experiment_key"])]
        keys = groups.primary_keys(work.config, work.context, whole["experiment"])
        whole = whole.assign(buckets=work.context.buckets, metric_key=keys)
        exact = _ask(work, whole, list(suspects["field"].unique()))
        exact = exact.merge(suspects[["experiment_key", "field"]])
        found = pd.concat([exact, found.drop(suspects.index)], ignore_index=True)
    found = found.assign(
        column=found["field"].map(names), is_pure=groups.keeps_to_one_variant(found)
    )
    rows = found.merge(experiments).sort_values(["experiment", "field"])
    return {UNIT_CANDIDATES.name: UNIT_CANDIDATES.conform(rows)}


def _read(work: Workspace) -> dict[str, str]:
    """Leaves the relations `unnamed_assignments` and `unnamed_users`, and names their columns."""
    cache, names, used = work.private / "cache" / "unnamed", dict[str, str](), []
    for source in _SOURCES:
        fields = groups.candidate_fields(work.config, source, work.loaded(source).header)
        if not fields:
            continue
        # With the named ones first, rows that have no id get the same made-up ids again.
        named, emptied = source_fields(work.config)[source], emptied_paths(work.archive, work.last)
        # A column that nobody asked for must not stop a run.
        with suppress(UserError):
            loaded = load(
                work.engine,
                work.config,
                source,
                named | fields | named,
                cache,
                emptied,
                f"unnamed_{source}",
            )
            names |= {f"{source}.{a}": f.column for a, f in fields.items() if a in loaded.present}
            used.append(loaded)
    prune_cache(cache, used)
    return names


def _ask(work: Workspace, looked_at: pd.DataFrame, fields: list[str]) -> pd.DataFrame:
    work.engine.put("looked_at", looked_at)
    columns: dict[str, list[str]] = {}
    for source, alias in (field.split(".") for field in fields):
        columns.setdefault(source, []).append(alias)
    metrics = [m for m in work.context.metrics if m.key in set(looked_at["metric_key"])]
    return groups.by_column(work.ask("column_groups", columns=columns, metrics=metrics))
