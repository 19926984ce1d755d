"""Chances, losses, intervals and profit, asked alike of beta and normal posteriors."""

from typing import TypeVar

import numpy as np
import pandas as pd

from ab_pipeline.analysis.bayesian.settings import KEYS
from ab_pipeline.analysis.comparisons import with_controls
from ab_pipeline.analysis.frames import floats, group_numbers
from ab_pipeline.stats.arrays import Floats
from ab_pipeline.stats.bayes.best import chance_of_highest
from ab_pipeline.stats.bayes.beta import Beta
from ab_pipeline.stats.bayes.normal import Normal

Posterior = TypeVar("Posterior", Beta, Normal)


def rate_answers(arms: pd.DataFrame) -> pd.DataFrame:
    users, conversions, alpha, beta = floats(
        arms, "users", "conversions", "rate_alpha", "rate_beta"
    )
    return _answers(arms, Beta.of(alpha + conversions, beta + users - conversions))


def value_answers(arms: pd.DataFrame) -> pd.DataFrame:
    users, value, variance, *prior = floats(
        arms, "users", "value", "variance", "value_mean", "value_sd"
    )
    return _answers(arms, Normal(value, variance / users).with_prior(*prior))


def _answers(arms: pd.DataFrame, values: Posterior) -> pd.DataFrame:
    """One row per treatment whose control is among `arms`."""
    merits = values.mirrored((arms["better"] == "lower").to_numpy())
    best = chance_of_highest(merits, group_numbers(arms, KEYS))
    controls, variants = with_controls(arms.assign(position=np.arange(len(arms))))
    control, variant = controls["position"].to_numpy(), variants["position"].to_numpy()
    better, worse = merits[variant].chance_above(merits[control])
    of_shipping, of_keeping = merits[variant].expected_shortfalls(merits[control], better, worse)
    answers = variants[[*KEYS, "variant"]].assign(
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
