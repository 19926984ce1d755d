"""Simulated logs with the usual dirt, and the right answers worked out in pandas alone."""

import numpy as np
import pandas as pd

START = pd.Timestamp("2026-03-01")
AFTER_END = pd.Timestamp("2026-03-15")
DAY = pd.Timedelta(days=1)

CONFIG = """
metrics:
  bought: {type: conversion, event: purchase}
  bought_soon: {type: conversion, event: purchase, within: 3d}
  came_back: {type: conversion, event: view, after: 2d, within: 5d}
  views: {type: mean, event: view}
  late_views: {type: mean, event: view, after: 2d}
  mobile_views: {type: mean, event: view, where: {device: mobile}}
  sessions: {type: mean, event: view, distinct: session}
  revenue: {type: sum, event: purchase, value: amount}
  capped_revenue: {type: mean, event: purchase, value: amount, cap: p90}
  click_through: {type: ratio, numerator: {event: click}, denominator: {event: view}}
  p50_load: {type: percentile, percentile: 50, event: view, value: load_ms}
  p95_load: {type: percentile, percentile: 95, event: view, value: load_ms, better: lower}
defaults: {control: a, start: 2026-03-01, end: 2026-03-14, segments: [country]}
"""
MEANS = ["bought", "bought_soon", "came_back", "views", "late_views", "mobile_views", "sessions"]
MEANS += ["revenue", "capped_revenue"]


def simulate(seed, users=3000):
    """Repeat assignments, users in two variants, repeated events, events before and after."""
    random = np.random.default_rng(seed)

    def times(count, first_day, last_day):
        seconds = random.integers(first_day * 86400, last_day * 86400, count)
        return START + pd.to_timedelta(seconds, unit="s")

    ids = np.array([f"u{n:05}" for n in range(users)])
    assignments = []
    for name, variants in {"two_arms": ["a", "b"], "three_arms": ["a", "b", "c"]}.items():
        who = np.repeat(np.arange(users), random.integers(0, 4, users))
        variant = random.choice(variants, users)[who]
        variant = np.where(
            random.random(len(who)) < 0.02, random.choice(variants, len(who)), variant
        )
        assignments.append(
            pd.DataFrame(
                {"user_id": ids[who], "experiment": name, "variant": variant}
                | {"timestamp": times(len(who), -2, 16)}
            )
        )
    who = np.repeat(np.arange(users), random.poisson(random.gamma(1.5, 20, users)))
    event = random.choice(
        ["view", "click", "purchase", "other"], len(who), p=[0.65, 0.2, 0.1, 0.05]
    )
    has_amount = (event == "purchase") & (random.random(len(who)) < 0.95)
    events = pd.DataFrame(
        {
            "user_id": ids[who],
            "event": event,
            "timestamp": times(len(who), -20, 18),
            "event_id": [f"e{n}" for n in range(len(who))],
            "amount": np.where(has_amount, random.lognormal(3, 0.8, len(who)).round(2), np.nan),
            "load_ms": random.lognormal(6, 0.4, users)[who] * random.lognormal(0, 0.4, len(who)),
            "device": random.choice(["mobile", "desktop"], len(who)),
            "session": random.integers(0, 12, len(who)).astype(str),
        }
    )
    countries = pd.DataFrame({"user_id": ids, "country": random.choice(["DE", "FR", "NA"], users)})
    return {
        "assignments": pd.concat(assignments).sample(frac=1, random_state=seed, ignore_index=True),
        "events": pd.concat([events, events[::30]]).sample(
            frac=1, random_state=seed, ignore_index=True
        ),
        "users": countries[: users * 9 // 10],
    }


def entries(logs, experiment, until=AFTER_END):
    rows = logs["assignments"].query("experiment == @experiment")
    inside = rows[(rows.timestamp >= START) & (rows.timestamp < until)].groupby("user_id")
    users = inside.agg(variant=("variant", "first"), entry=("timestamp", "min"))
    users["first_seen"] = rows.groupby("user_id").timestamp.min()
    users["country"] = logs["users"].set_index("user_id").country
    return users[inside.variant.nunique() == 1].fillna({"country": "(missing)"})


def events_of(logs, users):
    return logs["events"].drop_duplicates("event_id").merge(users, on="user_id")


def counted_events(logs, users, until=AFTER_END):
    events = events_of(logs, users)
    return events[(events.timestamp >= events.entry) & (events.timestamp < until)]


def user_table(logs, users, until=AFTER_END):
    """Each user's value of each metric, and their history in the `_before` columns."""
    events, table = counted_events(logs, users, until), users.copy()
    age = events.timestamp - events.entry

    def total(rows, column="event", how="count"):
        return rows.groupby("user_id")[column].agg(how).reindex(users.index, fill_value=0) * 1.0

    def closed(days):
        return users.entry + days * DAY <= until

    is_view, is_purchase = events.event == "view", events.event == "purchase"
    table["bought"] = (total(events[is_purchase]) > 0) * 1.0
    table["bought_soon"] = ((total(events[is_purchase & (age < 3 * DAY)]) > 0) * 1.0).where(
        closed(3)
    )
    returns = events[is_view & (age >= 2 * DAY) & (age < 5 * DAY)]
    table["came_back"] = ((total(returns) > 0) * 1.0).where(closed(5))
    table["views"] = total(events[is_view])
    table["late_views"] = total(events[is_view & (age >= 2 * DAY)]).where(
        users.entry + 2 * DAY < until
    )
    table["mobile_views"] = total(events[is_view & (events.device == "mobile")])
    table["sessions"] = total(events[is_view], "session", "nunique")
    table["revenue"] = total(events[is_purchase], "amount", "sum")
    cap = np.quantile(table.revenue[table.revenue > 0], 0.9, method="inverted_cdf")
    table["capped_revenue"] = table.revenue.clip(upper=cap)
    table["clicks"] = total(events[events.event == "click"])

    history = events_of(logs, users)
    history = history[
        history.timestamp.between(history.first_seen - 14 * DAY, history.first_seen, "left")
    ]
    table["views_before"] = total(history[history.event == "view"])
    table["clicks_before"] = total(history[history.event == "click"])
    table["sessions_before"] = total(history[history.event == "view"], "session", "nunique")
    table["revenue_before"] = total(history[history.event == "purchase"], "amount", "sum")
    table["bought_before"] = (total(history[history.event == "purchase"]) > 0) * 1.0
    return table


def arm_values(table, events):
    """Each variant's value of each metric."""
    arms = table.groupby("variant")
    values = arms[MEANS].mean().assign(click_through=arms.clicks.sum() / arms.views.sum())
    loads = events[events.event == "view"].groupby("variant").load_ms
    for p in (50, 95):
        values[f"p{p}_load"] = loads.agg(np.quantile, p / 100, method="inverted_cdf")
    return values
