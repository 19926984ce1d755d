"""What each feature adds to a cold run on the visit logs of 100,000 users."""

import duckdb
import yaml

from benchmarks.reference_job import VisitLogs
from benchmarks.timing import cold, forget_everything

USERS = 100_000
FILES = {
    "with_properties": "select *, 'page_' || hash(user_id, timestamp) % 50 as page,"
    " hash(timestamp, user_id) % 3000 / 1 as load_ms from events",
    "with_ids": "select *, md5(concat(user_id, timestamp, event)) as event_id from events",
    "on_two_devices": "select * replace (user_id + if(hash(user_id, timestamp::date) % 3 = 0,"
    f" {USERS}, 0) as user_id) from events",
}
TABLES = {
    "users": "select u as user_id, 'country_' || hash(u) % 12 as country, u // 10 as account"
    f" from range({USERS}) as ids (u)",
    "identities": f"select u as anonymous_id, u + {USERS} as user_id,"
    f" timestamp '2026-02-01' as timestamp from range({USERS}) as ids (u)",
    "by_account": "select * replace (if(hash(user_id // 10, experiment) % 2 = 0, 'control',"
    " 'treatment') as variant) from assignments",
}


def sources(**names):
    paths = {s: f"{n}/*.parquet" if n in FILES else f"{n}.parquet" for s, n in names.items()}
    return {"sources": {source: {"path": path} for source, path in paths.items()}}


def metric(kind, **keys):
    return {"metrics": {"added": {"type": kind, **keys}}} | sources(events="with_properties")


FEATURES = {
    "none": {},
    "a window": metric("conversion", event="purchase", after="1d", within="7d"),
    "a cap": metric("mean", event="purchase", value="amount", cap="p99"),
    "a percentile": metric("percentile", percentile=95, event="view", value="load_ms"),
    "active days": metric("active_days", event="view"),
    "a funnel": metric("funnel", steps=["view", "click", "purchase"]),
    "distinct values": metric("mean", event="view", distinct="page"),
    "segments": sources(users="users") | {"defaults": {"segments": ["country"]}},
    "a unit": sources(users="users", assignments="by_account") | {"defaults": {"unit": "account"}},
    "a trigger": {"defaults": {"trigger": "click"}},
    "event ids": sources(events="with_ids"),
    "linked ids": sources(events="on_two_devices", identities="identities"),
    "a time zone": {"timezone": "America/New_York"},
}


def write(folder):
    VisitLogs(users=USERS).write(folder)
    with duckdb.connect() as connection:
        connection.read_parquet(f"{folder}/assignments/*").create_view("assignments")
        for name, select in TABLES.items():
            connection.sql(select).to_parquet(f"{folder}/{name}.parquet")
        for day in (folder / "events").iterdir():
            connection.read_parquet(str(day)).create_view("events")
            for name, select in FILES.items():
                (folder / name).mkdir(exist_ok=True)
                connection.sql(select).to_parquet(str(folder / name / day.name))


def features(folder, turns):
    write(folder)
    plain = yaml.safe_load((folder / "ab.yaml").read_text())
    for name, keys in FEATURES.items():
        merged = {key: plain[key] | keys[key] for key in plain.keys() & keys}
        (folder / "ab.yaml").write_text(yaml.safe_dump(plain | keys | merged, sort_keys=False))
        print(f"| {name} | {min(cold(folder) for _ in range(turns))} |", flush=True)
    forget_everything(folder)
