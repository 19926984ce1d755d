"""The record of each experiment beside its verdict: what was found, how soon, and what was done."""

import numpy as np
import pandas as pd

from ab_pipeline.analysis.outputs import produces
from ab_pipeline.errors import UserError, did_you_mean
from ab_pipeline.tables.learning import REVIEW
from ab_pipeline.wording import listed

_BEST_FIRST = ["ship", "keep_running", "inconclusive", "no_difference", "do_not_ship", "invalid"]


def best_variants(decisions: pd.DataFrame, arm_statistics: pd.DataFrame) -> pd.DataFrame:
    """For each experiment, the row of `decisions` with the best verdict and then the best lift."""
    better = arm_statistics.drop_duplicates("metric").set_index("metric").better
    loss = decisions.lift.where(decisions.metric.map(better) == "lower", -decisions.lift)
    ranked = decisions.assign(rank=decisions.verdict.map(_BEST_FIRST.index), loss=loss)
    return ranked.sort_values(["rank", "loss"]).drop_duplicates("experiment")


@produces(REVIEW)
def review(
    experiments: pd.DataFrame, decisions: pd.DataFrame, arm_statistics: pd.DataFrame
) -> pd.DataFrame:
    best = best_variants(decisions, arm_statistics)
    tests = experiments[~experiments.is_holdout].merge(
        best[["experiment", "variant", "verdict", "decided_on"]], on="experiment"
    )
    shipped = tests[["experiment"]].assign(variant=tests.shipped_variant.str.casefold())
    verdicts = decisions[["experiment", "verdict"]].assign(variant=decisions.variant.str.casefold())
    of_shipped = shipped.merge(verdicts.drop_duplicates(list(shipped)), "left").verdict
    agreement = np.select(
        [
            tests.shipped_variant.isna(),
            (of_shipped == "do_not_ship") | ((tests.verdict == "ship") & (of_shipped != "ship")),
            of_shipped.isin(["keep_running", "inconclusive", "invalid"]),
        ],
        [np.array(None), "against", "unsupported"],
        "followed",
    )
    return tests.assign(
        days_to_verdict=(tests.decided_on - tests.first_entry_day).dt.days + 1,
        shipped_verdict=of_shipped,
        agreement=agreement,
    )


def require_shipped_arms(experiments: pd.DataFrame, populations: pd.DataFrame) -> None:
    """A mistyped decision would drop a launch from the total."""
    decided = experiments.dropna(subset="shipped_variant")
    arms = populations[populations.experiment.isin(decided.experiment)]
    variants = arms.groupby("experiment").variant.agg(list)
    for name, shipped in zip(decided.experiment, decided.shipped_variant, strict=True):
        known = variants.get(name, [])
        if shipped.casefold() not in map(str.casefold, known):
            raise UserError(
                f"it has no variant '{shipped}'.{did_you_mean(shipped, known)}",
                f"Write one of {listed(known)}. The control's name says that it was kept.",
                key=f"experiments.{name}.decision.shipped",
            )
