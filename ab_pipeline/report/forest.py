"""The forest plot, for the report and, as a picture, for Dagster."""

from typing import Any

import numpy as np
import pandas as pd

from ab_pipeline.report.display import Tables, plain, rows, share, slug, texts, tones, view
from ab_pipeline.report.intervals import lifts
from ab_pipeline.report.templating import plot_macros
from ab_pipeline.report.terms import MODELS
from ab_pipeline.wording import brief

MOST_TESTS = 100
HEAVIEST = 30
"""A synthesis of more than MOST_TESTS draws only this many."""


def forest(tables: Tables, name: str, most: int = MOST_TESTS) -> dict[str, Any]:
    """The calibrated model's tests in order of time, then the pooled effects and the next test."""
    tests, models = tables["synthesis_tests"], tables["synthesis"]
    tests = tests[(tests["synthesis"] == name) & (tests["model"] == "calibrated")]
    models = models[models["synthesis"] == name].set_index("model")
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
    frame = pd.concat(
        [
            shown.assign(kind="test"),
            pooled.assign(kind="pooled", smu=pooled["ssmu"], experiment=pooled.index.map(MODELS)),
            pd.DataFrame([next_test]).assign(kind="next").dropna(),
        ],
        ignore_index=True,
    )
    columns = view(frame, "experiment", "kind", smu=brief, weight=share) | lifts(frame)
    side = 5 + 8 * np.sqrt(frame["weight"] / frame["weight"].max())
    columns |= {
        "slug": texts(frame["experiment"], slug),
        "tone": tones(frame["lift_ci_low"], frame["lift_ci_high"], calibrated["better"]).tolist(),
        "size": side.fillna(0).round().tolist(),
    }
    scale = "SMU" if calibrated["scale"] == "smu" else "Log ratio"
    return {"rows": rows(columns), "shown": len(shown), "tests": len(tests), "scale": scale}


def forest_image(tables: Tables, name: str) -> str:
    """An SVG picture that holds the report's own plot."""
    return str(plot_macros().picture(forest(tables, name, most=HEAVIEST), plain(name))).strip()
