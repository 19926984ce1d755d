"""The figures of docs/how-to/who-benefits.md: `python -m benchmarks.who_benefits PART...`."""

import resource

import numpy as np
import pandas as pd
from scipy.special import expit

from ab_pipeline.analysis.bayesian.covariates import Covariate
from ab_pipeline.analysis.bayesian.drivers import SIGNIFICANT, divisions, screened
from ab_pipeline.analysis.bayesian.user_effects import user_effects
from benchmarks.bayesian import upstream
from benchmarks.parts import public_data, run_parts, timed

COVARIATES = ["age", "spend", "visits", "device", "country", "noise"]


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
    run_parts(bart, false_claims, million, vanguard)
