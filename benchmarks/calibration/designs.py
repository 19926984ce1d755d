"""Simulated tests that are randomised by account, or ramped up, and how often they mislead."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks.calibration.measure import USERS_AT_ONCE, _projects, _tables
from benchmarks.calibration.scenarios import DAY, START

METRICS = {
    "conversion": {"type": "conversion", "column": "bought", "history": "before"},
    "mean": {"type": "mean", "column": "spent", "history": "before"},
    "more_conversions": {"type": "conversion", "column": "bought_more", "history": "before"},
    "median": {"type": "percentile", "percentile": 50, "column": "load"},
}
LIFT, LIFTED = 0.1, ["more_conversions"]
"""The treatment changes these metrics, and no other."""
RAMP = (0.05, 0.2, 0.5)
RATES = np.array([0.6, 0.4, 0.25])


@dataclass(frozen=True)
class Design:
    name: str
    units: int
    typical_size: float = 1
    size_spread: float = 0
    """Of the log of an account's users. At 1.5, a tenth of the accounts has over half of them."""
    likeness: float = 0.2
    """The correlation between the conversions of two users of one account."""
    randomised: str = "account"
    is_named: bool = True
    is_ramp: bool = False
    days: int = 0
    metrics: tuple[str, ...] = ("conversion", "more_conversions")

    @property
    def users(self):
        return int(self.units * (self.typical_size * np.exp(self.size_spread**2 / 2) + 0.5))

    def logs(self, tests, lift, seed):
        random, units = np.random.default_rng(seed), tests * self.units
        sizes = self.typical_size * random.lognormal(0, self.size_spread, units)
        account = np.repeat(np.arange(units), np.ceil(sizes).astype(int))
        size, test = len(account), account // self.units
        phase = random.integers(len(RAMP) if self.is_ramp else 1, size=units)
        weight = 1 / self.likeness - 1
        chance = random.beta(RATES[phase] * weight, (1 - RATES[phase]) * weight)[account] * 0.8
        bucket = random.integers(100, size=size)
        drawn = {"account": account, "user": np.arange(size), "bucket": test * 100 + bucket}
        share = np.array(RAMP)[phase[account]] if self.is_ramp else 0.5
        is_treated = random.random(size + tests * 100)[drawn[self.randomised]] < share
        rows = {
            "user_id": np.arange(size),
            "experiment": pd.Categorical.from_codes(test, [f"test_{n}" for n in range(tests)]),
            "variant": pd.Categorical.from_codes(is_treated * 1, ["control", "treatment"]),
            "bought": random.random(size) < chance,
            "bought_more": random.random(size) < chance * (1 + lift * is_treated),
            "before": random.poisson(5 * chance),
            "spent": random.gamma(2, 10 * chance),
            "load": random.lognormal(5 + chance, 0.5),
        }
        if self.randomised == "account" or not self.is_named:
            rows["account"] = account
        if not self.is_named:
            rows |= {"bucket": bucket, "country": account % 7, "device": bucket % 3 + account % 2}
        if self.is_ramp or self.days:
            day = phase[account] if self.is_ramp else random.integers(self.days, size=size)
            rows["timestamp"] = START + day * DAY
        unused = {m["column"] for name, m in METRICS.items() if name not in self.metrics}
        return {"assignments": pd.DataFrame(rows).drop(columns=list(unused))}

    def config(self):
        settings = {"unit": "account"} if self.is_named and self.randomised == "account" else {}
        config = {"metrics": {name: METRICS[name] for name in self.metrics}, "defaults": settings}
        if not self.is_ramp:
            return config
        phases = [
            {"start": f"2026-03-0{at}", "split": {"control": 1 - share, "treatment": share}}
            for at, share in enumerate(RAMP, start=1)
        ]
        names = (f"test_{n}" for n in range(USERS_AT_ONCE // self.users))
        return config | {"experiments": {name: {"phases": phases} for name in names}}


DESIGNS = (
    Design("400 unequal accounts", 400, 1.5, 1.5, metrics=tuple(METRICS)),
    Design("20 unequal accounts", 20, 10, 1.5, metrics=tuple(METRICS)),
    Design("ramp", 1200, randomised="user", is_ramp=True),
)
_UNNAMED = {"is_named": False, "metrics": ("conversion",)}
UNNAMED = (
    Design("by account: 400 of 5 users", 400, 5, **_UNNAMED),
    Design("by account: 400 unequal", 400, 1.5, 1.5, **_UNNAMED),
    Design("by account: 20 of 100 users", 20, 100, **_UNNAMED),
    Design(
        "by account: 100 of 20, barely alike, over a week", 100, 20, 0, 0.02, days=7, **_UNNAMED
    ),
    Design("by user", 400, 5, randomised="user", **_UNNAMED),
    Design("by hash bucket", 400, 5, randomised="bucket", **_UNNAMED),
)


def _run(design, tests, seed, *names):
    """Each table, with the rows of all the projects that the tests were spread over."""
    made = [_tables(*project, *names) for project in _projects(design, tests, LIFT, seed)]
    runs = (pd.concat(dict(enumerate(frames)), names=["run"]) for frames in zip(*made, strict=True))
    return [rows.reset_index("run") for rows in runs]


def error_rates(design, tests, seed):
    """For each metric and method: how often it rejects, or its interval misses the true lift."""
    names = ("results", "odds_ratios", "bayesian_results", "daily_results")
    results, odds, chances, daily = _run(design, tests, seed, *names)
    results = results[results.method != "sequential"]
    missed = (results.lift_ci_low > LIFT) | (results.lift_ci_high < LIFT)
    truth = LIFT * chances.metric.isin(LIFTED)
    found = [
        results.assign(wrong=missed.where(results.metric.isin(LIFTED), results.p_value < 0.05)),
        chances.assign(
            method="Bayesian", wrong=(chances.lift_low > truth) | (chances.lift_high < truth)
        ),
    ]
    odds, daily = odds[~odds.metric.isin(LIFTED)], daily[~daily.metric.isin(LIFTED)]
    found.append(
        odds.assign(
            method="odds ratio", wrong=(odds.odds_ratio_low > 1) | (odds.odds_ratio_high < 1)
        )
    )
    ever = (daily.p_value < 0.05).groupby([daily.run, daily.experiment, daily.metric]).any()
    found.append(ever.rename("wrong").reset_index().assign(method="sequential, on any day"))
    return pd.concat(found).groupby(["metric", "method"]).wrong.mean()


def unnamed_rates(design, tests, seed):
    """Of A/A tests with no `unit`: how often the check fails, and how often there is a verdict."""
    health, decisions = _run(design, tests, seed, "health", "decisions")
    passed = health[health.check_name == "randomisation_unit"].passed
    return 1 - passed.mean(), decisions.verdict.isin(["ship", "do_not_ship"]).mean()
