"""What the pages show of the team's record: the review, impact, holdouts and metric relations."""

from typing import Any

import numpy as np
import pandas as pd

from ab_pipeline.report import plots
from ab_pipeline.report.display import Tables, count, day, interval, plain, rows, slug, texts, view
from ab_pipeline.report.plots import bars, lifts
from ab_pipeline.report.terms import VERDICTS
from ab_pipeline.wording import counted, percent, signed

MOST_WINNERS, MOST_RELATIONS, MOST_PLOTS, MOST_DECISIONS = 10, 30, 6, 100
Page = dict[str, Any]
_CORRECTED = ["corrected_lift", "corrected_lift_low", "corrected_lift_high"]
_TYPICAL = ["typical_claimed_lift", "typical_lift", "typical_lift_low", "typical_lift_high"]
_DECIDED = ["ship", "do_not_ship", "no_difference"]


def review_page(tables: Tables) -> Page:
    """The relations of a goal that has no synthesis page of its own stand here."""
    review = tables["review"].merge(
        tables["experiments"][["experiment", "decision_day", "decision_note"]], on="experiment"
    )
    verdict, agreement = review["verdict"], review["agreement"].fillna("")
    finished, wins = (~verdict.isin(["keep_running", "invalid"])).sum(), (verdict == "ship").sum()
    days = review.loc[verdict.isin(_DECIDED), "days_to_verdict"].dropna()
    order = agreement.map({"against": 0, "unsupported": 1, "followed": 2}).dropna()
    decided = review.loc[order.sort_values(kind="stable").index]
    goals = tables["metric_relations"]["goal"]
    return {
        "tests": len(review),
        "win_rate": f"{wins / finished:.0%}" if finished else "",
        "wins": f"{wins:,} of {counted(finished, 'finished test')}",
        "days": f"{days.median():g}" if len(days) else "",
        "dated": f"the median of {counted(len(days), 'test')}" if len(days) else "none has dates",
        "against": count((agreement == "against").sum()) if len(decided) else "",
        "decided": len(decided),
        "undecided_winners": int(((verdict == "ship") & (agreement == "")).sum()),
        "decisions": _decisions(decided[:MOST_DECISIONS]),
        "relations": [
            relations(tables, goal)
            for goal in goals[~goals.isin(tables["synthesis"]["metric"])].unique()
        ],
    }


def _decisions(decided: pd.DataFrame) -> list[Page]:
    columns = view(decided, "experiment", "owner", "verdict", "agreement", "variant")
    columns |= view(decided, "shipped_variant", "decision_note", decision_day=day)
    return rows(
        columns
        | view(decided, shipped_verdict=VERDICTS.__getitem__)
        | {"slug": texts(decided["experiment"], slug)}
    )


def impact(total: pd.DataFrame, variants: pd.DataFrame) -> Page:
    """The total, the typical winner, and then each variant that won or was shipped."""
    row, chosen = total.iloc[0], variants[variants["winner"] | variants["shipped"]]
    largest = chosen.assign(size=chosen["corrected_lift"].abs())
    largest = largest.sort_values(["shipped", "size"], ascending=False)[:MOST_WINNERS]
    status = np.select(
        [~largest["shipped"], largest["winner"]], ["winner", "winner, shipped"], "shipped"
    )
    lines = [largest.assign(name=largest["experiment"], detail=largest["variant"] + " · " + status)]
    if row["ship_verdicts"] > 1:
        typical = total[_TYPICAL].set_axis(["claimed_lift", *_CORRECTED], axis=1)
        detail = f"of {row['ship_verdicts']:,}"
        lines.insert(0, typical.assign(name="The typical winner", detail=detail, kind="summary"))
    if row["winners"] > 1:
        detail = f"{row['winners']:,} variants, compounded"
        lines.insert(0, total.assign(name="All that was shipped", detail=detail, kind="summary"))
    words = view(total, "reason", "note", claimed_impact=signed, corrected_impact=signed)
    return rows(words)[0] | {
        "shipped": int(row["winners"]),
        "winners": int(row["ship_verdicts"]),
        "rows": _claims(pd.concat(lines, ignore_index=True)) if len(chosen) else [],
        "unshown": len(chosen) - len(largest),
    }


def holdouts(frame: pd.DataFrame) -> list[Page]:
    found = []
    for at in range(len(frame)):
        row = frame.iloc[[at]]
        measured = row[["lift", "lift_ci_low", "lift_ci_high"]].set_axis(_CORRECTED, axis=1)
        lines = [
            measured.assign(name="The holdout", detail=row["variant"]),
            row.assign(
                name="Shipped while it ran", detail=counted(row["launches"].item(), "variant")
            ),
        ]
        lines = pd.concat(lines, ignore_index=True).dropna(subset="corrected_lift")
        words = rows(view(row, "experiment", "reason", "note"))[0]
        found.append(words | {"rows": _claims(lines) if len(lines) else []})
    return found


def _claims(lines: pd.DataFrame) -> list[Page]:
    """Each corrected lift as a bar, with a mark on the same axis where its claim was."""
    lift, low, high = (lines[name] for name in _CORRECTED)
    lines = lines.reindex(columns=["name", "detail", "kind", "claimed_lift"])
    lines = lines.assign(lift=lift, lift_ci_low=low, lift_ci_high=high)
    estimates = lines[["claimed_lift", "lift"]].abs().max(axis=None)
    reach = np.clip(np.fmax(-low, high).max(), estimates, 2 * estimates)
    marks = bars(lines, ["claimed_lift"] * 3, reach=reach)["bar"]
    columns = view(lines, "name", "detail", "kind", claimed_lift=percent)
    return rows(columns | lifts(lines, reach=reach) | {"mark": marks, "tone": [""] * len(lines)})


def relations(tables: Tables, goal: str) -> Page | None:
    """The metrics that surely predict the goal come first."""
    every = tables.get("metric_relations")
    if every is None or (own := every[every["goal"] == goal]).empty:
        return None
    surely = np.fmax(own["ci_low"], -own["ci_high"])
    shown = own.loc[surely.sort_values(ascending=False, kind="stable").index[:MOST_RELATIONS]]
    known = shown[shown["ci_low"].notna()]
    two_places = "{:z.2f}".format
    columns = view(known, "metric", "reason", k=count, observed_correlation=two_places)
    columns |= bars(known, ["ci_low", "correlation", "ci_high"], form="{:g}".format, reach=1)
    columns |= {
        "lift": texts(known["correlation"], two_places),
        "interval": interval(known, "ci", two_places),
        "tone": np.where(surely[known.index] > 0, "found", "unclear").tolist(),
    }
    tests = tables["metric_relation_tests"]
    tests = tests[tests["goal"] == goal]
    return {
        "goal": plain(goal),
        "rows": rows(columns),
        "unshown": len(own) - len(shown),
        "too_few": texts(shown.loc[shown["ci_low"].isna(), "reason"][:MOST_PLOTS]),
        "notes": texts(shown["note"].dropna().drop_duplicates()[:MOST_PLOTS]),
        "plots": [
            (
                plain(row.metric),
                plots.scatter(
                    tests.loc[tests["metric"] == row.metric, ["lift", "goal_lift"]].to_numpy(float),
                    row.slope if surely[row.Index] > 0 else np.nan,
                ),
            )
            for row in known[:MOST_PLOTS].itertuples()
        ],
    }
