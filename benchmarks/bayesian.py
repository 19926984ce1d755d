"""The figures of docs/explanation/bayesian.md: `python -m benchmarks.bayesian PART...`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from ab_pipeline.analysis.bayesian import bayesian_results, prior_sensitivity
from ab_pipeline.config.project import Config
from ab_pipeline.stats.bayes.bayes_factors import LogitModel, bayes_factors
from ab_pipeline.stats.bayes.posteriors import Beta
from ab_pipeline.tables.results import HEALTH
from ab_pipeline.tables.synthesis import LEARNT_PRIORS
from benchmarks.parts import public_data, run_parts, timed
from benchmarks.upworthy import upworthy_arms

REFERENCE = Path(__file__).parents[1] / "tests/bayesian/reference.json"


def upstream(arms, **settings):
    """What the steps start from, for these arms of the metric `m` and these `defaults`."""
    arms = arms.assign(metric=arms.get("metric", "m"), better=arms.get("better", "higher"))
    config = Config.model_validate({"sources": {"summaries": {"path": "x"}}, "defaults": settings})
    experiments = pd.DataFrame({"experiment": arms["experiment"].unique()})
    return {
        "arm_statistics": arms,
        "experiments": experiments.assign(
            source="logs", primary_metric="m", alpha=config.defaults.alpha
        ),
        "health": HEALTH.empty(),
        "learnt_priors": LEARNT_PRIORS.empty(),
        "config": config,
    }


def conversion_arms(experiment, users, conversions):
    """Each experiment's first arm is its control; the arms are named 0, 1, 2..."""
    arms = pd.DataFrame({"experiment": experiment, "users": users, "conversions": conversions})
    position, rate = arms.groupby("experiment").cumcount(), arms["conversions"] / arms["users"]
    return arms.astype({"experiment": "str"}).assign(
        variant=position.astype("str"),
        is_control=position == 0,
        metric_type="conversion",
        value=rate,
        variance=rate * (1 - rate),
    )


def answers(arms, **settings):
    return bayesian_results.run(upstream(arms, **settings))["bayesian_results"]


def _error(column, found, exact):
    """Absolute for logs and chances, and relative for the rest."""
    return abs(found - exact) / (1 if column.startswith(("log", "prob")) else abs(exact))


def accuracy():
    """The largest errors against the reference quadrature."""
    errors = []
    for case in json.loads(REFERENCE.read_text())["cases"]:
        arms = conversion_arms("e", case["users"], case["conversions"])
        row = answers(arms, priors={"m": case["priors"]}).iloc[0]
        errors.append({name: _error(name, row[name], x) for name, x in case["exact"].items()})
    print(pd.DataFrame(errors).max().to_string(float_format="{:.0e}".format))


def upworthy():
    """The time for every comparison of the Upworthy archive."""
    arms = upworthy_arms(public_data())
    inputs = upstream(conversion_arms(arms.experiment, arms.users, arms.conversions))
    with timed("both analyses"):
        table = bayesian_results.run(inputs)["bayesian_results"]
    with timed("six more prior widths"):
        prior_sensitivity.run(inputs)
    print(table[["prob_better", "lift_low", "log_bf10"]].count().to_string())


def calibration(tests=400_000, users=2_000):
    """How often the variant truly wins, by its stated chance, with rates drawn from the prior."""
    rng = np.random.default_rng(0)
    rates = rng.beta(50, 950, 2 * tests)
    arms = conversion_arms(np.repeat(np.arange(tests), 2), users, rng.binomial(users, rates))
    table = answers(arms, priors={"m": {"rate": {"alpha": 50, "beta": 950}}})
    lift = rates[1::2] / rates[::2] - 1
    for chance in (0.1, 0.5, 0.7, 0.9, 0.95):
        near = (table["prob_better"] - chance).abs() < 0.01
        error = np.sqrt(chance * (1 - chance) / near.sum())
        print(
            f"given {chance:.0%}: won {(lift > 0)[near].mean():.1%} ± {error:.1%} of {near.sum()}"
        )
    print(f"lift covered: {((table['lift_low'] < lift) & (lift < table['lift_high'])).mean():.1%}")


def peeking(tests=10_000, days=90, daily_users=1_000):
    """A/A tests at a 5% rate, looked at every day under the default priors."""
    rng = np.random.default_rng(0)
    control, variant = (
        rng.binomial(daily_users, 0.05, (2, tests, days)).cumsum(axis=2).reshape(2, -1)
    )
    users = np.tile(daily_users * np.arange(1.0, days + 1), tests)
    chance = np.concatenate(
        [
            Beta.of(1.0 + b, 1 + n - b).chance_above(Beta.of(1.0 + a, 1 + n - a))[0]
            for a, b, n in np.array_split(np.stack([control, variant, users]), 100, axis=1)
        ]
    )
    zero, one = np.zeros_like(users), np.ones_like(users)
    factors = bayes_factors(LogitModel(users, control, users, variant, zero, one, zero, one))
    rules = {
        "prob_better >= 95%": chance >= 0.95,
        "bf_plus0 >= 20": factors.log_bf_plus0 >= np.log(20),
    }
    for rule, met in rules.items():
        stopped = np.logical_or.accumulate(met.reshape(tests, days), axis=1).mean(axis=0)
        print(rule, {looks: f"{stopped[looks - 1]:.1%}" for looks in (1, 7, 14, 28, 90)})


if __name__ == "__main__":
    run_parts(accuracy, upworthy, calibration, peeking)
