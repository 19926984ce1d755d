"""A team's twelve tests and its holdout, with a record and with metrics of known relations."""

from functools import cache

import numpy as np
import pandas as pd

from tests.projects import Tables, write_project

LIFTS = {f"t{at:02}": lift for at, lift in enumerate(np.linspace(-0.5, 0.6, 12))} | {"q1": 0.0}
USERS = 3000
CONFIG = """
as_of: 2026-03-31
metrics:
  bought: {type: conversion, event: purchase}
  carts: {type: sum, event: cart, value: amount}
  views: {type: sum, event: view}
  slow: {type: percentile, percentile: 75, event: view, value: amount, better: lower}
defaults: {start: 2026-03-01, end: 2026-03-10}
experiments:
  t00:
    owner: <b>legal</b>
    decision: {shipped: new, date: 2026-03-20, note: Required}
  t05: {decision: control}
  t11: {hypothesis: More, decision: {shipped: NEW, date: 2026-03-04}}
  q1: {holdout: true, start: 2026-03-01, end: 2026-03-15}
"""


def write_team(folder):
    """Keen users do more of everything, and wait less. Only carts follow the effect on buying."""
    rng, size = np.random.default_rng(3), USERS * len(LIFTS)
    is_new, keenness = np.arange(size) % 2, rng.gamma(2, 0.5, size)
    factor = 1 + is_new * np.repeat(list(LIFTS.values()), USERS)
    users = pd.DataFrame({"user_id": range(size), "experiment": np.repeat(list(LIFTS), USERS)})
    users["timestamp"] = pd.Timestamp("2026-03-01") + pd.to_timedelta(
        rng.integers(5, size=size), "D"
    )
    did = users[["user_id"]].assign(timestamp=users.timestamp + pd.Timedelta(hours=1))
    viewer = np.repeat(np.arange(size), rng.poisson(3 * keenness))
    waited = rng.lognormal(0, 0.3, len(viewer)) / (0.5 + keenness[viewer])
    events = [
        did[rng.random(size) < 0.2 * keenness * factor].assign(event="purchase"),
        did.assign(event="cart", amount=keenness * factor),
        did.iloc[viewer].assign(event="view", amount=waited),
    ]
    assignments = users.assign(variant=np.where(is_new, "new", "control"))
    return write_project(folder, CONFIG, assignments=assignments, events=pd.concat(events))


@cache
def team_tables(temporary):
    return Tables(write_team(temporary / "team"))
