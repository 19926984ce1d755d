"""The figures of docs/synthesis.md and docs/planning.md.

python -m benchmarks.synthesis PART...     (with no part, it lists them)
"""

import os
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit, logit

from ab_pipeline import api
from ab_pipeline.stats.meta.calibrated import Calibrated, average_over_tau2
from ab_pipeline.stats.meta.classic import dersimonian_laird, reml_knapp_hartung
from ab_pipeline.stats.meta.effects import (
    SMU_PER_LOG_ODDS,
    Contrasts,
    log_odds_ratio,
    steady_log_odds,
    steady_log_value,
)

TEST_COUNTS = (2, 3, 5, 10, 20, 50)
SIZES = ("equal", "tenfold", "thousandfold", "one giant", "sparse 90/10")


def draw_tests(rng, sizes, spread, k, runs):
    """Conversions and users, shaped (test, run, arm). The true log odds ratios average 0."""
    shape = (k, runs)
    users = {
        "equal": np.full(shape, 20_000),
        "tenfold": 10 ** rng.uniform(3.7, 4.7, shape),
        "thousandfold": 10 ** rng.uniform(3, 6, shape),
        "one giant": np.where(np.arange(k)[:, None] == 0, 2e6, np.full(shape, 4000)),
        "sparse 90/10": 10 ** rng.uniform(3, 4, shape),
    }[sizes]
    is_sparse = sizes == "sparse 90/10"
    rate = rng.uniform(0.02, 0.2, shape) / (20 if is_sparse else 1)
    rates = np.stack([rate, expit(logit(rate) + spread * rng.normal(size=shape))], axis=-1)
    users = (users[..., None] * ([0.9, 0.1] if is_sparse else [0.5, 0.5])).astype(int)
    conversions = rng.binomial(users, rates)
    while (is_empty := conversions.sum(axis=-1) == 0).any():
        conversions[is_empty] = rng.binomial(users[is_empty], rates[is_empty])
    return conversions.astype(float), users.astype(float)


def rejected_by_calibrated(steady, *arms):
    """The share of runs with p < 0.05, for two-arm tests shaped (test, run, arm)."""
    shape = arms[0].shape
    level, variance = steady(np.arange(arms[0].size) // 2, *(values.ravel() for values in arms))
    effect = np.diff(level.reshape(shape))[..., 0]
    below = average_over_tau2(effect, variance.reshape(shape).sum(axis=-1)).mean.below(0.0)
    return np.mean(np.minimum(below, 1 - below) < 0.025)


def rejected_by(model, conversions, users):
    counts = (values[..., arm] for arm in (0, 1) for values in (conversions, users))
    effects, variances = log_odds_ratio(*counts)
    fits = (model(*run) for run in zip(effects.T, variances.T, strict=True))
    return np.mean([fit.mean.p_value < 0.05 for fit in fits])


def rejected_with_rivals(rng, k, runs, test_spread, variant_spread):
    """Tests of 1 to 4 treatments that share a control."""
    rejected = 0
    for _ in range(runs):
        test = np.repeat(np.arange(k), rng.integers(2, 6, k))
        is_treated = np.r_[False, test[1:] == test[:-1]]
        users = (10 ** rng.uniform(3.5, 4.5, k)).astype(int)[test]
        effect = rng.normal(0, test_spread, k)[test] + rng.normal(0, variant_spread, test.size)
        conversions = rng.binomial(users, expit(logit(0.1) + effect * is_treated))
        level, variance = steady_log_odds(test, conversions, users)
        control = np.flatnonzero(~is_treated)[test[is_treated]]
        own = level[is_treated] - level[control], variance[is_treated], variance[control]
        below = Calibrated(Contrasts(test[is_treated], *own)).averaged.mean.below(0.0)[0]
        rejected += min(below, 1 - below) < 0.025
    return rejected / runs


def rejected_on_revenue(rng, k, runs):
    """90/10 tests of 4,000 users, of whom 5% buy, with log-normal order values and no effect."""
    users = np.broadcast_to([3600, 400], (k, runs, 2))
    buyers = rng.binomial(users, 0.05).ravel()
    arm, orders = np.repeat(np.arange(buyers.size), buyers), rng.lognormal(3, 1, buyers.sum())
    mean, square = (np.bincount(arm, orders**p, buyers.size) / users.ravel() for p in (1, 2))
    mean, variance = mean.reshape(users.shape), (square - mean**2).reshape(users.shape)
    return rejected_by_calibrated(steady_log_value, mean, variance, users)


def show(label, rates):
    print(f"| {label} | " + " | ".join(f"{rate:.1%}" for rate in rates) + " |", flush=True)


def false_positives():
    """The calibrated model on 2 to 50 tests whose true mean is 0; 10,000 runs a cell."""
    rng = np.random.default_rng(0)
    for sizes in SIZES:
        for spread in (0, 0.05, 0.2):
            draws = (draw_tests(rng, sizes, spread, k, 10_000) for k in TEST_COUNTS)
            show(
                f"{sizes} | {spread}", (rejected_by_calibrated(steady_log_odds, *d) for d in draws)
            )


def harder_cases():
    """The classic models, shared controls and skewed revenue; 2,000 runs a cell."""
    rng = np.random.default_rng(0)
    for model in (dersimonian_laird, reml_knapp_hartung):
        for sizes, spread in (("tenfold", 0.2), ("one giant", 0.05), ("sparse 90/10", 0)):
            draws = (draw_tests(rng, sizes, spread, k, 2000) for k in TEST_COUNTS)
            show(f"{model.__name__} | {sizes}, {spread}", (rejected_by(model, *d) for d in draws))
    for spreads in ((0.1, 0), (0, 0.1)):
        rates = (rejected_with_rivals(rng, k, 2000, *spreads) for k in TEST_COUNTS)
        show(f"calibrated | shared control, {spreads}", rates)
    show("calibrated | revenue", (rejected_on_revenue(rng, k, 2000) for k in TEST_COUNTS))


def upworthy_arms(folder=None):
    path = Path(folder or os.environ["AB_PIPELINE_DATA"]) / "upworthy" / "packages.parquet"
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


def upworthy():
    """No effects on Upworthy's arm sizes, its winner's curse, and its broken weeks."""
    rng, arms = np.random.default_rng(0), upworthy_arms()
    for measure in (statistics_without_effects, winners_against_held_out):
        draws = pd.DataFrame([measure(rng, arms) for _ in range(20)])
        print(draws.agg(["mean", "min", "max"]).round(2))
    print(flagged_by_period(arms))


def speed():
    """`synthesize` with every table, on Upworthy and on ten copies of it."""
    arms = upworthy_arms()
    for copies in (1, 10):
        many = pd.concat(arms.assign(experiment=arms.experiment + str(i)) for i in range(copies))
        wall, cpu = time.perf_counter(), time.process_time()
        k = api.synthesize(many)["synthesis"].k.max()
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        print(f"{k:,} tests: {wall:.1f} s, {cpu:.1f} CPU-s")


PLANS = (
    {"baseline": 0.1, "lift": 0.05},
    {"baseline": 0.01, "lift": 0.5},
    {"baseline": 0.3, "lift": -0.1, "control_share": 0.9},
    {"baseline": 0.05, "lift": 0.1, "variants": 4, "power": 0.9},
    {"baseline": 5, "variance": 4, "difference": 0.1},
    {"baseline": 5, "variance": 4, "difference": 2},
)


def simulated_power(rng, question, runs=20_000):
    """The planned users, and how often SciPy's Welch test finds the effect with them."""
    plan = api.plan(**question).iloc[0]
    control_users = round(
        plan.users * question.get("control_share", 1 / question.get("variants", 2))
    )
    arms = []
    for true_value, users in (
        (plan.baseline, control_users),
        (plan.baseline + plan.difference, plan.users_per_treatment),
    ):
        if "variance" in question:
            mean = rng.normal(true_value, np.sqrt(plan.variance / users), runs)
            variance = plan.variance * rng.chisquare(users - 1, runs) / (users - 1)
        else:
            mean = rng.binomial(users, true_value, runs) / users
            variance = mean * (1 - mean) * users / (users - 1)
        arms += [mean, np.sqrt(variance), users]
    p_values = stats.ttest_ind_from_stats(*arms, equal_var=False).pvalue
    return plan.users, np.mean(p_values < plan.alpha)


def power():
    """Planned sizes against simulation; 20,000 runs each."""
    rng = np.random.default_rng(0)
    for question in PLANS:
        print(question, "{:,} users, power {:.1%}".format(*simulated_power(rng, question)))


if __name__ == "__main__":
    parts = {f.__name__: f for f in (false_positives, harder_cases, upworthy, speed, power)}
    for name in sys.argv[1:]:
        parts[name]()
    if not sys.argv[1:]:
        print(*(f"{name}: {part.__doc__}" for name, part in parts.items()), sep="\n")
