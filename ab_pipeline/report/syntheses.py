"""What a synthesis's page shows."""

import pandas as pd

from ab_pipeline import wording
from ab_pipeline.report import learning, plots
from ab_pipeline.report.comparisons import LIFT
from ab_pipeline.report.display import (
    Tables,
    View,
    count,
    interval,
    plain,
    rows,
    share,
    slug,
    tones,
    view,
)
from ab_pipeline.report.forest import forest, lift_spans, reach_of
from ab_pipeline.report.intervals import lifts
from ab_pipeline.report.learning import Page
from ab_pipeline.report.terms import MODELS, POOLED_VERDICTS
from ab_pipeline.wording import counted, listed, number, percent

MOST_SUBGROUPS = 30


def synthesis_pages(tables: Tables) -> list[Page]:
    return [_page(tables, name) for name in tables["synthesis"]["synthesis"].unique()]


def _page(tables: Tables, name: str) -> Page:
    def own(table: str) -> pd.DataFrame:
        frame = tables[f"synthesis_{table}"]
        is_own = frame["synthesis"] == name
        return frame[is_own & (frame["model"] == "calibrated") if "model" in frame else is_own]

    models = tables["synthesis"][tables["synthesis"]["synthesis"] == name]
    models = models.set_index("model", drop=False).loc[list(MODELS)]
    verdict, so_far = models.iloc[0], own("cumulative").sort_values("k")
    sizes = so_far["k"].tolist()
    return {
        "name": plain(name),
        "slug": slug(name),
        "metric": plain(verdict["metric"]),
        "k": 0 if pd.isna(verdict["k"]) else int(verdict["k"]),
        "label": POOLED_VERDICTS.get(verdict["verdict"], "Inconclusive"),
        "scale": "SSMU" if verdict["scale"] == "smu" else "log ratio",
        "lower_is_better": verdict["better"] == "lower",
        "has_no_spread": bool(models.loc["dersimonian_laird", "tau2"] == 0),
        "models": _models(models, own("tests")),
        "forest": forest(tables, name),
        "funnel": plots.funnel(own("tests"), verdict["ssmu"]),
        "asymmetry": rows(view(own("asymmetry"), "note", p_value=wording.p_value)),
        "cumulative": plots.band(
            so_far[LIFT].to_numpy(float), lambda at: counted(sizes[at], "test")
        ),
        "robustness": _robustness(own("leave_one_out")),
        "subgroups": _subgroups(own("subgroups"), verdict["better"]),
        "regression": _regression(own("regression")),
        "impact": learning.impact(own("impact"), own("variants")),
        "holdouts": learning.holdouts(own("holdouts")),
        "relations": learning.relations(tables, verdict["metric"]),
    }


def _pooled(frame: pd.DataFrame, better: str, reach: float | None = None) -> View:
    tone = tones(frame["ci_low"], frame["ci_high"], better).tolist()
    columns = view(frame, "note", k=count, p_value=wording.bare_p_value)
    return columns | lifts(frame, reach=reach) | {"tone": tone}


def _models(frame: pd.DataFrame, tests: pd.DataFrame) -> list[Page]:
    """The calibrated model gives the verdict, so only its lift has a colour."""
    words = view(frame, "verdict", "reason", model=MODELS.__getitem__)
    figures = view(frame, ssmu=number, tau2=wording.brief, i2="{:.0%}".format)
    figures |= {
        "ci": interval(frame, "ci", wording.brief),
        "next": lift_spans(frame, "prediction_lift"),
    }
    columns = words | figures | _pooled(frame, frame["better"].iloc[0], reach_of(frame, tests))
    columns["interval"] = lift_spans(frame, "lift_ci")
    columns["tone"] = [v if v in ("better", "worse") else "unclear" for v in words["verdict"]]
    return rows(columns)


def _robustness(without: pd.DataFrame) -> str:
    if without["lift"].isna().all():
        return ""
    pivotal = without.loc[without["changes_conclusion"].fillna(False), "experiment"]
    outcome = f"changes without {'any one of ' * (len(pivotal) > 1)}{listed(pivotal)}"
    outcome = outcome if len(pivotal) else "holds"
    low, high = percent(without["lift"].min()), percent(without["lift"].max())
    return plain(
        f"With any one test left out, the lift is {low} to {high}. The conclusion {outcome}."
    )


def _subgroups(frame: pd.DataFrame, better: str) -> list[Page]:
    found = []
    for _, groups in frame.groupby("tag", sort=False):
        shown = groups.nlargest(MOST_SUBGROUPS, "k").sort_index()
        columns = view(shown, "tag", "value", p_difference=wording.bare_p_value) | _pooled(
            shown, better
        )
        found.append({"rows": rows(columns), "unshown": len(groups) - len(shown)})
    return found


def _regression(frame: pd.DataFrame) -> list[Page]:
    fits = frame.drop_duplicates("moderators")
    return rows(view(fits, "moderators", "note", p_moderators=wording.p_value, r2=share))
