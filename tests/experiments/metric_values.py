"""Logs that crowd every edge, and each metric of one user worked out from their events alone."""

from datetime import timedelta

import numpy as np
import pandas as pd

HOUR, DAY = pd.Timedelta(hours=1), pd.Timedelta(days=1)
START = pd.Timestamp("2026-03-05", tz="UTC")
LOOKBACK = 3 * DAY
ZONES = ["America/New_York", "America/Havana", "Asia/Kathmandu", "UTC"]
"""The first two change their clocks on 8 March, Havana at midnight."""

_BUY = "event: buy, value: amount"
_REFUND = "minus: {event: refund, value: amount}"
METRICS = {
    "bought": "type: conversion, event: buy",
    "came_back": "type: conversion, event: view, after: 1d",
    "second_day": "type: conversion, event: view, after: 1d, within: 2d",
    "three_views": "type: conversion, event: view, at_least: 3",
    "two_sessions": "type: conversion, event: view, distinct: session, at_least: 2",
    "spent_30": f"type: conversion, {_BUY}, at_least: 30, after: 6h",
    "views": "type: mean, event: view",
    "sessions": "type: mean, event: view, distinct: session, after: 6h",
    "net": f"type: sum, {_BUY}, {_REFUND}",
    "net_capped": f"type: mean, {_BUY}, {_REFUND}, cap: 15",
    "per_buyer": f"type: mean, {_BUY}, missing: skip",
    "first": f"type: mean, {_BUY}, per_user: first, missing: skip",
    "last": f"type: mean, {_BUY}, per_user: last, missing: zero",
    "least": f"type: mean, {_BUY}, per_user: min, missing: skip, within: 2d",
    "most": f"type: mean, {_BUY}, per_user: max, missing: zero",
    "order_value": f"type: average, {_BUY}",
    "net_order_value": f"type: average, {_BUY}, {_REFUND}, missing: zero",
    "carts_per_view": "type: ratio, numerator: {event: cart}, denominator: {event: view}",
    "days": "type: active_days, event: [view, cart]",
    "later_days": "type: active_days, event: view, after: 6h, within: 2d",
    "hours_to_buy": "type: time_to, event: buy, within: 2d, better: lower",
    "checkout": "type: funnel, steps: [view, cart, buy]",
    "of_carts": "type: funnel, steps: [cart, buy], per: first_step",
    "quick": "type: funnel, steps: [view, cart, buy], step_within: 12h",
    "quick_of_carts": "type: funnel, steps: [cart, buy], step_within: 12h, per: first_step",
    "in_window": "type: funnel, steps: [view, buy], step_within: 6h, after: 6h, within: 2d",
    "there_and_back": "type: funnel, steps: [view, cart, view]",
    "twice": "type: funnel, steps: [view, view, {event: buy, where: {amount: {above: 9}}}]",
}


def config(zone, names=METRICS):
    metrics = "".join(f"\n  {name}: {{{METRICS[name]}}}" for name in names)
    start = START.isoformat()
    return f"timezone: {zone}\nmetrics:{metrics}\ndefaults: {{lookback: 3d, start: '{start}'}}\n"


def simulate(seed, users=60):
    """Times lie on a grid of six hours or a microsecond off it, so ties and edges are common."""
    random = np.random.default_rng(seed)

    def times(count, first_day, last_day):
        hours = pd.to_timedelta(6 * random.integers(4 * first_day, 4 * last_day, count), unit="h")
        return START + hours + pd.to_timedelta(random.choice([-1, 0, 0, 0, 1], count), unit="us")

    who = np.tile(np.arange(users), 2)
    assignments = pd.DataFrame(
        {
            "user_id": who,
            "experiment": np.repeat(["one", "other"], users),
            "variant": np.where(who % 2, "new", "control"),
            "timestamp": times(len(who), 0, 6),
        }
    )
    assignments["timestamp"] = assignments.timestamp.clip(lower=START)
    assigned_early = assignments[::9].assign(timestamp=START - 30 * HOUR)
    who = np.repeat(np.arange(users), random.poisson(random.gamma(2, 20, users)))
    amount = random.integers(1, 30, len(who)).astype(float)
    events = pd.DataFrame(
        {
            "user_id": who,
            "event": random.choice(["view", "view", "cart", "buy", "refund", "other"], len(who)),
            "timestamp": times(len(who), -5, 7),
            "amount": np.where(random.random(len(who)) < 0.2, np.nan, amount),
            "session": random.choice(["a", "b", "c", "d", None], len(who)),
        }
    )
    return {"assignments": pd.concat([assignments, assigned_early]), "events": events}


def steps_reached(events, steps, gap=None):
    """Tries every path. A step is an event's name and the amount that it must exceed, if any."""

    def furthest(path):
        if len(path) == len(steps):
            return len(path)
        name, above = steps[len(path)]
        best = len(path)
        for event in events:
            if event.event != name or (above and not event.amount > above):
                continue
            waited = event.timestamp - path[-1].timestamp if path else timedelta()
            repeats = any(e.event == name and e.timestamp == event.timestamp for e in path)
            if waited >= timedelta() and not (gap and waited >= gap) and not repeats:
                best = max(best, furthest([*path, event]))
                if best == len(steps):
                    break
        return best

    return furthest([])


def values_of(events, entry, until, zone, *, is_pre_period=False):
    """Each metric's numerator and denominator, or None where the user is left out."""

    def some(names="view cart buy refund", after=0, within=0):
        since = entry if is_pre_period else entry + after * HOUR
        end = entry + within * HOUR if within and not is_pre_period else until
        return [e for e in events if e.event in names.split() and since <= e.timestamp < end]

    def amounts(name="buy", **window):
        rows = sorted((e.timestamp, e.amount) for e in some(name, **window) if e.amount > 0)
        return [amount for _, amount in rows]

    def sessions(**window):
        return len({e.session for e in some("view", **window) if pd.notna(e.session)})

    def days(rows):
        return len({e.timestamp.tz_convert(zone).date() for e in rows})

    def funnel(names, gap=None, per_first=False, above=None, **window):
        steps = [(name, above if name == "buy" else None) for name in names.split()]
        reached = steps_reached(some(**window), steps, gap and gap * HOUR)
        if gap and reached and not (window or is_pre_period):
            first = min(e.timestamp for e in some(steps[0][0]))
            if first + gap * HOUR * (len(steps) - 1) > until:
                return 0, 0
        return reached == len(steps), reached > 0 or not per_first

    def waiting(value, hours, *, to_close=False):
        is_over = entry + hours * HOUR <= until if to_close else entry + hours * HOUR < until
        return value if is_over or is_pre_period else None

    def hours_to_buy():
        waits = [(e.timestamp - entry) / HOUR for e in some("buy", within=48)]
        return bool(waits) if is_pre_period else min(waits, default=48)

    paid, early = amounts(), amounts(within=48)
    net = sum(paid) - sum(amounts("refund"))
    return {
        "bought": (bool(some("buy")), 1),
        "came_back": waiting((bool(some("view", 24)), 1), 24),
        "second_day": waiting((bool(some("view", 24, 48)), 1), 48, to_close=True),
        "three_views": (len(some("view")) >= 3, 1),
        "two_sessions": (sessions() >= 2, 1),
        "spent_30": waiting((sum(amounts(after=6)) >= 30, 1), 6),
        "views": (len(some("view")), 1),
        "sessions": waiting((sessions(after=6), 1), 6),
        "net": (net, 1),
        "net_capped": (np.clip(net, -15, 15), 1),
        "per_buyer": (sum(paid), bool(paid)),
        "first": (sum(paid[:1]), bool(paid)),
        "last": (sum(paid[-1:]), 1),
        "least": waiting((min(early, default=0), bool(early)), 48, to_close=True),
        "most": (max(paid, default=0), 1),
        "order_value": (sum(paid), len(paid)),
        "net_order_value": (net, len(some("buy"))),
        "carts_per_view": (len(some("cart")), len(some("view"))),
        "days": (days(some("view cart")), 1),
        "later_days": waiting((days(some("view", 6, 48)), 1), 48, to_close=True),
        "hours_to_buy": waiting((hours_to_buy(), 1), 48, to_close=True),
        "checkout": funnel("view cart buy"),
        "of_carts": funnel("cart buy", per_first=True),
        "quick": funnel("view cart buy", 12),
        "quick_of_carts": funnel("cart buy", 12, per_first=True),
        "in_window": waiting(funnel("view buy", 6, after=6, within=48), 48, to_close=True),
        "there_and_back": funnel("view cart view"),
        "twice": funnel("view view buy", above=9),
    }


def user_table(logs, experiment, zone, until=None, *, with_pre_period=False):
    """One row per user who has entered and metric that they count for: x over y, px over py."""
    until = until or logs["events"].timestamp.max() + pd.Timedelta(microseconds=1)
    own = {user: list(rows.itertuples()) for user, rows in logs["events"].groupby("user_id")}
    rows = []
    for user, seen in logs["assignments"].query("experiment == @experiment").groupby("user_id"):
        entry, first = seen.timestamp[seen.timestamp >= START].min(), seen.timestamp.min()
        events = own.get(user, [])
        if entry < until:
            before = with_pre_period and values_of(
                events, first - LOOKBACK, first, zone, is_pre_period=True
            )
            for metric, value in values_of(events, entry, until, zone).items():
                earlier = before[metric] if before else (0, 0)
                rows += [(metric, user, seen.variant.iloc[0], *value, *earlier)] if value else []
    table = pd.DataFrame(rows, columns=["metric", "user_id", "variant", "x", "y", "px", "py"])
    return table.astype(dict.fromkeys(["x", "y", "px", "py"], float))


def assert_equal_values(arms, table):
    """`arms` has the pipeline's value for each metric and variant."""
    sums = table.groupby(["metric", "variant"])[["x", "y"]].sum()
    wanted = (sums.x / sums.y.where(sums.y > 0)).dropna()
    found = arms.set_index(["metric", "variant"]).value.dropna().sort_index()
    pd.testing.assert_series_equal(found, wanted, check_names=False, rtol=1e-9)
