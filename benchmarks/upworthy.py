"""Upworthy's figures in docs/explanation/synthesis.md: `python -m benchmarks.upworthy PART...`."""

import numpy as np
import pandas as pd

from ab_pipeline import api
from ab_pipeline.stats.meta.effects import SMU_PER_LOG_ODDS
from benchmarks.parts import public_data, run_parts, timed


def upworthy_arms(folder):
    path = folder / "upworthy" / "packages.parquet"
    names = {"clickability_test_id": "experiment", "impressions": "users", "clicks": "conversions"}
    arms = pd.read_parquet(path, columns=[*names, "test_week"]).rename(columns=names)
    arms["variant"] = arms.groupby("experiment").cumcount().astype(str)
    return arms.assign(is_control=arms.variant == "0").reset_index(drop=True)


def statistics_without_effects(rng, arms):
    """Each model's statistic when every arm of a test is given the test's overall rate."""
    totals = arms.groupby("experiment")[["conversions", "users"]].transform("sum")
    redrawn = arms.assign(conversions=rng.binomial(arms.users, totals.conversions / totals.users))
    return api.synthesize(redrawn)["synthesis"].set_index("model").statistic


def winners_against_held_out(rng, arms):
    """The mean raw and shrunk effects of the winners of half the traffic, over the other half's."""
    users = arms.users // 2
    conversions = rng.hypergeometric(arms.conversions, arms.users - arms.conversions, users)
    picked = api.synthesize(arms.assign(users=users, conversions=conversions))["synthesis_variants"]
    rest = arms.conversions - conversions
    level = np.log((rest + 0.5) / (arms.users - users - rest + 0.5)) * SMU_PER_LOG_ODDS
    held_out = arms.assign(held_out=level - level.groupby(arms.experiment).transform("first"))
    winners = picked[picked.smu > 1.96 * np.sqrt(picked.smu_var)]
    winners = winners.merge(held_out, on=["experiment", "variant"])
    return winners[["smu", "shrunk_smu"]].mean() / winners.held_out.mean()


def flagged_by_period(arms):
    """The share of tests that fail an equal split, in the broken weeks (True) and outside."""
    health = api.synthesize(arms, split="equal")["health"]
    passed = health[health.check_name == "sample_ratio"].set_index("experiment").passed
    week = arms.groupby("experiment").test_week.first()
    return (~passed.reindex(week.index)).groupby(week.between(201325, 201401)).mean()


def checks():
    """No effects on Upworthy's arm sizes, its winner's curse, and its broken weeks."""
    rng, arms = np.random.default_rng(0), upworthy_arms(public_data())
    for measure in (statistics_without_effects, winners_against_held_out):
        draws = pd.DataFrame([measure(rng, arms) for _ in range(20)])
        print(draws.agg(["mean", "min", "max"]).round(2))
    print(flagged_by_period(arms))


def speed():
    """`synthesize` with every table, on Upworthy and on ten copies of it."""
    arms = upworthy_arms(public_data())
    for copies in (1, 10):
        many = pd.concat(arms.assign(experiment=arms.experiment + str(i)) for i in range(copies))
        with timed(f"{many.experiment.nunique():,} tests"):
            api.synthesize(many)


if __name__ == "__main__":
    run_parts(checks, speed)
