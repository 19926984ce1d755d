"""How many sound experiments a health check calls invalid: `python -m benchmarks.false_alarms`."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from tests.projects import run_project

START, DAYS, USERS = pd.Timestamp("2026-03-02"), 35, 20_000
METRICS = {
    "bought": {"type": "conversion", "event": "order", "within": "3d"},
    "revenue": {"type": "mean", "event": "order", "value": "amount"},
    "views": {"type": "mean", "event": "view"},
    "refunded": {"type": "conversion", "event": "refund", "better": "lower"},
}
WEEKENDS = {"busy": 1.0, "quiet": 0.05, "closed": 0.0}


def site(rng, weekend):
    """Visits by day, with an order in one of ten and a rare refund. Some amounts are not known."""
    visits = rng.poisson(rng.gamma(1, 6, USERS))
    weights = np.where(np.arange(DAYS) % 7 < 5, 1, weekend) * rng.uniform(0.7, 1.3, DAYS)
    days = rng.choice(DAYS, visits.sum(), p=weights / weights.sum())
    hours = rng.normal(13, 3, len(days)).clip(1, 23)
    views = pd.DataFrame(
        {
            "user_id": np.repeat(np.arange(USERS), visits),
            "event": "view",
            "timestamp": START + pd.to_timedelta(24 * days + hours, "h").round("s"),
        }
    )
    checkouts = views.sample(frac=0.25, random_state=rng)
    orders = checkouts.sample(frac=0.4, random_state=rng)
    amounts = rng.lognormal(3, 1, len(orders)).round(2).astype(str)
    orders = orders.assign(
        event="order",
        timestamp=orders["timestamp"] + pd.Timedelta("5min"),
        amount=np.select(rng.random(len(orders)) < [[0.003], [0.05]], ["tbd", ""], amounts),
    )
    refunds = orders.sample(frac=0.005, random_state=rng).assign(event="refund")
    return views, checkouts, pd.concat([views, orders]), refunds


def experiments(rng, views, checkouts, count):
    """On 1% or 10% of the traffic, or at the checkout, and from a few days to three weeks long."""
    for number in range(count):
        visits, share = [(views, 0.01), (views, 0.1), (checkouts, 0.2)][number % 3]
        start = START + pd.Timedelta(days=int(rng.integers(7, 30)))
        end = start + pd.Timedelta(days=int(rng.integers(4, 21)))
        is_in = (rng.random(USERS) < share)[visits["user_id"]]
        own = visits[is_in & visits["timestamp"].between(start, end)]
        entered = own.groupby("user_id", as_index=False)["timestamp"].min()
        variants = rng.choice(["control", "new"], len(entered))
        settings = {"primary": list(METRICS)[number % 4], "end": str(end.date())}
        guardrails = {metric: "5%" for metric in METRICS if metric != settings["primary"]}
        name = f"test_{number}"
        yield entered.assign(experiment=name, variant=variants), name, settings, guardrails


def main(count=334):
    rng = np.random.default_rng(17)
    for kind, weekend in WEEKENDS.items():
        views, checkouts, events, refunds = site(rng, weekend)
        made = list(experiments(rng, views, checkouts, count))
        config = {
            "sources": {"events": [{"path": "events.csv"}, {"path": "refunds.csv"}]},
            "metrics": METRICS,
            "experiments": {name: own | {"guardrails": rails} for _, name, own, rails in made},
        }
        with TemporaryDirectory() as name:
            folder = Path(name)
            events.to_csv(folder / "events.csv", index=False)
            refunds.to_csv(folder / "refunds.csv", index=False)
            tables = run_project(folder, config, assignments=pd.concat(each[0] for each in made))
            invalid, health = (tables.decisions["verdict"] == "invalid").sum(), tables.health
        grave = health[~health["passed"] & health["invalidates"]]["check_name"].value_counts()
        print(f"{kind} weekends: {invalid} of {count} are invalid", grave.to_dict())


if __name__ == "__main__":
    main()
