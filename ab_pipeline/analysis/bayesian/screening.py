"""Keeps covariates that the variant itself changed from biasing the effects.

Under random assignment, what the covariates predict is the same in both arms. Where it is not,
some covariate was recorded after entry, and adjusting for it would hide part of the effect.
"""

from dataclasses import replace

import numpy as np

from ab_pipeline.analysis.bayesian.covariates import Covariate
from ab_pipeline.stats.arrays import Bools, Floats
from ab_pipeline.stats.bayes.variation import Trial, baseline, p_balanced

UNBALANCED = 1e-4
BROAD_RANKS = 8


def screened(
    covariates: list[Covariate], treated: Bools, outcome: Floats
) -> tuple[list[Covariate], Trial, list[str]]:
    """The covariates that are safe to use, the outcomes adjusted for them, and what was changed."""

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
