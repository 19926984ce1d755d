"""The Bayesian part of an experiment's page: the posterior, and what is at risk."""

import numpy as np
import pandas as pd

from ab_pipeline.report.comparisons import Comparisons
from ab_pipeline.report.display import (
    View,
    chance,
    changes,
    interval,
    prose,
    texts,
    view,
)
from ab_pipeline.report.embedding import keys
from ab_pipeline.report.plots import place_on_bell
from ab_pipeline.wording import brief, number, percent, signed

_DECISIVE = 1000


def chances(comparisons: Comparisons) -> dict[str, View]:
    """An invalid experiment gets none: a chance or a sum of money would be quoted all the same."""
    frame = comparisons.described("bayesian_results")
    frame = frame[~frame["is_invalid"]]
    drawn = frame["is_primary"] & frame[["prob_better", "lift"]].notna().all(axis=1)
    return {
        "chances": _chances(frame),
        "posteriors": _posteriors(frame[drawn]),
        "profits": _profits(frame[frame["expected_profit"].notna()]),
    }


def _chances(frame: pd.DataFrame) -> View:
    columns = view(frame, "metric", "variant", prob_better=chance, learnt_lift=percent)
    return (keys(frame, "metric", "variant") | columns) | {
        "note": texts(frame["note"].where(frame["prob_better"].isna()), prose),
        "loss": changes(frame, "expected_loss", _loss),
        "loss_of_control": changes(frame, "expected_loss_control", _loss),
        "bayes_factor": texts(frame["log_bf10"], _bayes_factor),
    }


def _posteriors(frame: pd.DataFrame) -> View:
    is_lower = frame["better"] == "lower"
    zero = place_on_bell(frame["prob_better"].where(is_lower, 1 - frame["prob_better"]))
    ends = place_on_bell(frame["alpha"] / 2)
    columns = view(frame, "metric", "variant", lift=percent, lift_low=percent, lift_high=percent)
    return (keys(frame, "metric", "variant") | columns | view(frame, prob_better=chance)) | {
        "places": [f"--zero:{z}%;--end:{e}%" for z, e in zip(zero, ends, strict=True)],
        "zero_place": np.select([zero == 0, zero == 100], ["below", "above"], "on").tolist(),
        "side": np.where(is_lower, "better-left", "better-right").tolist(),
    }


def _profits(frame: pd.DataFrame) -> View:
    columns = view(frame, "metric", "variant", expected_profit=signed, prob_loss=chance)
    return keys(frame, "variant") | columns | {"interval": interval(frame, "profit", signed)}


def _loss(value: float) -> str:
    return "< 0.0001" if 0 < value < 1e-4 else number(value, 2)


def _bayes_factor(log_factor: float) -> str:
    if abs(log_factor) > np.log(_DECISIVE):
        return f"> {_DECISIVE:,}" if log_factor > 0 else f"< {1 / _DECISIVE}"
    return brief(np.exp(log_factor))
