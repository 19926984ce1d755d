"""What a synthesis's page shows. Dagster shows its forest plot too."""

from functools import partial

import numpy as np
import pandas as pd

from ab_pipeline import wording
from ab_pipeline.report import learning, plots
from ab_pipeline.report.comparisons import LIFT
from ab_pipeline.report.display import (
    Tables,
    View,
    count,
    interval,
    lift_spans,
    plain,
    rows,
    share,
    slug,
    texts,
    tones,
    view,
)
from ab_pipeline.report.learning import Page
from ab_pipeline.report.plots import lifts
from ab_pipeline.report.templating import plot_macros
from ab_pipeline.report.terms import MODELS, POOLED_VERDICTS
from ab_pipeline.wording import brief, counted, listed, number

MOST_SUBGROUPS = 30
MOST_TESTS = 100
HEAVIEST = 30
"""A synthesis of more than MOST_TESTS draws only this many."""
_MOST_TYPICAL_SIZES = 4


def synthesis_pages(tables: Tables) -> list[Page]:
    return [_page(tables, name) for name in tables["synthesis"]["synthesis"].unique()]


def models_of(tables: Tables, name: str) -> pd.DataFrame:
    """A synthesis by each model, with the calibrated one first."""
    models = tables["synthesis"][tables["synthesis"]["synthesis"] == name]
    return models.set_index("model", drop=False).loc[list(MODELS)]


def calibrated_rows(tables: Tables, name: str, table: str) -> pd.DataFrame:
    """A synthesis's rows of `synthesis_TABLE`, without those of the models that do not decide."""
    frame = tables[f"synthesis_{table}"]
    is_own = frame["synthesis"] == name
    return frame[is_own & (frame["model"] == "calibrated") if "model" in frame else is_own]


def _page(tables: Tables, name: str) -> Page:
    own, models = partial(calibrated_rows, tables, name), models_of(tables, name)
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
        "forest": _forest(tables, name),
        "funnel": plots.funnel(own("tests"), verdict["ssmu"]),
        "asymmetry": rows(view(own("asymmetry"), "note", p_value=wording.p_value)),
        "cumulative": plots.band(
            so_far[LIFT].to_numpy(float), lambda at: counted(sizes[at], "test")
        ),
        "robustness": robustness(own("leave_one_out")),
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
    columns = words | figures | _pooled(frame, frame["better"].iloc[0], _reach_of(frame, tests))
    columns["interval"] = lift_spans(frame, "lift_ci")
    columns["tone"] = [v if v in ("better", "worse") else "unclear" for v in words["verdict"]]
    return rows(columns)


def robustness(without: pd.DataFrame) -> str:
    if without["lift"].isna().all():
        return ""
    pivotal = without.loc[without["changes_conclusion"].fillna(False), "experiment"]
    outcome = f"changes without {'any one of ' * (len(pivotal) > 1)}{listed(pivotal)}"
    outcome = outcome if len(pivotal) else "holds"
    span = wording.lift_span(without["lift"].min(), without["lift"].max())
    return plain(f"With any one test left out, the lift is {span}. The conclusion {outcome}.")


def _subgroups(frame: pd.DataFrame, better: str) -> list[Page]:
    found = []
    for _, groups in frame.groupby("tag", sort=False):
        shown = groups.nlargest(MOST_SUBGROUPS, "k").sort_index()
        columns = view(shown, "tag", "value", p_difference=wording.bare_p_value)
        columns |= _pooled(shown, better)
        found.append({"rows": rows(columns), "unshown": len(groups) - len(shown)})
    return found


def _regression(frame: pd.DataFrame) -> list[Page]:
    fits = frame.drop_duplicates("moderators")
    return rows(view(fits, "moderators", "note", p_moderators=wording.p_value, r2=share))


def _forest(tables: Tables, name: str, most: int = MOST_TESTS) -> Page:
    """The calibrated model's tests in order of time, then the pooled effects and the next test."""
    tests, variants = (calibrated_rows(tables, name, table) for table in ("tests", "variants"))
    models = models_of(tables, name)
    shown = tests if len(tests) <= most else tests.nlargest(HEAVIEST, "weight")
    shown = shown.sort_values("position")
    pooled = models.loc[["calibrated", "dersimonian_laird"]]
    calibrated = models.loc["calibrated"]
    next_test = {
        "experiment": "The next test",
        "lift": calibrated["lift"],
        "lift_ci_low": calibrated["prediction_lift_low"],
        "lift_ci_high": calibrated["prediction_lift_high"],
    }
    summary = [
        pooled.assign(kind="pooled", smu=pooled["ssmu"], experiment=pooled.index.map(MODELS)),
        pd.DataFrame([next_test]).assign(kind="next").dropna(),
    ]
    # One test pooled is that test again, with another interval.
    frame = pd.concat([shown.assign(kind="test"), *summary * (len(tests) > 1)], ignore_index=True)
    columns = view(frame, "experiment", "kind", smu=brief, weight=share)
    columns |= lifts(frame, reach=_reach_of(frame, shown))
    side = 5 + 8 * np.sqrt(frame["weight"] / frame["weight"].max())
    winners = variants[variants["winner"]].set_index("experiment")["variant"]
    winner = frame["experiment"].where(frame["kind"] == "test").map(winners)
    has_rivals = frame["experiment"].map(variants["experiment"].value_counts()) > 1
    columns |= {
        "slug": texts(frame["experiment"], slug),
        "interval": lift_spans(frame, "lift_ci"),
        # A test's interval here is for one look, so only its verdict may colour it.
        "tone": np.where(winner.notna() & ~has_rivals, "better", "unclear").tolist(),
        "winner": texts(winner.where(has_rivals)),
        "size": side.fillna(0).round().tolist(),
    }
    scale = "SMU" if calibrated["scale"] == "smu" else "Log ratio"
    return {"rows": rows(columns), "shown": len(shown), "tests": len(tests), "scale": scale}


def _reach_of(drawn: pd.DataFrame, tests: pd.DataFrame) -> float:
    """An axis for the precise tests. A tiny test's interval, or a pool's of few, runs off it."""
    if tests.empty:
        return 0.0
    needed, sizes = (f[["lift_ci_low", "lift_ci_high"]].abs().max(axis=1) for f in (drawn, tests))
    typical = np.quantile(sizes, 0.5, weights=1 / np.sqrt(tests["smu_var"]), method="inverted_cdf")
    return float(min(needed.max(), _MOST_TYPICAL_SIZES * typical))


def forest_image(tables: Tables, name: str) -> str:
    """An SVG picture that holds the report's own plot."""
    return str(plot_macros().picture(_forest(tables, name, most=HEAVIEST), plain(name))).strip()
