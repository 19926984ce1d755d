"""Logs whose people have several ids, and the same logs with each event given to its user."""

import numpy as np
import pandas as pd

from tests.experiments import metric_values

USERS = 60


def config(zone, names=metric_values.METRICS):
    percentile = "\n  p60: {type: percentile, percentile: 60, event: buy, value: amount}"
    settings = metric_values.config(zone, names).replace("metrics:", f"metrics:{percentile}")
    return f"{settings}as_of: 2026-03-12\n"


def simulate(seed):
    """Ids from 60 on are never assigned, and each experiment leaves out some of the others."""
    random, logs = np.random.default_rng(seed), metric_values.simulate(seed, 2 * USERS)
    assignments = logs["assignments"].query("user_id < @USERS")
    assignments = assignments[random.random(len(assignments)) < 0.8]
    # No two users enter at one instant, where a hash decides who was first.
    assignments["timestamp"] += pd.to_timedelta(assignments.user_id * 2, unit="us")
    times = logs["events"].timestamp.sample(150, random_state=random).reset_index(drop=True)
    identities = pd.DataFrame(random.integers(1, 2 * USERS, (150, 2)))
    identities.columns = ["anonymous_id", "user_id"]
    identities["timestamp"] = times.where(random.random(150) < 0.9)
    return {"assignments": assignments, "events": logs["events"], "identities": identities}


def unlinked(logs):
    """Each experiment gets users and events of its own, so that no link is needed."""
    assignments, events = [], []
    for experiment, seen in logs["assignments"].groupby("experiment"):
        entries = seen[seen.timestamp >= metric_values.START].groupby("user_id").timestamp.min()
        first_seen = seen.groupby("user_id").timestamp.min()
        assignments.append(seen.assign(user_id=f"{experiment} " + seen.user_id.astype(str)))
        for logged_id, rows in logs["events"].groupby("user_id"):
            user, linked_at = owner(logged_id, entries, logs["identities"])
            if user is not None:
                if user != logged_id and not linked_at < first_seen[user]:
                    rows = rows[rows.timestamp >= first_seen[user]]
                events.append(rows.assign(user_id=f"{experiment} {user}"))
    return {"assignments": pd.concat(assignments), "events": pd.concat(events)}


def owner(logged_id, entries, links):
    if logged_id in entries:
        return logged_id, None
    own = links[(links.anonymous_id == logged_id) | (links.user_id == logged_id)]
    others = own.anonymous_id.where(own.user_id == logged_id, own.user_id)
    user = min(set(others) & set(entries.index), key=entries.get, default=None)
    return user, own.timestamp[others == user].min()
