"""False positives in docs/explanation/synthesis.md: `python -m benchmarks.synthesis PART...`."""

import numpy as np
from scipy.special import expit, logit

from ab_pipeline.stats.meta.calibrated import Calibrated, average_over_tau2
from ab_pipeline.stats.meta.classic import dersimonian_laird, reml_knapp_hartung
from ab_pipeline.stats.meta.effects import (
    Contrasts,
    log_odds_ratio,
    steady_log_odds,
    steady_log_value,
)
from benchmarks.parts import run_parts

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


if __name__ == "__main__":
    run_parts(false_positives, harder_cases)
