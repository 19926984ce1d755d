"""The forest plot, for the report and, as a picture, for Dagster."""

from typing import Any

import numpy as np
import pandas as pd

from ab_pipeline.report.display import Tables, plain, rows, share, slug, texts, view
from ab_pipeline.report.intervals import lifts
from ab_pipeline.report.templating import plot_macros
from ab_pipeline.report.terms import MODELS
from ab_pipeline.wording import brief, lift_span

MOST_TESTS = 100
HEAVIEST = 30
"""A synthesis of more than MOST_TESTS draws only this many."""
_MOST_TYPICAL_SIZES = 4


def forest(tables: Tables, name: str, most: int = MOST_TESTS) -> dict[str, Any]:
    """The calibrated model's tests in order of time, then the pooled effects and the next test."""
    tests, models, variants = (
        tables[table][tables[table]["synthesis"] == name]
        for table in ("synthesis_tests", "synthesis", "synthesis_variants")
    )
    tests, models = tests[tests["model"] == "calibrated"], models.set_index("model")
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
    columns |= lifts(frame, reach=reach_of(frame, shown))
    side = 5 + 8 * np.sqrt(frame["weight"] / frame["weight"].max())
    winners = variants[variants["winner"]].set_index("experiment")["variant"]
    winner = frame["experiment"].where(frame["kind"] == "test").map(winners)
    has_rivals = frame["experiment"].isin(
        variants["experiment"][variants["experiment"].duplicated()]
    )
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


def lift_spans(frame: pd.DataFrame, stem: str) -> list[str]:
    """In the words of the reasons, since a pool of few tests can allow for a lift of any size."""
    ends = frame[[f"{stem}_low", f"{stem}_high"]].to_numpy(float)
    return ["" if np.isnan(low) else lift_span(low, high) for low, high in ends]


def reach_of(drawn: pd.DataFrame, tests: pd.DataFrame) -> float:
    """An axis for the precise tests. A tiny test's interval, or a pool's of few, runs off it."""
    if tests.empty:
        return 0.0
    needed, sizes = (f[["lift_ci_low", "lift_ci_high"]].abs().max(axis=1) for f in (drawn, tests))
    typical = np.quantile(sizes, 0.5, weights=1 / np.sqrt(tests["smu_var"]), method="inverted_cdf")
    return float(min(needed.max(), _MOST_TYPICAL_SIZES * typical))


def forest_image(tables: Tables, name: str) -> str:
    """An SVG picture that holds the report's own plot."""
    return str(plot_macros().picture(forest(tables, name, most=HEAVIEST), plain(name))).strip()
