"""The figures of docs/bayesian.md and docs/who-benefits.md.

python -m benchmarks.bayesian PART...     (with no part, it lists them)
"""

import json
import os
import resource
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from ab_pipeline.analysis.bayesian import bayesian_results, prior_sensitivity, user_effects
from ab_pipeline.analysis.bayesian.covariates import Covariate
from ab_pipeline.analysis.bayesian.drivers import SIGNIFICANT, divisions
from ab_pipeline.analysis.bayesian.screening import screened
from ab_pipeline.config.project import Config
from ab_pipeline.stats.bayes.bayes_factors import bayes_factors
from ab_pipeline.stats.bayes.beta import Beta
from ab_pipeline.stats.bayes.logit_model import LogitModel
from ab_pipeline.tables.results import HEALTH
from ab_pipeline.tables.synthesis import LEARNT_PRIORS

CHECKOUT = Path(__file__).parent.parent
COVARIATES = ["age", "spend", "visits", "device", "country", "noise"]


def public_data():
    return Path(os.environ["AB_PIPELINE_DATA"])


@contextmanager
def timed(label):
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    print(f"{label}: {time.perf_counter() - wall:.1f} s, {time.process_time() - cpu:.1f} CPU-s")


def upstream(arms, **settings):
    """What the steps start from, for these arms of the metric `m` and these `defaults`."""
    arms = arms.assign(
        **{k: v for k, v in {"metric": "m", "better": "higher"}.items() if k not in arms}
    )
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


def accuracy():
    """The largest errors against the reference quadrature."""
    errors = []
    for case in json.loads((CHECKOUT / "tests/bayesian/reference.json").read_text())["cases"]:
        arms = conversion_arms("e", case["users"], case["conversions"])
        row = answers(arms, priors={"m": case["priors"]}).iloc[0]
        errors.append(
            {
                name: abs(row[name] - exact)
                / (1 if name.startswith(("log", "prob")) else abs(exact))
                for name, exact in case["exact"].items()
            }
        )
    print(pd.DataFrame(errors).max().to_string(float_format="{:.0e}".format))


def upworthy():
    """The time for every comparison of the Upworthy archive."""
    tests = pd.read_parquet(public_data() / "upworthy/packages.parquet")
    inputs = upstream(
        conversion_arms(
            *(tests[c].to_numpy() for c in ("clickability_test_id", "impressions", "clicks"))
        )
    )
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


def shop(shape, size, seed, treated_share=0.5):
    """Simulated users with their true effects. Covariates are text, with 5% of `visits` missing."""
    rng = np.random.default_rng(seed)
    age, spend, visits, noise = rng.normal(size=(4, size))
    mobile, treated = rng.random(size) < 0.5, rng.random(size) < treated_share
    country = rng.choice(["DE", "FR", "NA", "US"], size)
    base = np.sin(age) + visits**2 / 2 + mobile
    if shape in ("conversion", "constant conversion", "constant rare"):
        rate = expit(0.6 * spend - (5 if shape == "constant rare" else 1))
        effect = (
            expit(0.6 * spend - 1.4 + 1.5 * (age > 0)) - rate if shape == "conversion" else 0.01
        )
        outcome = rng.random(size) < rate + treated * effect
    elif shape == "constant revenue":
        effect = 0.0
        outcome = (rng.random(size) < expit(spend - 3)) * rng.lognormal(3, 1.5, size)
    else:
        effect = {
            "smooth": 0.5 + 0.5 * age,
            "step": 0.2 + 0.8 * (spend > 0.3),
            "interaction": 0.3 + age * mobile + 0.8 * (country == "DE"),
            "constant": 0.5,
        }[shape]
        outcome = base + treated * effect + rng.normal(size=size)
    covariates = {
        "age": (45 + 10 * age).round(1),
        "spend": np.exp(4 + spend).round(2),
        "visits": np.where(rng.random(size) < 0.05, np.nan, visits.round(3)),
        "device": np.where(mobile, "mobile", "desktop"),
        "country": country,
        "noise": noise.round(3),
        "user_id": np.arange(size),
        "variant": treated.astype(int),
    }
    return pd.DataFrame(covariates).astype("str").assign(outcome=outcome * 1.0, truth=effect)


def effects_of(users, covariates=COVARIATES, better="higher", **settings):
    """The four tables of per-user effects, for users whose control is the variant `0`."""
    kind = "conversion" if users["outcome"].isin([0, 1]).all() else "mean"
    counted = users.dropna(subset="outcome").groupby("variant", sort=False).size()
    arms = counted.reset_index(name="users").assign(
        experiment="e",
        is_control=lambda arm: arm["variant"] == "0",
        metric_type=kind,
        better=better,
    )
    inputs = upstream(arms, covariates=covariates, **settings)
    return user_effects.run(inputs | {"read_users": lambda experiment, metric: users})


def scores(users, effects):
    """The RMSE as a share of that of the best single effect, and the intervals' coverage."""
    truth = users["truth"]
    error = np.sqrt(((effects["effect"] - truth) ** 2).mean())
    covered = (effects["effect_low"] <= truth) & (truth <= effects["effect_high"])
    return error / truth.std(), covered.mean()


def bart(seeds=5):
    """Accuracy and time at 5,000 users."""
    for shape in ("smooth", "step", "interaction", "conversion"):
        runs = [shop(shape, 5_000, seed) for seed in range(seeds)]
        with timed(f"{shape}, {seeds} runs"):
            found = [effects_of(users) for users in runs]
        ratio, coverage = np.transpose(
            [scores(u, f["user_effects"]) for u, f in zip(runs, found, strict=True)]
        )
        claims = sum(f["user_effect_summary"]["effect_varies"].sum() for f in found)
        print(f"  RMSE ratio {ratio.mean():.2f} {ratio.round(2)}, found in {claims}")
        print(f"  coverage {coverage.mean():.0%} {coverage.round(2)}")


def claims_variation(users):
    covariates = [Covariate.read(name, users[name]) for name in COVARIATES]
    treated = (users["variant"] == "1").to_numpy()
    covariates, trial, _ = screened(covariates, treated, users["outcome"].to_numpy())
    return divisions(trial, covariates)[0].p_adjusted < SIGNIFICANT


def false_claims(runs=300):
    """How often one effect for all is said to vary, at 5,000 users."""
    for shape, share in [("", 0.5), (" conversion", 0.5), (" rare", 0.5), (" revenue", 0.1)]:
        claims = sum(
            claims_variation(shop(f"constant{shape}", 5_000, s, share)) for s in range(runs)
        )
        print(f"constant{shape}, {share:.0%} treated: {claims} of {runs}")


def million():
    """Time and peak memory for a million users."""
    for shape in ("smooth", "conversion"):
        users = shop(shape, 1_000_000, 0)
        with timed(shape):
            effects = effects_of(users)["user_effects"]
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20  # Linux counts KiB
        print(
            "  RMSE ratio {:.2f}, coverage {:.0%},".format(*scores(users, effects)),
            f"{peak:.1f} GB",
        )


def vanguard():
    """Who completes Vanguard's new process, by the clients' demographics."""
    clients, people, events = (
        pd.read_csv(public_data() / f"vanguard/{name}.csv.gz", dtype="str")
        for name in ("clients", "demographics", "web_events")
    )
    users = clients.dropna().merge(people, how="left").sample(frac=1, random_state=0)
    users = users.assign(
        user_id=users["client_id"],
        variant=users["Variation"].replace({"Control": "0"}),
        outcome=users["client_id"].isin(
            events.loc[events["process_step"] == "confirm", "client_id"]
        ),
    )
    with timed(f"{len(users):,} clients"):
        found = effects_of(users, list(people.columns[1:]))
    print(found["user_effect_summary"].at[0, "sentence"])
    print(found["user_effect_drivers"].iloc[:, 3:].to_string())


if __name__ == "__main__":
    parts = (accuracy, upworthy, calibration, peeking, bart, false_claims, million, vanguard)
    for part in parts:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print(f"## {part.__name__}: {part.__doc__}", flush=True)
        if part.__name__ in sys.argv[1:]:
            part()
