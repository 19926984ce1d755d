"""A team's experiments, drawn at random: their arms, effects, guardrails, plans and faults."""

import numpy as np
import pandas as pd

from tests.projects import write_project

START, DAYS = pd.Timestamp("2026-03-01"), 12
_METRICS = {
    "bought": {"type": "conversion", "event": "purchase"},
    "revenue": {"type": "sum", "event": "purchase", "value": "amount"},
    "wait": {"type": "average", "event": "view", "value": "amount", "better": "lower"},
}
# What a variant multiplies the chance of a purchase and the wait by.
_EFFECTS = [(1, 1), (1, 1), (1.15, 1), (1.6, 1), (1.6, 1.05), (1.6, 1.3), (0.5, 1), (1, 0.8)]


def write_team(folder, seed, experiments=24):
    random = np.random.default_rng(seed)
    settings, users = {}, []
    for at in range(experiments):
        name = f"test_{at}"
        settings[name] = _settings(random)
        effects = [*random.choice(_EFFECTS, random.choice([1, 1, 2, 3]))]
        # The first few have each effect under a guardrail, so that every seed has each verdict.
        if at < len(_EFFECTS):
            settings[name] |= {"primary": "bought", "guardrails": {"wait": "5%"}}
            settings[name]["margin"], effects[0] = "2%" if at else "60%", _EFFECTS[at]
        users.append(_users(random, effects, is_lopsided=at % 8 == 7).assign(experiment=name))
    users = pd.concat(users, ignore_index=True).rename_axis("user_id").reset_index()

    def events(name, hours, chance, mean):
        rows = users.assign(
            event=name,
            timestamp=users["timestamp"] + pd.Timedelta(hours=hours),
            amount=mean * random.gamma(9, 1 / 9, len(users)),
        )
        return rows[random.random(len(users)) < chance]

    history = [events("purchase", -30, users["keenness"], 50), events("view", -30, 0.9, 200)]
    after = [
        events("purchase", 2, users["keenness"] * users["buys"], 50),
        events("view", 1, 1, 200 * users["waits"]),
    ]
    return write_project(
        folder,
        {"as_of": "2026-03-13", "metrics": _METRICS, "experiments": settings},
        assignments=users[["user_id", "experiment", "variant", "timestamp"]],
        events=pd.concat(history + after)[["user_id", "event", "timestamp", "amount"]],
        summaries=_totals(random),
    )


def _totals(random):
    """Experiments with no dates, which a fixed-sample test decides."""
    arms = pd.DataFrame({"experiment": np.repeat([f"past_{at}" for at in range(4)], 3)})
    rates = random.choice([0.08, 0.1, 0.115, 0.13], len(arms))
    return arms.assign(
        variant=["control", "b", "c"] * 4, users=5000, conversions=random.binomial(5000, rates)
    )


def _settings(random):
    primary = str(random.choice(["bought", "bought", "revenue", "wait"]))
    optional = {
        "guardrails": {"revenue": "20%"} if primary == "wait" else {"wait": "5%"},
        "end": "2026-03-12",
        "planned_users": int(random.choice([1000, 4000])),
        "duration": "14d",
        "alpha": 0.1,
        "margin": "25%",
    }
    chances = random.random(len(optional)) < [0.7, 0.5, 0.3, 0.3, 0.3, 0.4]
    chosen = {key: optional[key] for key, is_set in zip(optional, chances, strict=True) if is_set}
    return {"primary": primary, "start": "2026-03-01"} | chosen


def _users(random, effects, is_lopsided):
    arms = pd.DataFrame([(1, 1), *effects], columns=["buys", "waits"], dtype=float)
    arms["variant"] = ["control", "b", "c", "d"][: len(arms)]
    sizes = np.full(len(arms), random.choice([400, 1200]))
    sizes[0] *= 1 + is_lopsided
    users = arms.loc[arms.index.repeat(sizes)]
    hours = pd.to_timedelta(random.integers(0, DAYS * 24, len(users)), "h")
    return users.assign(timestamp=START + hours, keenness=random.choice([0.05, 0.55], len(users)))
