"""Shorthand for experiments small enough to check by eye."""

import numpy as np
import pandas as pd

from tests.projects import run_project

ENTRY, DAY = pd.Timestamp("2026-03-02"), pd.Timedelta(days=1)
PURCHASES = """
metrics:
  bought: {type: conversion, event: purchase}
  revenue: {type: mean, event: purchase, value: amount}
"""


def one_row_per_user(arms, **columns):
    """`arms` maps each variant to its users' values, which go into the column `y`."""
    variants = np.repeat(list(arms), [len(values) for values in arms.values()])
    values = np.concatenate([np.asarray(values, float) for values in arms.values()])
    users = {"user_id": range(len(values)), "experiment": "test", "variant": variants, "y": values}
    return pd.DataFrame(users | columns)


def run_values(folder, arms, metric="type: mean", settings="", **columns):
    config = f"metrics: {{y: {{column: y, {metric}}}}}\ndefaults: {{{settings}}}"
    return run_project(folder, config, assignments=one_row_per_user(arms, **columns))


def converting(users, conversions):
    return [1] * conversions + [0] * (users - conversions)


def normal(users, mean, deviation=1.0, seed=0):
    """Values with exactly this mean and sample standard deviation."""
    draws = np.random.default_rng(seed).normal(size=users)
    return mean + deviation * (draws - draws.mean()) / draws.std(ddof=1)


def delta(tables, metric="y", **where):
    return tables.row("results", metric=metric, method="delta", **where)


def check(tables, name, **where):
    return tables.row("health", check_name=name, **where)


def logs(users, *events):
    """Each arm has so many users. An event is an arm, its users, a name, a day and an amount."""
    arms = np.repeat(["control", "new"], users)
    ids = [f"{arm}{at % users}" for at, arm in enumerate(arms)]
    rows = [
        (f"{arm}{user}", name, ENTRY + day * DAY, amount)
        for arm, who, name, day, amount in events
        for user in who
    ]
    return {
        "assignments": pd.DataFrame(
            {"user_id": ids, "experiment": "test", "variant": arms, "timestamp": ENTRY}
        ),
        "events": pd.DataFrame(rows, columns=["user_id", "event", "timestamp", "amount"]),
    }
