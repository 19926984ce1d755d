"""Simulated teams: how often a proxy is found, and how near the corrected impact is to the truth.

python -m benchmarks.learning relations
python -m benchmarks.learning impact
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from ab_pipeline.stats.meta.correlation import true_correlation
from benchmarks.calibration.measure import _tables

# The spread of each metric's true effects in typical standard errors, their correlation, and the
# share of tests that have any effect.
TEAMS = {
    "No true effects": ((0, 0), 0, 1),
    "Only one metric moves": ((2, 0), 0, 1),
    "Unrelated effects, as large as the noise": ((1, 1), 0, 1),
    "Unrelated effects, five times the noise": ((5, 5), 0, 1),
    "Unrelated effects in a fifth of the tests": ((7, 7), 0, 0.2),
    "A proxy of 0.9, twice the noise": ((2, 2), 0.9, 1),
    "A proxy of 0.5, three times the noise": ((3, 3), 0.5, 1),
}
SHARED_NOISE = 0.8

# True effects, in the standard errors of a test that runs for all of its 28 days.
EFFECTS = {
    "Normal, twice the noise": lambda rng, tests: rng.normal(0, 2, tests),
    "A fifth win, and the rest do nothing": lambda rng, tests: 2.8 * (rng.random(tests) < 0.2),
    "Heavy tails": lambda rng, tests: 1.5 * rng.standard_t(3, tests),
}
LEVEL = 10


def simulated_relations(rng, team, tests, teams):
    """The shares of teams whose interval covers the truth, and lies above 0."""
    spreads, correlation, share = TEAMS[team]

    def pairs(r):
        return np.linalg.cholesky([[1, r], [r, 1]]) @ rng.normal(size=(2, tests))

    outcomes = []
    for _ in range(teams):
        error = np.exp(rng.uniform(-0.7, 0.7, tests))
        truth = pairs(correlation) * np.array(spreads)[:, None] * (rng.random(tests) < share)
        effect, variance = truth + error * pairs(SHARED_NOISE), np.array([error**2] * 2)
        found = true_correlation(effect, variance, SHARED_NOISE * error**2, 0.05)
        outcomes.append([found.low <= correlation <= found.high, found.low > 0])
    return np.mean(outcomes, axis=0)


def relations():
    rng = np.random.default_rng(0)
    for team, (_, correlation, _) in TEAMS.items():
        cells = [simulated_relations(rng, team, tests, 500) for tests in (8, 20, 60)]
        shown = [
            f"{covers:.1%}" + f", found {found:.0%}" * (correlation > 0) for covers, found in cells
        ]
        print("|", " | ".join([team, *shown]), "|", flush=True)


def simulated_impact(folder, rng, tests, users=600):
    """For each kind of team that ends its tests on their `decided_on` and ships its winners:
    the winners, and their claimed and corrected log lifts over the true ones."""
    kinds = np.repeat(list(EFFECTS), tests)
    names = np.array([f"test_{number}" for number in range(len(kinds))])
    # CUPED leaves half of the variance, so this is a whole test's standard error.
    error = np.sqrt(4 / users) / LEVEL
    truth = error * np.concatenate([draw(rng, tests) for draw in EFFECTS.values()])
    user = np.arange(len(names) * users)
    test, is_new, habit = user // users, user % 2, LEVEL + rng.normal(size=len(user))
    entered = np.datetime64("2026-03-02", "s") + rng.integers(28 * 86_400 - 1, size=len(user))
    spent = habit * np.exp(truth[test] * is_new) + rng.normal(size=len(user))
    assignments = {"user_id": user, "experiment": names[test], "timestamp": entered}
    assignments |= {"variant": np.where(is_new, "new", "control"), "before": habit}
    pd.DataFrame(assignments).to_parquet(folder / "assignments.parquet")
    events = {"user_id": user, "timestamp": entered + 1, "event": "order", "amount": spent}
    pd.DataFrame(events).to_parquet(folder / "events.parquet")
    metric = {"type": "mean", "event": "order", "value": "amount", "history": "before"}
    config = {
        "sources": {source: {"path": f"{source}.parquet"} for source in ("assignments", "events")},
        "metrics": {"spent": metric},
        "defaults": {"start": "2026-03-02", "end": "2026-03-29", "margin": 0},
        "syntheses": {
            k: {"metric": "spent", "experiments": list(names[kinds == k])} for k in EFFECTS
        },
    }
    (verdicts,) = _tables(folder, config, "decisions")
    config["experiments"] = {
        row.experiment: {
            "end": f"{row.decided_on:%Y-%m-%d}",
            "decision": "new" if row.verdict == "ship" else "control",
        }
        for row in verdicts.dropna(subset="decided_on").itertuples()
    }
    (variants,) = _tables(folder, config, "synthesis_variants")
    shipped = variants[variants.shipped]
    lifts = np.log1p(shipped[["claimed_lift", "shrunk_lift", "corrected_lift"]])
    true = shipped.experiment.map(dict(zip(names, truth, strict=True))).groupby(shipped.synthesis)
    return (
        lifts.groupby(shipped.synthesis).sum().div(true.sum(), axis=0).assign(winners=true.size())
    )


def impact():
    with TemporaryDirectory() as folder:
        print(simulated_impact(Path(folder), np.random.default_rng(0), 400).round(2).to_string())


if __name__ == "__main__":
    {"relations": relations, "impact": impact}[sys.argv[1]]()
