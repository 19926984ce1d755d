"""The table `bayesian_results`."""

import numpy as np
import pandas as pd

from ab_pipeline.analysis.arms import with_effective_counts
from ab_pipeline.analysis.bayesian.evidence import evidence
from ab_pipeline.analysis.bayesian.posteriors import rate_answers, value_answers
from ab_pipeline.analysis.bayesian.settings import KEYS, check_settings, with_settings
from ab_pipeline.analysis.bayesian.wording import NO_USERS, comparison_sentences
from ab_pipeline.analysis.comparisons import with_controls
from ab_pipeline.analysis.frames import joined_notes, note_where
from ab_pipeline.analysis.outputs import produces
from ab_pipeline.config.project import Config
from ab_pipeline.tables.bayesian import BAYESIAN_RESULTS

COMPARISON = [*KEYS, "variant"]
FEW_CONVERSIONS = 5
FEW_USERS = 30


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
    answers = pd.concat([rate_answers(usable[is_rate]), value_answers(usable[~is_rate])])
    controls, variants = with_controls(arms)
    table = variants[[*COMPARISON, "alpha"]].merge(answers, on=COMPARISON, how="left")
    table = table.join(evidence(controls, variants)).assign(control=controls["variant"])
    table["note"] = _notes(controls, variants, table)
    table["sentence"] = comparison_sentences(table, health)
    return table.merge(learnt_priors.drop(columns="note"), on=COMPARISON, how="left")


def _prepared(arm_statistics: pd.DataFrame, config: Config) -> pd.DataFrame:
    """An arm whose users all have one value, such as no revenue, is not thereby known exactly."""
    arms = with_settings(arm_statistics, config).astype({"users": float, "conversions": float})
    is_rate = arms["conversions"].notna()
    is_flat = ~is_rate & (np.sqrt(arms["variance"]) <= 1e-14 * arms["value"].abs())
    spread = arms["variance"].mask(is_flat)
    variance = spread.mask(is_flat, spread.groupby([arms[key] for key in KEYS]).transform("max"))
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
