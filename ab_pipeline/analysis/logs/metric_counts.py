"""What is counted beside a metric's value: its empty values, and a funnel's steps."""

import numpy as np
import pandas as pd

from ab_pipeline.analysis.logs.populations import ARM_KEY
from ab_pipeline.analysis.outputs import produces
from ab_pipeline.metrics.context import TemplateContext
from ab_pipeline.metrics.metric import Blanks
from ab_pipeline.stats.splits import independence_p_value
from ab_pipeline.tables.experiments import FUNNEL_STEPS
from ab_pipeline.tables.internal import EVERYONE
from ab_pipeline.wording import counted

METRIC_KEY = ["experiment_key", "metric_key"]
UNEVEN_BELOW = 0.01


@produces(FUNNEL_STEPS)
def funnel_steps(
    context: TemplateContext,
    log_statistics: pd.DataFrame,
    arms: pd.DataFrame,
    metric_counts: pd.DataFrame | None,
    phase_arms: pd.DataFrame,
) -> pd.DataFrame:
    steps = pd.DataFrame(
        [
            (plan.key, plan.name, f"step_{at}", at, step.label)
            for plan in context.metrics
            for at, step in enumerate(plan.value.steps, start=1)
        ],
        columns=["metric_key", "metric", "counted", "step", "event"],
    )
    if metric_counts is None or steps.empty:
        return pd.DataFrame()
    everyone = log_statistics[log_statistics["dimension_key"] == EVERYONE]
    rows = everyone[["experiment", "metric", "variant", "users", "mean_y"]]
    rows = rows.merge(steps).merge(arms)
    rows = rows.merge(_over_phases(metric_counts, phase_arms), "left").sort_values(
        ["metric_key", *ARM_KEY, "step"]
    )
    reached = rows["total"].fillna(0)
    before = reached.shift().mask(rows["step"] == 1, rows["users"])
    rate, step_rate = reached / rows["users"], reached / before
    weighted = rows["share"] / rows["mean_y"]
    return rows.assign(
        users=reached,
        rate=weighted.fillna(rate),
        step_rate=(weighted / weighted.shift().mask(rows["step"] == 1, 1)).fillna(step_rate),
    )


def _over_phases(counts: pd.DataFrame, phase_arms: pd.DataFrame) -> pd.DataFrame:
    """Each arm's total and, with `unit` or `phases`, its weighted share of users."""
    keys = ["metric_key", *ARM_KEY]
    weights = phase_arms.loc[
        phase_arms["dimension_key"] == EVERYONE, [*keys, "phase", "weight", "users"]
    ]
    counts = counts.merge(weights, "left").query("weight != 0")
    counts["share"] = counts["total"] / counts["users"] * counts["weight"]
    return counts.groupby([*keys, "counted"], as_index=False)[["total", "share"]].sum(min_count=1)


def empty_values(
    context: TemplateContext, metric_counts: pd.DataFrame | None, arm_moments: pd.DataFrame
) -> pd.DataFrame:
    """For each experiment and metric that has some: a note, and whether they forbid a result."""
    rows = []
    if metric_counts is not None:
        keys = ["metric_key", *ARM_KEY]
        phases = arm_moments[arm_moments["dimension_key"] == EVERYONE]
        phases = phases[keys].assign(events=phases["mean_y"] * phases["units"])
        counts = metric_counts.loc[metric_counts["counted"] == "blanks", [*keys, "total"]]
        arms = pd.concat([counts, phases]).groupby(keys, as_index=False).sum(min_count=1)
        arms = arms[arms.groupby(METRIC_KEY)["total"].transform("sum") > 0].dropna(subset="total")
        for (experiment, metric), own in arms.groupby(METRIC_KEY):
            blanks = context.metrics[metric].value.blanks
            assert blanks
            is_refused = blanks.rule == "refused" or (
                blanks.rule == "refused_if_uneven" and _is_uneven(own)
            )
            rows.append((experiment, metric, is_refused, _note(blanks, own, is_refused)))
    found = pd.DataFrame(rows, columns=[*METRIC_KEY, "is_refused", "blank_note"])
    return found.astype({"experiment_key": int, "metric_key": int, "is_refused": bool})


def _is_uneven(arms: pd.DataFrame) -> bool:
    """Whether the arms differ in their share of empty values, which would pass for an effect."""
    events = arms["events"].round()
    table = np.array([arms["total"], events - arms["total"]])[:, events > 0]
    return table.sum(axis=1).all() and independence_p_value(table) < UNEVEN_BELOW


def _note(blanks: Blanks, arms: pd.DataFrame, is_refused: bool) -> str:
    some = counted(arms["total"].sum(), blanks.noun)
    if blanks.rule == "skipped":
        return f"Left out: {some} {blanks.cause}."
    outcome = "There is no result because of" if is_refused else "Counted as 0:"
    return f"{outcome} {some} {blanks.cause}. {blanks.advice}"
