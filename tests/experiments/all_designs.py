"""Logs for every design at once, and who enters worked out in pandas."""

import numpy as np
import pandas as pd

from tests.experiments import metric_values
from tests.experiments.metric_values import DAY, HOUR, LOOKBACK, START

ZONE = "America/New_York"
END, RAMP, LAG, FOLLOW_UP = START + 4 * DAY, START + 2 * DAY, 6 * HOUR, 2 * DAY
UNTIL = END + FOLLOW_UP + pd.Timedelta(microseconds=1)
_ENTRY = (
    f"end: '{END.isoformat()}', follow_up: 2d, entry_lag: 6h,"
    " trigger: {event: [cart, other], where: {session: [a, b]}}"
)
EXPERIMENTS = f"""experiments:
  steady: {{{_ENTRY}, split: {{control: 1, new: 1}}}}
  ramped: {{{_ENTRY}, unit: account, phases: [
    {{start: '{START.isoformat()}', split: {{control: 3, new: 1}}}},
    {{start: '{RAMP.isoformat()}', split: {{control: 1, new: 1}}}}]}}
"""
CONFIG = metric_values.config(ZONE) + EXPERIMENTS


def simulate(seed, users=150):
    """Beside two plain experiments. An account has three users, and one variant."""
    logs, random = metric_values.simulate(seed, users), np.random.default_rng(seed)
    rows = logs["assignments"].assign(account=lambda rows: rows.user_id // 3)
    steady = rows[rows.experiment == "one"].assign(experiment="steady")
    since = (
        steady.timestamp.where(steady.timestamp >= START).groupby(steady.account).transform("min")
    )
    is_new = steady.account % np.where(since < RAMP, 4, 2) == 1
    ramped = steady.assign(experiment="ramped", variant=np.where(is_new, "new", "control"))
    both = pd.concat([steady, ramped])
    strays = both.sample(20, random_state=random).assign(variant="undefined")
    strays["timestamp"] -= DAY
    moved = steady[steady.variant == "control"][:12].assign(variant="new")
    moved["timestamp"] = END + np.resize([1, 3], len(moved)) * DAY
    return logs | {"assignments": pd.concat([both, strays, moved, rows])}


def entries(logs, experiment):
    """One row per user who was assigned to one arm inside the dates."""
    rows = logs["assignments"].query("experiment == @experiment and variant != 'undefined'")
    inside = rows[rows.timestamp.between(START, END)].sort_values("timestamp")
    users = inside.groupby("user_id")[["variant", "timestamp", "account"]].first()
    followed = rows[(rows.timestamp >= START) & (rows.timestamp < UNTIL)]
    users = users[followed.groupby("user_id").variant.nunique()[users.index] == 1]
    users["exposed_at"] = users.timestamp - LAG
    users["first_seen"] = rows.groupby("user_id").timestamp.min() - LAG
    users["phase"] = users.groupby("account").timestamp.transform("min") >= RAMP
    triggers = logs["events"].query("event in ['cart', 'other'] and session in ['a', 'b']")
    triggers = triggers.merge(users.exposed_at.reset_index())
    triggers = triggers[triggers.timestamp.between(triggers.exposed_at, END)]
    return users.assign(triggered_at=triggers.groupby("user_id").timestamp.min())


def user_table(logs, experiment, entry="triggered_at"):
    """One row per user and metric that they count for: x over y, and px over py before entry."""
    own = {user: list(rows.itertuples()) for user, rows in logs["events"].groupby("user_id")}
    rows = []
    for user in entries(logs, experiment).dropna(subset=entry).itertuples():
        events, first = own.get(user.Index, []), user.first_seen
        before = metric_values.values_of(events, first - LOOKBACK, first, ZONE, is_pre_period=True)
        values = metric_values.values_of(events, getattr(user, entry), UNTIL, ZONE)
        who = (user.Index, user.variant, user.account, user.phase, pd.notna(user.triggered_at))
        rows += [(name, *who, *value, *before[name]) for name, value in values.items() if value]
    names = ["metric", "user_id", "variant", "account", "phase", "has_triggered"]
    numbers = ["x", "y", "px", "py"]
    return pd.DataFrame(rows, columns=names + numbers).astype(dict.fromkeys(numbers, float))
