"""Which metric decides, and how alpha is shared among an experiment's comparisons."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ab_pipeline.analysis.frames import group_numbers, setting_of
from ab_pipeline.config.experiments import Experiment
from ab_pipeline.config.project import Config
from ab_pipeline.errors import UserError
from ab_pipeline.wording import listed


def primary_metric(config: Config, name: str, measured: Sequence[str]) -> str | None:
    settings = config.experiment(name)
    # A default that does not fit this experiment says nothing about it.
    if settings.primary not in (*measured, None, config.defaults.primary):
        raise UserError(
            f"it has no data for '{settings.primary}'."
            f" Choose one of its metrics: {listed(measured)}.",
            key=f"experiments.{name}.primary",
        )
    preferred = [settings.primary, *(settings.metrics or ()), *measured]
    return next((name for name in preferred if name in measured), None)


def end_alphas(
    settings: Experiment, primary: str | None, metric: str, better: str, treatments: float
) -> tuple[float, float]:
    """The two-sided levels of the lower and the upper end of the verdict's interval.

    A gain can only be the primary metric's, but harm can be any guardrail's too.
    """
    gain = settings.alpha / max(treatments, 1)
    harm = gain / (1 + len(settings.guardrails))
    if metric == primary:
        return (harm, gain) if better == "lower" else (gain, harm)
    return (harm, harm) if metric in settings.guardrails else (gain, gain)


def with_shared_alpha(
    config: Config, experiments: pd.DataFrame, rows: pd.DataFrame
) -> pd.DataFrame:
    """Rows of `estimates`, with the levels of the verdict's intervals."""
    # An arm that was dropped afterwards had its chance to win.
    ignored = setting_of(rows, experiments, "ignored_variants").fillna(0)
    own = rows[["experiment", "metric", "better"]].assign(
        primary=setting_of(rows, experiments, "primary_metric"),
        treatments=rows.groupby("experiment")["variant"].transform("nunique") + ignored,
    )
    alphas = [
        end_alphas(config.experiment(name), primary, metric, better, treatments)
        for name, metric, better, primary, treatments in own.drop_duplicates().to_numpy()
    ]
    low, high = np.reshape(alphas, (-1, 2))[group_numbers(own, ["experiment", "metric"])].T
    return rows.assign(low_alpha=low, high_alpha=high)
