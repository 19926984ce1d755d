"""Each result in the light of the team's other finished experiments."""

import numpy as np
import pandas as pd
from scipy.special import log_ndtr, ndtr

from ab_pipeline.analysis.frames import COMPARISON, setting_of, with_controls
from ab_pipeline.analysis.outputs import produces
from ab_pipeline.analysis.synthesis.effect_sizes import EffectSizes, Separate, interval_columns
from ab_pipeline.analysis.synthesis.selection import invalid_experiments, is_in
from ab_pipeline.stats.arrays import Floats
from ab_pipeline.stats.meta.calibrated import learn_prior, learnt_posterior
from ab_pipeline.stats.meta.inference import wald
from ab_pipeline.stats.meta.mixture import Mixture
from ab_pipeline.tables.synthesis import LEARNT_COLUMNS, LEARNT_PRIORS

ENOUGH_TESTS = 8


@produces(LEARNT_PRIORS)
def learnt_priors(
    arm_statistics: pd.DataFrame, experiments: pd.DataFrame, decisions: pd.DataFrame
) -> pd.DataFrame:
    teachers = finished_experiments(experiments, decisions)
    alpha = experiments.set_index("experiment").alpha
    # A lift among triggered users is only like those of tests with the same trigger.
    tests = arm_statistics[~setting_of(arm_statistics, experiments, "is_holdout")]
    alike = tests.groupby(["metric", setting_of(tests, experiments, "trigger_event").fillna("")])
    learnt = [_learn(EffectSizes(arms), teachers, alpha) for _, arms in alike]
    rows = with_controls(arm_statistics)[1][COMPARISON]
    rows = rows.merge(pd.concat(learnt), "left", COMPARISON) if learnt else rows
    rows = rows.reindex(columns=[*COMPARISON, *(column.name for column in LEARNT_COLUMNS)])
    notes = np.select(
        [rows.learnt_prior_tests.isna(), rows.learnt_prior_tests < ENOUGH_TESTS],
        [
            "This comparison has no effect that can be set beside those of other tests.",
            f"A prior needs {ENOUGH_TESTS} other finished tests of this metric.",
        ],
        np.array(None),
    )
    return rows.assign(note=notes)


def finished_experiments(experiments: pd.DataFrame, decisions: pd.DataFrame) -> pd.Series:
    """Those that a prior learns from: ended, valid, and no holdouts."""
    names = experiments.experiment
    # `plan` may read the results of a release that had no holdouts.
    is_finished = experiments.has_ended & np.logical_not(experiments.get("is_holdout", False))
    return names[is_finished & ~names.isin(invalid_experiments(decisions))]


def team_prior(
    effects: EffectSizes, finished: pd.DataFrame, trigger: str = ""
) -> tuple[Mixture | None, int]:
    """The effect of a new treatment on the metric, and the number of tests that it is learnt from:
    those of the `finished` rows of `experiments` that have the same trigger."""
    tests, triggers = effects.separate(), finished.reindex(columns=["trigger_event"]).squeeze(1)
    teaches = is_in(tests.experiments, finished.experiment[triggers.fillna("") == trigger])
    count = int(teaches.sum())
    return learn_prior(tests.contrasts, teaches) if count >= ENOUGH_TESTS else None, count


def _learn(effects: EffectSizes, teachers: pd.Series, alpha: pd.Series) -> pd.DataFrame:
    tests = effects.separate()
    teaches = is_in(tests.experiments, teachers)
    others = (teaches.sum() - teaches)[tests.contrasts.test]
    columns: dict[str, np.ndarray] = {}
    if teaches.sum() >= ENOUGH_TESTS:
        mean, variance = learnt_posterior(tests.contrasts, teaches)
        mean[others < ENOUGH_TESTS] = np.nan
        levels = alpha.reindex(tests.treatments.experiment).to_numpy(float)
        columns = _posterior_columns(effects, tests, mean, np.sqrt(variance), levels)
    return tests.treatments[COMPARISON].assign(learnt_prior_tests=others, **columns)


def _posterior_columns(
    effects: EffectSizes, tests: Separate, mean: Floats, deviation: Floats, alpha: Floats
) -> dict[str, Floats]:
    baseline = tests.baseline[tests.contrasts.test]
    direction = 1 if effects.better == "higher" else -1
    score = direction * mean / deviation
    # The loss is the chance of harm times the change at the mean of the harmful effects.
    inverse_mills = np.exp(-(score**2) / 2 - log_ndtr(-score)) / np.sqrt(2 * np.pi)
    harm = effects.scale.lift(mean - direction * deviation * inverse_mills, baseline)
    lifts = effects.scale.lifts(wald(mean, deviation, alpha), baseline)
    return {
        "learnt_prob_better": ndtr(score),
        **interval_columns("learnt_lift", lifts),
        "learnt_expected_loss": ndtr(-score) * np.abs(harm) * baseline,
    }
