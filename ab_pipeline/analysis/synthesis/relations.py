"""Which metrics predict the goal: how their true effects move together across experiments."""

import numpy as np
import pandas as pd

from ab_pipeline.analysis.arms import with_effective_counts
from ab_pipeline.analysis.frames import MEASUREMENT, floats
from ab_pipeline.analysis.outputs import produces
from ab_pipeline.analysis.synthesis.effect_sizes import over_everyone
from ab_pipeline.analysis.synthesis.fit import Columns
from ab_pipeline.analysis.synthesis.learnt_priors import ENOUGH_TESTS
from ab_pipeline.analysis.synthesis.selection import invalid_experiments
from ab_pipeline.config.project import Config
from ab_pipeline.stats.meta.correlation import Correlation, true_correlation
from ab_pipeline.stats.meta.effects import log_ratio
from ab_pipeline.tables.learning import METRIC_RELATION_TESTS, METRIC_RELATIONS
from ab_pipeline.wording import counted, listed, percent

_PAIR = ["goal", "metric"]


@produces(METRIC_RELATIONS, METRIC_RELATION_TESTS)
def metric_relations(
    config: Config,
    experiments: pd.DataFrame,
    arm_statistics: pd.DataFrame,
    overall_results: pd.DataFrame,
    decisions: pd.DataFrame,
    noise_correlations: pd.DataFrame,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    if arm_statistics.metric.nunique() < 2:
        return pd.DataFrame(), pd.DataFrame()
    is_invalid = experiments.experiment.isin(invalid_experiments(decisions))
    tests = experiments[~experiments.is_holdout & ~is_invalid]
    effects = _effects(over_everyone(arm_statistics, overall_results, experiments))
    effects = effects.merge(tests[["experiment", "source"]])
    goals = effects[effects.metric.isin(tests.primary_metric)].rename(columns={"metric": "goal"})
    pairs = effects.merge(goals, on=["experiment", "source"], suffixes=("", "_of_goal"))
    pairs = pairs[pairs.metric != pairs.goal]
    pairs = pairs.merge(noise_correlations, "left", ["experiment", *_PAIR])
    rows = [
        {"goal": goal, "metric": metric} | _relation(metric, goal, own, config.defaults.alpha)
        for (goal, metric), own in pairs.groupby(_PAIR)
    ]
    used = pairs.dropna(subset="correlation").sort_values([*_PAIR, "experiment"])
    return (
        pd.DataFrame(rows, columns=METRIC_RELATIONS.column_names),
        used.assign(lift=np.expm1(used.effect), goal_lift=np.expm1(used.effect_of_goal)),
    )


def _effects(arms: pd.DataFrame) -> pd.DataFrame:
    """Each test's log ratio on each metric, with its treatments as one arm."""
    users, value, variance = floats(with_effective_counts(arms), "users", "value", "variance")
    # Arms merge by their real sizes, so that they do so alike for every metric.
    size = floats(arms, "users")[0]
    sums = arms[[*MEASUREMENT, "is_control"]].assign(
        size=size, total=size * value, spread=size**2 * variance / users
    )
    sums = sums[size > 0].groupby(["is_control", *MEASUREMENT]).sum(skipna=False).reset_index()
    sums = sums.assign(value=sums.total / sums["size"], variance=sums.spread / sums["size"] ** 2)
    both = sums[sums.is_control].merge(sums[~sums.is_control], on=MEASUREMENT)
    effect, noise = log_ratio(*floats(both, "value_x", "variance_x", "value_y", "variance_y"))
    is_usable = (both.value_x > 0) & np.isfinite(effect + noise) & (noise > 0)
    return both[MEASUREMENT].assign(effect=effect, variance=noise)[is_usable]


def _relation(metric: str, goal: str, tests: pd.DataFrame, alpha: float) -> Columns:
    is_known = tests.correlation.notna().to_numpy()
    k = int(is_known.sum())
    row = {"k": k, "note": None if is_known.all() else _left_out(tests[~is_known])}
    if k < ENOUGH_TESTS:
        return row | {
            "reason": f"There are too few experiments to tell whether {metric} predicts {goal}:"
            f" it takes {ENOUGH_TESTS} that measure both, and {k} can be used."
        }
    effect, variance = (
        np.array(floats(tests, name, f"{name}_of_goal"))[:, is_known]
        for name in ("effect", "variance")
    )
    covariance = tests.correlation.to_numpy()[is_known] * np.sqrt(variance.prod(axis=0))
    found = true_correlation(effect, variance, covariance, alpha)
    return row | {
        "correlation": found.estimate,
        "ci_low": found.low,
        "ci_high": found.high,
        "observed_correlation": found.observed,
        "slope": found.slope,
        "reason": f"Over {counted(k, 'test')}, {_finding(metric, goal, found)}",
    }


def _finding(metric: str, goal: str, found: Correlation) -> str:
    if np.isnan(found.estimate):
        return f"the effects stand out too little from noise to tell if {metric} predicts {goal}."
    size = f"correlation {found.estimate:z.2f} ({found.low:z.2f} to {found.high:z.2f})"
    if found.low <= 0 <= found.high:
        return f"it is open whether {metric} predicts {goal}: {size}."
    return (
        f"{metric} predicts {goal}: {size}. Each +1% of true lift in it came with"
        f" {percent(found.slope / 100)} in {goal}."
    )


def _left_out(tests: pd.DataFrame) -> str:
    causes = {
        "logs": "archived or measured without the two metrics' shared noise",
        "summaries": "totals do not tell the two metrics' shared noise",
    }
    return " ".join(
        f"Left out ({causes[source]}): {listed(names)}."
        for source, names in tests.groupby("source").experiment
    )
