"""Simulated experiments with known truths. Every test has users of its own."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

START = np.datetime64("2026-03-01T00:00:00", "s")
DAY = 86_400
DAYS = 28
LOAD_SPREAD = (0.4, 0.5)
"""Of the log of the load time: between users, and within one."""


@dataclass(frozen=True)
class Users:
    random: np.random.Generator
    entered: np.ndarray
    """Seconds after the start."""
    factor: np.ndarray
    """What the treatment multiplies."""

    def events(self, counts, *, is_pre_period=False):
        """The user of each event, and a frame of its user and time."""
        user = np.repeat(np.arange(len(counts)), counts)
        entered, share = self.entered[user], self.random.random(len(user))
        second = entered - 1 - share * 13 * DAY if is_pre_period else entered + share * DAY / 2
        return user, pd.DataFrame({"user_id": user, "timestamp": START + second.astype(int)})

    def after(self, chosen, seconds):
        """One event for each chosen user, so long after their entry."""
        times = (START + self.entered + seconds)[chosen]
        return pd.DataFrame({"user_id": np.flatnonzero(chosen), "timestamp": times})


def clicks(users):
    """Users differ much in how often they look and click, and keep their habits."""
    random, size = users.random, len(users.factor)
    activity, chance = random.gamma(1, 3, size), random.beta(2, 8, size) * 0.8
    for is_pre_period in (True, False):
        user, views = users.events(random.poisson(activity), is_pre_period=is_pre_period)
        clicked = random.random(len(user)) < (chance * (1 if is_pre_period else users.factor))[user]
        yield views.assign(event="view")
        yield views[clicked].assign(event="click")


def purchases(users):
    """One user in six buys, and amounts are lognormal with a sigma of 1.5."""
    random, size = users.random, len(users.factor)
    appetite, wealth = random.gamma(0.5, 0.4, size), random.lognormal(2, 0.9, size)
    for is_pre_period in (True, False):
        user, orders = users.events(random.poisson(appetite), is_pre_period=is_pre_period)
        amount = (wealth * (1 if is_pre_period else users.factor))[user]
        yield orders.assign(event="purchase", amount=amount * random.lognormal(0, 1.2, len(user)))


def loads(users, step=0.0):
    random, size = users.random, len(users.factor)
    level = random.lognormal(6, LOAD_SPREAD[0], size) * users.factor
    user, views = users.events(random.poisson(random.gamma(2, 2.5, size)))
    load = level[user] * random.lognormal(0, LOAD_SPREAD[1], len(user))
    yield views.assign(
        event="view", load=np.minimum(np.ceil(load / step) * step, 1150) if step else load
    )


def tied_loads(users):
    """In steps of 50 ms, with a time-out that sits just at the 95th percentile."""
    return loads(users, step=50)


def conversions(rate):
    def simulate(users):
        converts = users.random.random(len(users.factor)) < rate * users.factor
        yield users.events(converts.astype(int))[1].assign(event="purchase")

    return simulate


def orders(users, *, adds_buyers=False):
    """Users keep their own size of basket. The treatment changes that, or else only who buys."""
    random, size = users.random, len(users.factor)
    basket, chance = random.lognormal(3, 0.4, size), random.random(size)
    for is_pre_period in (True, False):
        factor = np.ones(size) if is_pre_period else users.factor
        buys = chance < 0.4 * (factor if adds_buyers else 1)
        user, rows = users.events(buys * random.poisson(2, size), is_pre_period=is_pre_period)
        amount = (basket * (1 if adds_buyers else factor))[user]
        yield rows.assign(event="purchase", amount=amount * random.lognormal(0, 0.4, len(user)))


def checkouts(users):
    """70% view, half of those add to the cart, and 40% of those buy. Some buy out of order."""
    random, size = users.random, len(users.factor)
    goes_on = np.ones(size, bool)
    for hour, (event, chance) in enumerate({"view": 0.7, "cart": 0.5, "purchase": 0.4}.items(), 1):
        goes_on &= random.random(size) < chance * (users.factor if event == "purchase" else 1)
        yield users.after(goes_on, hour * 3600).assign(event=event)
    yield users.after(random.random(size) < 0.1, 60).assign(event="purchase")


def returns(users):
    """Each user has their own chance of a visit on each day, before entry and after it."""
    random, size = users.random, len(users.factor)
    habit = random.beta(2, 4, size) * 0.9
    for day in range(-3, 3):
        comes = random.random(size) < habit * (users.factor if day >= 0 else 1)
        yield users.after(comes, day * DAY).assign(event="view")


def first_purchases(users):
    """Buyers come evenly over 12 hours. Their share makes the restricted mean 9 hours."""
    random, size = users.random, len(users.factor)
    buys = random.random(size) < (12 - 9 * users.factor) / 6
    yield users.after(buys, random.integers(DAY // 2, size=size)).assign(event="purchase")


def percentile(p):
    metric = {"type": "percentile", "percentile": p, "event": "view", "value": "load"}
    return metric, np.exp(6 + np.hypot(*LOAD_SPREAD) * special.ndtri(p / 100))


CLICK_THROUGH = {"type": "ratio", "numerator": {"event": "click"}, "denominator": {"event": "view"}}
REVENUE = {"type": "mean", "event": "purchase", "value": "amount"}
BOUGHT = {"type": "conversion", "event": "purchase"}
TRUE_REVENUE = 0.2 * np.exp(2 + 1.5**2 / 2)


@dataclass(frozen=True)
class Scenario:
    name: str
    simulate: Callable
    metric: dict
    true_control: float
    users: int = 1000
    treated_share: float = 0.5
    is_hard: bool = False
    """A method may be conservative or decline here, but must not reject too often."""
    settings: dict = field(default_factory=dict)
    days: int = DAYS

    def logs(self, tests, lift, seed):
        random, size = np.random.default_rng(seed), tests * self.users
        is_treated = random.random(size) < self.treated_share
        entered = random.integers(int((self.days - 0.5) * DAY), size=size)
        assignments = pd.DataFrame(
            {
                "user_id": np.arange(size),
                "experiment": pd.Categorical.from_codes(
                    np.arange(size) // self.users, [f"test_{n}" for n in range(tests)]
                ),
                "variant": pd.Categorical.from_codes(is_treated * 1, ["control", "treatment"]),
                "timestamp": START + entered,
            }
        )
        events = self.simulate(Users(random, entered, 1 + lift * is_treated))
        return {"assignments": assignments, "events": pd.concat(events)}

    def config(self):
        split = {"control": 1 - self.treated_share, "treatment": self.treated_share}
        defaults = {
            "split": split,
            "end": str(START.astype("datetime64[D]") + self.days - 1),
        } | self.settings
        return {"metrics": {"metric": self.metric}, "defaults": defaults}


_LOPSIDED = {"treated_share": 0.1, "is_hard": True}
FIXED_SAMPLE = (
    Scenario("clustered clicks", clicks, CLICK_THROUGH, 0.16),
    Scenario("heavy-tailed revenue", purchases, REVENUE, TRUE_REVENUE, users=3000),
    Scenario("10% conversion", conversions(0.1), BOUGHT, 0.1),
    Scenario("clicks at 90/10", clicks, CLICK_THROUGH, 0.16, users=3000, treated_share=0.1),
    Scenario("p50", loads, *percentile(50)),
    Scenario("p95", loads, *percentile(95)),
    Scenario("p99", loads, *percentile(99), users=3000),
    Scenario("p95 with ties", tied_loads, *percentile(95), is_hard=True),
    Scenario("p50 with ties", tied_loads, *percentile(50), is_hard=True),
    Scenario("clicks, 100 users an arm", clicks, CLICK_THROUGH, 0.16, users=200, is_hard=True),
    Scenario(
        "revenue, 100 users an arm", purchases, REVENUE, TRUE_REVENUE, users=200, is_hard=True
    ),
    Scenario("p95, 100 users an arm", loads, *percentile(95), users=200, is_hard=True),
    Scenario("0.2% conversion", conversions(0.002), BOUGHT, 0.002, users=3000, is_hard=True),
    Scenario(
        "0.2% conversion at 90/10", conversions(0.002), BOUGHT, 0.002, **_LOPSIDED, users=3000
    ),
)
_ORDER_VALUE = {"type": "average", "event": "purchase", "value": "amount"}
_CHECKOUT = {"type": "funnel", "steps": ["view", "cart", "purchase"]}
_ACTIVE_DAYS = {"type": "active_days", "event": "view", "within": "3d"}
_TIME_TO_BUY = {"type": "time_to", "event": "purchase", "within": "12h", "better": "lower"}
TYPES = (
    Scenario("average order value", orders, _ORDER_VALUE, np.exp(3.16)),
    Scenario("funnel", checkouts, _CHECKOUT, 0.14),
    Scenario(
        "funnel per first step",
        checkouts,
        _CHECKOUT | {"per": "first_step", "step_within": "2h"},
        0.2,
    ),
    Scenario("active days", returns, _ACTIVE_DAYS, 0.9),
    Scenario("time to buy", first_purchases, _TIME_TO_BUY, 9),
)
MORE_BUYERS = Scenario(
    "average order value, with 30% more buyers",
    partial(orders, adds_buyers=True),
    _ORDER_VALUE,
    np.exp(3.16),
)
SKEWED = Scenario("heavy-tailed revenue at 90/10", purchases, REVENUE, TRUE_REVENUE, **_LOPSIDED)
