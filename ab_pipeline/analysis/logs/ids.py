"""Which events' ids miss the assigned ones, and what the links did to each experiment."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from ab_pipeline.analysis.outputs import produces
from ab_pipeline.config.project import Config
from ab_pipeline.metrics.context import TemplateContext
from ab_pipeline.tables.ids import LINK_COUNTS, STRAY_IDS

Ask = Callable[..., pd.DataFrame]
"""Runs a query of `sql/queries`."""

RARER = 10
"""A kind of id is foreign where it is this many times rarer among the users than in the events."""
MOST_OWN_TWINS = 0.005
"""Where more users are twins of each other, or too few to tell, the spelling is part of the id."""


@produces(STRAY_IDS)
def stray_ids(
    config: Config,
    context: TemplateContext,
    analysis_windows: pd.DataFrame,
    log_populations: pd.DataFrame,
    ask: Ask,
) -> pd.DataFrame:
    if not context.counted_events and not context.users_outcomes:
        return STRAY_IDS.empty()
    names = dict(analysis_windows[["experiment_key", "experiment"]].to_numpy())
    users = log_populations.groupby("experiment")["assigned"].sum()
    columns = {plan.name: context.id_columns_of(plan) for plan in context.metrics}

    def by_metric(rows: pd.DataFrame) -> Iterator[tuple[str, str, pd.DataFrame, Any]]:
        for key, own in rows.groupby("experiment_key"):
            for metric in config.metrics_of(config.experiment(names[key])):
                if columns[metric]:
                    yield names[key], metric, own, sum(own[c].to_numpy() for c in columns[metric])

    variety, found = ask("id_variety").fillna(False).iloc[0], list[tuple[object, ...]]()
    if variety["has_placeholders"]:
        for name, metric, _, events in by_metric(ask("id_placeholders")):
            found.append((name, metric, "placeholder", None, events.sum(), None))
    if variety["has_twins"]:
        for name, metric, own, events in by_metric(ask("id_twins")):
            if own["own_twins"].item() + 1 <= MOST_OWN_TWINS * users[name]:
                found.append((name, metric, "spelling", None, events.sum(), users[name]))
    if variety["has_kinds"]:
        for name, metric, own, ids in by_metric(ask("id_kinds").sort_values("id_kind")):
            # One is added, so that a handful of users cannot show a kind to be missing.
            is_rare = RARER * (own["users"] + 1) * ids.sum() < users[name] * ids
            if (foreign := ids * (is_rare & (own["id_kind"] != "linked")).to_numpy()).any():
                kind = own["id_kind"].iloc[foreign.argmax()]
                found.append((name, metric, "kind", kind, foreign.max(), ids.sum()))
    return pd.DataFrame([row for row in found if row[4]], columns=STRAY_IDS.column_names)


@produces(LINK_COUNTS)
def link_counts(context: TemplateContext, analysis_windows: pd.DataFrame, ask: Ask) -> pd.DataFrame:
    if not context.has_links:
        return LINK_COUNTS.empty()
    days, by = ask("linked_users"), "experiment_key"
    arms = days.groupby([by, "variant_key"])[["newly_linked", "users"]].sum()
    shares = (arms["newly_linked"] / arms["users"]).groupby(by)
    counts = days.groupby(by)[["users", "linked", "active", "active_before"]].sum()
    counts = counts.assign(
        p_value=_equal_shares_p(days), lowest_share=shares.min(), highest_share=shares.max()
    )
    counts = counts.join(ask("split_people").set_index(by)).fillna(0)
    return counts.reset_index().merge(analysis_windows[[by, "experiment"]])


def _equal_shares_p(days: pd.DataFrame) -> pd.Series:
    """Cochran-Mantel-Haenszel, of each arm against the rest, with Bonferroni's correction.

    By day of entry, since in a ramp one arm's users have had longer to log in.
    """
    days = days.astype({"users": float, "newly_linked": float})
    total = days.groupby(["experiment_key", "day_number"])[["users", "newly_linked"]]
    everyone, linked = total.transform("sum").to_numpy().T
    users, share = days["users"], linked / everyone
    terms = days[["experiment_key", "variant_key"]].assign(
        excess=days["newly_linked"] - users * share,
        variance=users * share * (1 - share) * (everyone - users) / np.maximum(everyone - 1, 1),
    )
    arms = terms.groupby(["experiment_key", "variant_key"]).sum()
    z = (arms["excess"].abs() - 0.5).clip(lower=0) / np.sqrt(arms["variance"]).clip(lower=1e-9)
    tests = z.groupby("experiment_key").size()
    return (2 * ndtr(-z.groupby("experiment_key").max()) * tests.where(tests > 2, 1)).clip(upper=1)
