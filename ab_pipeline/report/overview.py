"""The first page: every experiment on a line, under what they add up to."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
import pandas as pd

from ab_pipeline.report.comparisons import Comparisons
from ab_pipeline.report.display import (
    Form,
    Tables,
    View,
    count,
    day,
    plain,
    prose,
    rows,
    slug,
    texts,
    view,
)
from ab_pipeline.report.plots import lifts
from ab_pipeline.report.terms import VERDICTS, fault_title

MOST_REASONS = 2000
"""With more verdicts than this, their reasons stand only on the experiments' own pages."""
_DEPARTURES = {"against": ", against the verdict", "unsupported": ", with no verdict to support it"}


def overview(comparisons: Comparisons) -> dict[str, Any]:
    tables, failures, leaders = comparisons.tables, comparisons.failures, _leaders(comparisons)
    lines = _lines(comparisons, leaders)
    tests = [line for line in lines if not line["is_holdout"]]
    found = Counter(verdict for line in lines for verdict in line["verdicts"])
    last_day = tables["experiments"]["last_day"].max()
    return {
        "experiments": lines,
        "tests": len(tests),
        "tally": Counter(line["verdict"] for line in tests),
        "harmful": sum("do_not_ship" in line["verdicts"] for line in tests),
        "filters": {verdict: found[verdict] for verdict in VERDICTS if verdict in found},
        "variants": len(comparisons.verdicts),
        "has_reasons": len(comparisons.verdicts) <= MOST_REASONS,
        "last_day": "" if pd.isna(last_day) else day(last_day),
        "warned": int((leaders["health"] == "warning").sum()),
        "absent": texts(failures.query("check_name == 'experiment_found'")["detail"], prose),
        "rejected": _rejected(tables),
    }


def _leaders(comparisons: Comparisons) -> pd.DataFrame:
    """Each experiment with its most promising variant. One with no comparison has no verdict."""
    experiments = comparisons.tables["experiments"]
    best = comparisons.verdicts.drop_duplicates("experiment")
    frame = experiments.merge(best, on="experiment", how="left", suffixes=("", "_of_verdict"))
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
    variants = _by_experiment(
        comparisons.verdicts, "variant", "verdict", "label", "remark", reason=prose
    )
    tags = _by_experiment(comparisons.tables["experiment_tags"], "value")
    checks = _by_experiment(comparisons.failures, "check_name")
    words = ("experiment", "verdict", "remark", "metric", "variant", "better", "tone", "health")
    lines = rows(
        view(leaders, *words, detail=prose, users=count, check_name=fault_title)
        | record(leaders, comparisons.tables["review"])
        | lifts(leaders)
        | {
            "slug": texts(leaders["experiment"], slug),
            "lift_order": texts(leaders["lift"], "{:.6g}".format),
        }
    )
    for name, line in zip(leaders["experiment"].tolist(), lines, strict=True):
        verdicts = [row["verdict"] for row in variants[name]] or [line["verdict"]]
        failed = [row["check_name"] for row in checks[name]]
        remarks = [row["remark"] for row in variants[name][1:]]
        line |= {
            "variants": variants[name],
            "verdicts": sorted(set(verdicts)),
            "harmful": verdicts[1:].count("do_not_ship"),
            "tags": [row["value"] for row in tags[name]],
            "keywords": " ".join(filter(None, [*failed, *map(fault_title, failed[1:]), *remarks])),
        }
    return lines


def _by_experiment(
    frame: pd.DataFrame, *columns: str, **forms: Form
) -> dict[str, list[dict[str, str]]]:
    grouped, shown = defaultdict(list), rows(view(frame, *columns, **forms))
    for name, row in zip(frame["experiment"].tolist(), shown, strict=True):
        grouped[name].append(row)
    return grouped


def _rejected(tables: Tables) -> dict[str, Any] | None:
    if tables["rejected_rows"].empty:
        return None
    # No reason: it quotes the cell, which can be a user's address, and reports get mailed.
    first, total = tables["rejected_rows"].iloc[0], int(tables["source_files"]["rejected"].sum())
    return {"rows": total, "file": plain(first["file"])}


def record(experiments: pd.DataFrame, review: pd.DataFrame) -> View:
    """What the team wrote down: who owns each experiment, what it expected, and what it did."""
    decided = experiments[experiments["shipped_variant"].notna()]
    decided = decided.merge(review[["experiment", "agreement"]], on="experiment", how="left")
    decisions = {row.experiment: plain(_decision(row)) for row in decided.itertuples()}
    return view(experiments, "description", "owner", "hypothesis", "decision_note") | {
        "decision": [decisions.get(name, "") for name in experiments["experiment"].tolist()],
        "is_holdout": experiments["is_holdout"].fillna(False).tolist(),
    }


def _decision(row: Any) -> str:
    action = "Kept" if row.shipped_variant == row.control else "Shipped"
    when = f" on {day(row.decision_day)}" if pd.notna(row.decision_day) else ""
    return f"{action} {row.shipped_variant}{when}{_DEPARTURES.get(row.agreement, '')}."
