"""Simulated teams: how often a proxy is found, and how near the corrected impact is to the truth.

python -m benchmarks.learning relations
python -m benchmarks.learning impact
"""

import sys

import numpy as np

from ab_pipeline.stats.meta.correlation import true_correlation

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
        cells = [simulated_relations(rng, team, tests, 1000) for tests in (8, 20, 60)]
        shown = [
            f"{covers:.1%}" + f", found {found:.0%}" * (correlation > 0) for covers, found in cells
        ]
        print("|", " | ".join([team, *shown]), "|", flush=True)


if __name__ == "__main__":
    {"relations": relations}[sys.argv[1]]()
