"""The projects that the report is tested on."""

import json

import numpy as np
import pandas as pd

from tests.projects import Tables, write_project

NAMES = [
    "<img src=x onerror=alert(1)></script></template></style>",
    "say \"hi\" & 'bye' &amp; `x` ``` [bold]y[/bold] ![a](b)",
    "a/b\\c#d?e=%41%",
    "two\nlines",
    "🎉 café 検索",
    "W" * 200,
    "[[reason]] {{ 7 * 7 }} $& __proto__",
]

SHOP = """
as_of: 2026-03-30
metrics:
  bought: {type: conversion, event: purchase}
  revenue: {type: sum, event: purchase, value: amount}
  wait:
    type: ratio
    numerator: {event: view, value: amount}
    denominator: {event: view}
    better: lower
  p90_wait: {type: percentile, percentile: 90, event: view, value: amount, better: lower}
defaults: {segments: [device], start: 2026-03-10, end: 2026-03-24}
experiments:
  winner:
    tags: {area: checkout}
    description: One click to buy.
    owner: payments team
    hypothesis: Fewer steps, more orders
    decision: {shipped: new, date: 2026-03-26, note: Rolled out to all.}
    economics: {bought: {value: 20, users: 100000, cost: 5000}}
  faster: {primary: wait, tags: {area: search}}
  slower:
    guardrails: {wait: 5%, p90_wait: 80%}
    tags: {area: search}
    decision: {shipped: control}
  three_arms: {tags: {area: checkout}}
  broken:
    tags: {area: checkout}
    economics: {bought: {value: 20, users: 100000}}
    decision: {shipped: new}
syntheses:
  bought: {metric: bought, moderators: [area]}
"""

# Each arm's users, its chance of a purchase, and its mean wait.
_ARMS = {
    "winner": {"control": (1500, 0.2, 200), "new": (1500, 0.35, 200)},
    "faster": {"control": (900, 0.2, 200), "new": (900, 0.2, 150)},
    "slower": {"control": (1000, 0.2, 200), "new": (1000, 0.35, 300)},
    "three_arms": {"control": (800, 0.3, 200), "bad": (800, 0.12, 200), "same": (800, 0.3, 200)},
    "broken": {"control": (900, 0.2, 200), "new": (600, 0.4, 200)},
}


def logs(arms, devices=("phone", "desk")):
    random = np.random.default_rng(8)
    rows = [(name, arm, *how) for name in arms for arm, how in arms[name].items()]
    users = pd.DataFrame(rows, columns=["experiment", "variant", "n", "chance", "wait"])
    users = users.loc[users.index.repeat(users["n"])].reset_index(drop=True)
    hours = pd.to_timedelta(random.integers(0, 14 * 24, len(users)), "h")
    users = users.assign(
        user_id=users.index.astype(str),
        timestamp=pd.Timestamp("2026-03-10") + hours,
        device=random.choice(devices, len(users)),
    )

    def events(name, hour, chance, mean):
        happened = users.assign(
            event=name,
            timestamp=users["timestamp"] + pd.Timedelta(hours=hour),
            amount=mean * random.gamma(9, 1 / 9, len(users)),
        )
        return happened[random.random(len(users)) < chance]

    history = [events("purchase", -30, 0.2, 50), events("view", -30, 0.9, 200)]
    after = [events("purchase", 2, users["chance"], 50), events("view", 1, 1, users["wait"])]
    return {
        "assignments": users[["user_id", "experiment", "variant", "timestamp", "device"]],
        "events": pd.concat(history + after)[["user_id", "event", "timestamp", "amount"]],
    }


def built(folder, config, **files):
    return _made(write_project(folder, config, **files))


def _made(folder):
    return Tables(folder).make()


def shop(folder):
    return built(folder, SHOP, **logs(_ARMS))


def oddly_named(folder):
    """Each name is an experiment, variant, segment and tag; some are metrics and syntheses."""
    arms = {name: {"control": (300, 0.2, 9), name: (300, 0.5, 9)} for name in NAMES}
    metrics = [NAMES[0], NAMES[1], NAMES[5]]
    config = {
        "metrics": {name: {"type": "conversion", "event": "purchase"} for name in metrics},
        "defaults": {"segments": ["device"]},
        "experiments": {name: {"tags": {"area": name}, "description": name} for name in NAMES},
        "syntheses": {name: {"metric": name, "moderators": ["area"]} for name in metrics},
    }
    write_project(folder, {}, **logs(arms, NAMES))
    config["sources"] = {name: {"path": f"{name}.parquet"} for name in ("assignments", "events")}
    (folder / "ab.yaml").write_text(json.dumps(config, ensure_ascii=False), encoding="utf-8")
    return _made(folder)


def awkward(folder):
    totals = """
        experiment,variant,users,conversions,mean,variance,metric
        from_zero,control,5000,0,,,conversion
        from_zero,b,5000,60,,,conversion
        nobody,control,100,0,,,conversion
        nobody,b,100,0,,,conversion
        no_control,old,100,10,,,conversion
        no_control,new,100,12,,,conversion
        alone,control,100,10,,,conversion
        huge,control,900000000,900,,,conversion
        huge,b,900000000,90000000,,,conversion
        negative,control,300,,-10,1,profit
        negative,b,300,,-5,1,profit
        vast,control,300,,123456789012.5,1e18,profit
        vast,b,300,,123456799012.5,1e18,profit
        tiny,control,1,,0.00000012,0,profit
        tiny,b,1,,0.00000013,0,profit
    """
    return built(folder, {}, summaries=totals)


def totals(experiments):
    random = np.random.default_rng(experiments)
    return pd.DataFrame(
        {
            "experiment": np.repeat([f"test {at}" for at in range(experiments)], 2),
            "variant": ["control", "b"] * experiments,
            "users": np.repeat(random.integers(2000, 9000, experiments), 2),
        }
    ).assign(conversions=lambda arms: random.binomial(arms["users"], 0.1))
