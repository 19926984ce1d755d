"""Which covariates are safe to use, which the effect varies with, and its size in each group."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations, product

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ab_pipeline.analysis.bayesian.covariates import MAX_CATEGORIES, Covariate
from ab_pipeline.stats.arrays import Bools, Floats, Ints
from ab_pipeline.stats.bayes.variation import (
    MIN_GROUP_ARM,
    GroupEffects,
    Trial,
    baseline,
    p_balanced,
)

UNBALANCED = 1e-4
BROAD_RANKS = 8
SIGNIFICANT = 0.01  # stricter than usual: a false claim sends a team off to personalise for nothing
PAIR_SHARE = 0.2  # of that error rate goes to pairs of covariates, and the rest to single ones
RANGES = 5
TOO_SMALL = f"Too few users to compare: a group needs {MIN_GROUP_ARM} in each arm."


def screened(
    covariates: list[Covariate], treated: Bools, outcome: Floats
) -> tuple[list[Covariate], Trial, list[str]]:
    """The covariates that are safe to use, the outcomes adjusted for them, and what was changed.

    Under random assignment, what the covariates predict is the same in both arms. Where it is not,
    some covariate was recorded after entry, and adjusting for it would hide part of the effect.
    """

    def adjusted(chosen: list[Covariate]) -> Trial | None:
        expected = baseline(np.hstack([each.features for each in chosen]), outcome)
        balanced = p_balanced(expected, treated) >= UNBALANCED
        return Trial(treated, outcome - expected) if balanced else None

    if trial := adjusted(covariates):
        return covariates, trial, []
    kept, notes = [], []
    for covariate in covariates:
        doubt = f"{covariate.name} differs between the arms as if it was recorded after entry, so"
        if adjusted([covariate]):
            kept.append(covariate)
        elif adjusted([broad := replace(covariate, ranks=BROAD_RANKS)]):
            kept.append(broad)
            notes.append(f"{doubt} only its broad ranges are used.")
        else:
            notes.append(f"{doubt} it is left out.")
    if kept and not (trial := adjusted(kept)):
        notes.append("Together the covariates differ between the arms, so nothing is adjusted.")
    return kept, trial or Trial(treated, outcome), notes


@dataclass(frozen=True)
class Division:
    """The users, divided by one covariate or by a pair."""

    name: str
    group: Ints
    labels: list[str]
    effects: GroupEffects
    p_adjusted: float
    note: str | None = None


def divisions(trial: Trial, covariates: list[Covariate]) -> list[Division]:
    """Every covariate, and the pairs that act together; the clearest first."""
    tests = len(covariates) / (1 - PAIR_SHARE * (len(covariates) > 1))
    singles = [_single(trial, covariate, tests) for covariate in covariates]
    pairs = [pair for pair in _pairs(trial, covariates) if pair.p_adjusted < SIGNIFICANT]
    return sorted(singles + pairs, key=lambda each: np.nan_to_num(each.p_adjusted, nan=2))


def _single(trial: Trial, covariate: Covariate, tests: float) -> Division:
    grouping = covariate.groups(RANGES, MAX_CATEGORIES)
    effects = trial.by_group(grouping.group, len(grouping.labels))
    p = effects.p_differ()
    if grouping.ordered > 2:
        p = 2 * np.fmin(p, effects.p_trend(grouping.ordered))
    note = covariate.note or (TOO_SMALL if np.isnan(p) else None)
    p_adjusted = np.minimum(p * tests, 1)
    return Division(covariate.name, grouping.group, grouping.labels, effects, p_adjusted, note)


def _pairs(trial: Trial, covariates: list[Covariate]) -> Iterator[Division]:
    coarse = {each.name: each.groups(ranges=2, categories=3) for each in covariates}
    tests = len(coarse) * (len(coarse) - 1) / 2 / PAIR_SHARE
    for (first, rows), (second, columns) in combinations(coarse.items(), 2):
        labels = [" and ".join(pair) for pair in product(rows.labels, columns.labels)]
        cell = rows.group * len(columns.labels) + columns.group
        effects = trial.by_group(cell, len(labels))
        p_adjusted = effects.p_interaction(len(columns.labels)) * tests
        yield Division(f"{first} × {second}", cell, labels, effects, p_adjusted)


def driver_table(found: list[Division], predicted: Floats) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "covariate": each.name,
            "is_driver": each.p_adjusted < SIGNIFICANT,
            "p_adjusted": each.p_adjusted,
            "share": _group_means(each, predicted)[each.group].var() / predicted.var(),
            "note": each.note,
        }
        for each in found
    )


def group_table(found: list[Division], predicted: Floats, alpha: float) -> pd.DataFrame:
    """The intervals hold all at once (Bonferroni), so they also hold for a group picked by eye."""
    table = pd.concat(
        pd.DataFrame(vars(each.effects)).assign(
            covariate=each.name,
            user_group=each.labels,
            predicted_effect=_group_means(each, predicted),
        )
        for each in found
    )
    table = table[table["users"] > 0].reset_index(drop=True)
    margin = -ndtri(alpha / 2 / max(table["effect"].count(), 1)) * np.sqrt(table["variance"])
    return table.assign(
        position=table.groupby("covariate").cumcount() + 1,
        effect_low=table["effect"] - margin,
        effect_high=table["effect"] + margin,
        note=np.where(table["effect"].isna(), TOO_SMALL, None),  # type: ignore[call-overload]
    )


def _group_means(division: Division, predicted: Floats) -> Floats:
    return np.bincount(division.group, predicted, len(division.labels)) / division.effects.users
