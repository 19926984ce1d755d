"""The table `bayesian_results`: chances, losses and profit, from beta or normal posteriors."""

from typing import TypeVar

import numpy as np
import pandas as pd

from ab_pipeline.analysis.arms import with_effective_counts
from ab_pipeline.analysis.bayesian.bayes_factors import bayes_factor_columns
from ab_pipeline.analysis.bayesian.settings import check_settings, with_settings
from ab_pipeline.analysis.bayesian.wording import NO_USERS, comparison_sentences
from ab_pipeline.analysis.frames import (
    COMPARISON,
    MEASUREMENT,
    floats,
    group_numbers,
    joined_notes,
    note_where,
    with_controls,
)
from ab_pipeline.analysis.outputs import produces
from ab_pipeline.config.project import Config
from ab_pipeline.stats.arrays import Floats
from ab_pipeline.stats.bayes.posteriors import Beta, Normal, chance_of_highest
from ab_pipeline.tables.bayesian import BAYESIAN_RESULTS

FEW_CONVERSIONS = 5
FEW_USERS = 30
Posterior = TypeVar("Posterior", Beta, Normal)


@produces(BAYESIAN_RESULTS)
def bayesian_results(
    arm_statistics: pd.DataFrame,
    experiments: pd.DataFrame,
    health: pd.DataFrame,
    learnt_priors: pd.DataFrame,
    config: Config,
) -> pd.DataFrame:
    types = arm_statistics[["metric", "metric_type"]].drop_duplicates()
    check_settings(config, dict(types.to_numpy()))
    arms = _prepared(with_effective_counts(arm_statistics), config).merge(
        experiments[["experiment", "alpha"]]
    )
    usable = arms[arms["usable"]]
    is_rate = usable["conversions"].notna()
    answers = pd.concat([_rate_answers(usable[is_rate]), _value_answers(usable[~is_rate])])
    controls, variants = with_controls(arms)
    table = variants[[*COMPARISON, "alpha"]].merge(answers, on=COMPARISON, how="left")
    table = table.join(bayes_factor_columns(controls, variants)).assign(control=controls["variant"])
    table["note"] = _notes(controls, variants, table)
    table["sentence"] = comparison_sentences(table, health)
    return table.merge(learnt_priors.drop(columns="note"), on=COMPARISON, how="left")


def _prepared(arm_statistics: pd.DataFrame, config: Config) -> pd.DataFrame:
    """An arm whose users all have one value, such as no revenue, is not thereby known exactly."""
    arms = with_settings(arm_statistics, config).astype({"users": float, "conversions": float})
    is_rate = arms["conversions"].notna()
    is_flat = ~is_rate & (np.sqrt(arms["variance"]) <= 1e-14 * arms["value"].abs())
    spread = arms["variance"].mask(is_flat)
    widest = spread.groupby(group_numbers(arms, MEASUREMENT)).transform("max")
    variance = spread.mask(is_flat, widest)
    usable = (arms["users"] > 0) & (is_rate | np.isfinite(arms["value"] + variance))
    return arms.assign(is_flat=is_flat, variance=variance, usable=usable)


def _notes(controls: pd.DataFrame, variants: pd.DataFrame, table: pd.DataFrame) -> pd.Series:
    def either(condition: str) -> pd.Series:
        return controls.eval(condition) | variants.eval(condition)

    answered, is_rate = table["prob_better"].notna(), variants["conversions"].notna()
    empty, flat = ~(controls["users"] > 0) | ~(variants["users"] > 0), either("is_flat")
    few = f"conversions < {FEW_CONVERSIONS} or users - conversions < {FEW_CONVERSIONS}"
    notes = {
        NO_USERS: empty,
        "The metric does not vary between users, so its uncertainty is unknown.": (
            ~answered & ~empty & flat
        ),
        "An arm has too little data for a value and its variance.": ~answered & ~empty & ~flat,
        "An arm's users all have the same value, so its spread is taken from the other arms.": (
            answered & flat
        ),
        f"An arm has under {FEW_USERS} users, so the answer looks surer than it is.": (
            answered & ~is_rate & either(f"users < {FEW_USERS}")
        ),
        f"An arm has under {FEW_CONVERSIONS} users who converted, or who did not,"
        " so the answer leans on the prior.": answered & either(few),
        "The control's value could be 0, so the lift is unbounded: see the difference.": (
            answered & table["lift_low"].isna()
        ),
        "Bayes factors are for conversion metrics.": answered & ~is_rate,
    }
    return joined_notes(*(note_where(rows, note) for note, rows in notes.items()), table["note"])


def _rate_answers(arms: pd.DataFrame) -> pd.DataFrame:
    users, conversions, alpha, beta = floats(
        arms, "users", "conversions", "rate_alpha", "rate_beta"
    )
    return _answers(arms, Beta.of(alpha + conversions, beta + users - conversions))


def _value_answers(arms: pd.DataFrame) -> pd.DataFrame:
    users, value, variance, *prior = floats(
        arms, "users", "value", "variance", "value_mean", "value_sd"
    )
    return _answers(arms, Normal(value, variance / users).with_prior(*prior))


def _answers(arms: pd.DataFrame, values: Posterior) -> pd.DataFrame:
    """One row per treatment whose control is among `arms`."""
    merits = values.mirrored((arms["better"] == "lower").to_numpy())
    best = chance_of_highest(merits, group_numbers(arms, MEASUREMENT))
    controls, variants = with_controls(arms.assign(position=np.arange(len(arms))))
    control, variant = controls["position"].to_numpy(), variants["position"].to_numpy()
    better, worse = merits[variant].chance_above(merits[control])
    of_shipping, of_keeping = merits[variant].expected_shortfalls(merits[control], better, worse)
    answers = variants[COMPARISON].assign(
        prob_better=better,
        prob_best=best[variant],
        control_prob_best=best[control],
        expected_loss=of_shipping,
        expected_loss_control=of_keeping,
        **_changes(values[variant], values[control], variants["alpha"].to_numpy(float) / 2),
    )
    priced = np.flatnonzero(variants["worth"].notna())
    break_even = (variants["cost"] / variants["worth"]).to_numpy()[priced]
    chance = merits[variant[priced]].difference_cdf(merits[control[priced]], break_even)
    return answers.assign(prob_loss=pd.Series(chance, priced), **_profits(answers, variants))


def _changes(variant: Posterior, control: Posterior, tail: Floats) -> dict[str, Floats]:
    return {
        "difference": variant.mean - control.mean,
        "difference_low": variant.difference_quantile(control, tail),
        "difference_high": variant.difference_quantile(control, 1 - tail),
        "lift": variant.lift_quantile(control, np.full_like(tail, 0.5)),
        "lift_low": variant.lift_quantile(control, tail),
        "lift_high": variant.lift_quantile(control, 1 - tail),
    }


def _profits(answers: pd.DataFrame, variants: pd.DataFrame) -> dict[str, Floats]:
    worth, cost = floats(variants, "worth", "cost")
    differences = np.array(floats(answers, "difference", "difference_low", "difference_high"))
    mean, *ends = differences * np.where(variants["better"] == "lower", -worth, worth) - cost
    return {
        "expected_profit": mean,
        "profit_low": np.minimum(*ends),
        "profit_high": np.maximum(*ends),
    }
