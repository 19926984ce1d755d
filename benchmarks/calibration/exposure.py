"""How often the novelty check and the test of `interactions` fire, in whole runs.

python -m benchmarks.calibration.exposure [EXPERIMENTS_OF_EACH_KIND]
"""

import sys
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from ab_pipeline.analysis.health.novelty import NOVELTY_ALPHA
from ab_pipeline.stats.novelty import Cohorts
from tests.projects import run_project

START, DAY = pd.Timestamp("2026-03-02"), pd.Timedelta(days=1)
METRICS = {
    "orders": {"type": "mean", "event": "order"},
    "bought": {"type": "conversion", "event": "order"},
    "revenue": {"type": "mean", "event": "order", "value": "amount"},
    "order_value": {"type": "average", "event": "order", "value": "amount"},
}


@dataclass(frozen=True)
class Weeks:
    """Users enter over some days, and order at their own rate until the 28th day."""

    users: int = 2000
    entry_days: int = 18
    rate: float = 0.3
    """Orders for each user and week."""
    lifts: tuple = (0.2, 0.2, 0.2, 0.2)
    """In each week since entry."""
    decay: float = 1.0
    """What is left of the rate after each week."""
    early: float = 0.0
    """The first users order so many times more than the last, and their lift is so much higher."""
    treated: float = 0.5
    primary: str = "orders"
    account_size: int = 1
    is_ramped: bool = False

    def draw(self, random):
        account = np.arange(self.users) // self.account_size
        entered = random.uniform(0, self.entry_days, self.users)
        is_ramping = self.is_ramped & (pd.Series(entered).groupby(account).min()[account] < 4)
        share = np.where(is_ramping, 0.1, self.treated)
        is_treated = random.random(self.users)[account] < share
        earliness = self.early * (1 - entered / self.entry_days)
        own = self.rate * (1 + 3 * earliness) * random.gamma(2, 1 / 2, self.users)[account]
        weeks = np.arange(4)
        # Each account has good and bad weeks.
        mood = random.gamma(4, 1 / 4, (self.users, 4))[account]
        lift = (1 + np.array(self.lifts)) * (1 + earliness[:, None] / 2) - 1
        counts = random.poisson(
            own[:, None] * mood * self.decay**weeks * (1 + lift * is_treated[:, None])
        )
        user, week = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), 4)
        at = entered[user] + 7 * (week + random.random(len(user)))
        people = {"variant": np.where(is_treated, "new", "control"), "account": account}
        return _assignments(entered, **people), _orders(random, user[at < 28], at[at < 28])

    def settings(self, _):
        ramp = [
            {"start": f"{START:%F}", "split": {"control": 90, "new": 10}},
            {"start": f"{START + 4 * DAY:%F}", "split": "equal"},
        ]
        split = {"control": 1 - self.treated, "new": self.treated}
        return (
            {"primary": self.primary, "metrics": [self.primary]}
            | ({"phases": ramp} if self.is_ramped else {"split": split})
            | ({"unit": "account"} if self.account_size > 1 else {})
        )


@dataclass(frozen=True)
class Overlap:
    """Some of the users enter another experiment, which lifts their orders by 30%."""

    users: int = 2000
    lifts: tuple = (0.2, 0.2)
    """In each variant of the other experiment."""
    entering: tuple = (0.6, 0.6)
    """The share who enter it, of the control and of the treatment. The keenest enter first."""
    early: float = 0.0
    primary: str = "orders"
    rate: float = 0.3

    def draw(self, random):
        entered = random.uniform(0, 10, self.users)
        is_treated, other = random.integers(2, size=(2, self.users))
        rank = random.random(self.users)
        enters = rank < np.array(self.entering)[is_treated]
        earliness = self.early * (1 - entered / 10)
        lift = np.array(self.lifts)[other * enters] + earliness / 2
        rate = self.rate * 2 * (1 - rank) * (1 + 3 * earliness) * (1 + 0.3 * other * enters)
        user = np.repeat(np.arange(self.users), random.poisson(rate * (1 + lift * is_treated)))
        names = np.array(["control", "new"])
        own = _assignments(entered, variant=names[is_treated], suffix="")
        others = _assignments(entered + 0.01, variant=names[other], suffix=" other")[enters]
        return pd.concat([own, others]), _orders(random, user, random.uniform(11, 28, len(user)))

    def settings(self, name):
        return {"metrics": [self.primary], "interactions": [f"{name} other"]}


def _assignments(entered, **columns):
    columns = {"account": 0, "suffix": ""} | columns
    times = (START + pd.to_timedelta(entered, "D")).floor("s")
    return pd.DataFrame({"user_id": np.arange(len(entered)), "timestamp": times, **columns})


def _orders(random, user, at):
    times, amounts = START + pd.to_timedelta(at, "D"), random.lognormal(3, 1, len(user))
    return pd.DataFrame(
        {"user_id": user, "event": "order", "timestamp": times.floor("s"), "amount": amounts}
    )


def simulated(kinds, times, seed=0):
    """The config and the sources of a project. Its experiments are named `KIND 0`, `KIND 1`, ..."""
    random, assignments, events, experiments = np.random.default_rng(seed), [], [], {}
    for kind, scenario in kinds.items():
        for at in range(times):
            name, first_id = f"{kind} {at}", len(experiments) * 10**7
            assigned, orders = scenario.draw(random)
            assigned["experiment"] = name + assigned.pop("suffix")
            assignments.append(assigned.assign(user_id=assigned["user_id"] + first_id))
            events.append(orders.assign(user_id=orders["user_id"] + first_id))
            experiments[name] = scenario.settings(name)
    config = {"metrics": METRICS, "defaults": {"metrics": ["orders"]}, "experiments": experiments}
    return config, {"assignments": pd.concat(assignments), "events": pd.concat(events)}


def fired(tables):
    """For each kind of experiment, the share in which its test fired."""
    checks = tables.health.query("check_name == 'novelty'").dropna(subset="value")
    rows = tables.segment_results.query("method == 'delta'").drop_duplicates("experiment")
    found = (~checks.set_index("experiment")["passed"]).to_dict()
    found |= (rows.set_index("experiment")["p_heterogeneity"].dropna() < 0.05).to_dict()
    own = pd.Series({name: is_fired for name, is_fired in found.items() if name[-1].isdigit()})
    return own.groupby(own.index.str.rsplit(n=1).str[0]).agg(["mean", "size"])


def fired_on_any_day(tests=1000, days=56, buckets=16):
    """The share of steady tests that ever fail the check. Daily runs would take too long."""
    random, has_fired = np.random.default_rng(0), np.zeros(tests, bool)
    # Each day, ten users enter each bucket. The axes are test, arm, bucket, day of entry and week.
    rates = 10 * 0.3 * np.array([1, 1.2])[:, None, None, None]
    orders = random.poisson(rates, (tests, 2, buckets, days, days // 7))
    for day in range(14, days + 1):
        cohorts = (day - np.arange(days)) // 7
        cells = [(c, week) for c in range(2, day // 7 + 1) for week in range(c)]
        x = np.stack([orders[..., cohorts == c, week].sum(axis=3) for c, week in cells], axis=3)
        test, arm, bucket, cell = np.indices(x.shape).reshape(4, -1)
        cohort, week = np.array(cells)[cell].T
        users = 10.0 * np.bincount(cohorts[cohorts > 0])[cohort]
        groups = test * len(cells) + cell, test * days + cohort, (2 * test + arm) * buckets + bucket
        with np.errstate(all="ignore"):
            found = Cohorts(x.ravel(), users, users, week + 1.0, arm == 1, *groups, test)
            has_fired |= found.trend(is_rate=False)[1] < NOVELTY_ALPHA
    return has_fired.mean()


UNLIKE = Weeks(early=1, decay=0.6)
STEADY = {
    "novelty: steady": Weeks(),
    "novelty: early users differ, and the baseline decays": UNLIKE,
    "novelty: the same, a conversion": replace(UNLIKE, primary="bought", rate=0.6),
    "novelty: the same, skewed revenue, 90/10": replace(UNLIKE, primary="revenue", treated=0.1),
    "novelty: the same, an average": replace(UNLIKE, primary="order_value"),
    "novelty: the same, 40 accounts": replace(UNLIKE, account_size=50),
    "novelty: the same, a ramp": replace(UNLIKE, is_ramped=True),
    "novelty: a 1% conversion": Weeks(primary="bought", rate=0.01),
    "interaction: none": Overlap(),
    "interaction: none, early users differ": Overlap(early=1),
    "interaction: none, the treatment brings users in": Overlap(entering=(0.3, 0.8)),
}
CHANGING = {
    "novelty: +30%, +10%, -8%": Weeks(20_000, 7, lifts=(0.3, 0.1, -0.08, -0.08)),
    "interaction: +20% and -20%": Overlap(40_000, (0.2, -0.2), (1, 1), primary="bought", rate=0.1),
}

if __name__ == "__main__":
    times = int(sys.argv[1]) if sys.argv[1:] else 200
    print(f"| novelty: steady, on any day of 8 weeks | {fired_on_any_day():.1%} | 1000 |")
    for kinds, count in ((STEADY, times), (CHANGING, times // 10)):
        with TemporaryDirectory() as scratch:
            config, sources = simulated(kinds, count)
            shares = fired(run_project(Path(scratch), config, **sources))
        for kind, (share, tests) in shares.iterrows():
            print(f"| {kind} | {share:.1%} | {tests:.0f} |", flush=True)
