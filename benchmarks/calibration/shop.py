"""A simulated shop whose users come back, for measuring daily looks. No two tests share users."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from benchmarks.calibration.scenarios import CLICK_THROUGH, DAY, START

LOOKBACK = 14
METRICS = {
    "conversion": {"type": "conversion", "event": "purchase"},
    "common conversion": {"type": "conversion", "event": "click"},
    "rare conversion": {"type": "conversion", "event": "subscribe"},
    "count": {"type": "mean", "event": "view"},
    "revenue": {"type": "mean", "event": "order", "value": "amount"},
    "capped revenue": {"type": "mean", "event": "order", "value": "amount", "cap": "p95"},
    "ratio": CLICK_THROUGH,
    "7-day window": {"type": "conversion", "event": "click", "within": "7d"},
}
RAMP = {0: 0.05, 7: 0.2, 14: 0.5}


@dataclass(frozen=True)
class Shop:
    name: str
    metrics: tuple[str, ...]
    users: int = 1000
    days: int = 112
    entry_days: float = 112
    """Users enter evenly over so many days."""
    visits: float = 0.1
    """A day, on average over the users. They differ as a gamma variable of shape 1."""
    amount_spread: float = 0.8
    split: tuple[float, ...] = (0.5, 0.5)
    is_weekly: bool = False
    """Weekends are three times as busy."""
    is_drifting: bool = False
    """Each user is busy for a few weeks, at a time of their own, and hardly ever otherwise."""
    is_ramp: bool = False
    accounts: int = 0
    settings: dict = field(default_factory=dict)

    def logs(self, tests, lifts, seed):
        """`lifts` maps an event to what the treatment adds to its rate, or to an order's amount."""
        random, size, lifts = np.random.default_rng(seed), tests * self.users, lifts or {}
        test, entered = np.arange(size) // self.users, self._times(random, 0, self.entry_days, size)
        unit = np.arange(size)
        if self.accounts:
            sizes = random.lognormal(0, 1, self.accounts)
            unit = test * self.accounts + random.choice(self.accounts, size, p=sizes / sizes.sum())
        draw = random.random(size)[unit]
        arm = np.searchsorted(np.cumsum(self.split), draw)
        if self.is_ramp:
            arm = 1 * (draw < np.array(list(RAMP.values()))[np.digitize(entered, list(RAMP)) - 1])
        habit = random.gamma(1, self.visits, size)
        habit *= random.gamma(4, 1 / 4, size)[unit] if self.accounts else 1
        peak, taste = random.uniform(0, self.days, size), random.gamma(2, 0.5, size)

        def happenings(event, rate):
            lift = lifts.get(event, 0)
            user = np.repeat(np.arange(size), random.poisson(rate * (1 + lift) * span))
            at = self._times(random, -LOOKBACK, self.days, len(user))
            if self.is_drifting:
                at = np.where(random.random(len(at)) < 0.8, random.normal(peak[user], 7), at)
            is_treated = (arm[user] > 0) & (at >= entered[user])
            kept = (at < self.days) & (is_treated | (random.random(len(at)) * (1 + lift) < 1))
            return pd.DataFrame({"user_id": user, "at": at, "event": event})[kept]

        span, used = LOOKBACK + self.days, str([METRICS[name] for name in self.metrics])
        rates = {"view": 1, "click": 0.4 * taste, "purchase": 0.05 * taste, "subscribe": 0.01}
        parts = [
            happenings(event, habit * rate)
            for event, rate in rates.items()
            if event == "view" or event in used
        ]
        if "order" in used:
            orders = happenings("paid", habit * 0.1 * taste).assign(event="order")
            user = orders.user_id.to_numpy()
            factor = 1 + lifts.get("order", 0) * (arm[user] > 0) * (orders["at"] >= entered[user])
            amounts = random.lognormal(3, self.amount_spread, len(user))
            parts.append(orders.assign(amount=amounts * factor))
        events = pd.concat(parts, ignore_index=True)
        assignments = {
            "user_id": np.arange(size),
            "experiment": pd.Categorical.from_codes(test, [f"test_{n}" for n in range(tests)]),
            "variant": pd.Categorical.from_codes(arm, list(self._split)),
            "timestamp": _instants(entered),
        } | ({"account": unit} if self.accounts else {})
        events["timestamp"] = _instants(events.pop("at").to_numpy())
        return {"assignments": pd.DataFrame(assignments), "events": events}

    def _times(self, random, first, last, size):
        if not self.is_weekly:
            return random.uniform(first, last, size)
        days = np.arange(first, last)
        busy = np.where(days % 7 > 4, 3, 1)
        return random.choice(days, size, p=busy / busy.sum()) + random.random(size)

    @property
    def _split(self):
        return {f"arm_{at}" if at else "control": share for at, share in enumerate(self.split)}

    def config(self):
        settings = {"split": self._split, "margin": 0} | self.settings
        settings |= {"unit": "account"} if self.accounts else {}
        config = {"metrics": {name: METRICS[name] for name in self.metrics}, "defaults": settings}
        if self.is_ramp:
            settings.pop("split")
            phases = [
                {"start": day_of(day), "split": {"control": 1 - share, "arm_1": share}}
                for day, share in RAMP.items()
            ]
            config["experiments"] = {f"test_{n}": {"phases": phases} for n in range(1000)}
        return config


def day_of(days):
    return str(START.astype("datetime64[D]") + days)


def _instants(days):
    return START + np.floor(days * DAY).astype(int)
