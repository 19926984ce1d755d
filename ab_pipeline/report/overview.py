"""The first page: every experiment on a line, under what they add up to."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from ab_pipeline.report.comparisons import Comparisons
from ab_pipeline.report.display import Tables, count, day, plain, rows, slug, texts, view
from ab_pipeline.report.intervals import lifts
from ab_pipeline.report.terms import VERDICTS, fault_title

MOST_REASONS = 2000
"""With more verdicts than this, their reasons stand only on the experiments' own pages."""


def overview(comparisons: Comparisons) -> dict[str, Any]:
    tables, failures, leaders = comparisons.tables, comparisons.failures, _leaders(comparisons)
    tally = leaders["verdict"].value_counts()
    last_day = tables["experiments"]["last_day"].max()
    return {
        "experiments": _lines(comparisons, leaders),
        "tally": {verdict: int(tally[verdict]) for verdict in VERDICTS if verdict in tally},
        "variants": len(comparisons.verdicts),
        "has_reasons": len(comparisons.verdicts) <= MOST_REASONS,
        "last_day": "" if pd.isna(last_day) else day(last_day),
        "warned": int((leaders["health"] == "warning").sum()),
        "absent": texts(failures.loc[failures["check_name"] == "experiment_found", "detail"]),
        "rejected": _rejected(tables),
    }


def _leaders(comparisons: Comparisons) -> pd.DataFrame:
    """Each experiment with its most promising variant. One with no comparison has no verdict."""
    experiments = comparisons.tables["experiments"]
    frame = experiments[["experiment", "users", "description", "first_entry_day"]].merge(
        comparisons.verdicts.drop_duplicates("experiment"), on="experiment", how="left"
    )
    gravest = comparisons.failures.drop_duplicates("experiment")
    frame = frame.merge(
        gravest[["experiment", "check_name", "invalidates", "detail"]], on="experiment", how="left"
    )
    is_grave = frame["invalidates"].fillna(False).astype(bool)
    verdict = frame["verdict"].fillna("no_verdict")
    frame = frame.assign(
        verdict=verdict,
        rank=verdict.map({name: at for at, name in enumerate(VERDICTS)}),
        health=np.select([is_grave, frame["check_name"].notna()], ["failed", "warning"], "ok"),
    )
    return frame.sort_values(["rank", "first_entry_day"], ascending=[True, False], kind="stable")


def _lines(comparisons: Comparisons, leaders: pd.DataFrame) -> list[dict[str, Any]]:
    names = leaders["experiment"].tolist()
    variants = _by_experiment(comparisons.verdicts, "variant", "label", "reason")
    tags = _by_experiment(comparisons.tables["experiment_tags"], "value")
    words = ("experiment", "verdict", "metric", "variant", "tone", "health", "detail")
    columns = view(leaders, *words, "description", users=count, check_name=fault_title)
    by_guardrail = (leaders["verdict"] == "do_not_ship") & (leaders["tone"] != "worse")
    verdicts = comparisons.verdicts
    harmed = verdicts.loc[verdicts["verdict"] == "do_not_ship", "experiment"]
    by_others = leaders["experiment"].isin(harmed) & (leaders["verdict"] != "do_not_ship")
    harm = np.select([by_guardrail, by_others], ["harms a guardrail", "another does harm"], "")
    return rows(
        columns
        | lifts(leaders)
        | {
            "slug": texts(leaders["experiment"], slug),
            "lift_order": texts(leaders["lift"], "{:.6g}".format),
            "harm": harm.tolist(),
            "variants": [variants[name] for name in names],
            "tags": [[value for (value,) in tags[name]] for name in names],
        }
    )


def _by_experiment(frame: pd.DataFrame, *columns: str) -> dict[str, list[tuple[str, ...]]]:
    grouped = defaultdict(list)
    values = zip(*view(frame, *columns).values(), strict=True)
    for name, row in zip(frame["experiment"].tolist(), values, strict=True):
        grouped[name].append(row)
    return grouped


def _rejected(tables: Tables) -> dict[str, Any] | None:
    if tables["rejected_rows"].empty:
        return None
    # No reason: it quotes the cell, which can be a user's address, and reports get mailed.
    first, total = tables["rejected_rows"].iloc[0], int(tables["source_files"]["rejected"].sum())
    return {"rows": total, "file": plain(first["file"])}
