"""Writes simulated projects of any size. `VisitLogs()` is the reference job."""

from dataclasses import dataclass
from datetime import date, timedelta

import duckdb
import yaml

METRICS = {
    "purchase_rate": {"type": "conversion", "event": "purchase"},
    "revenue": {"type": "mean", "event": "purchase", "value": "amount"},
    "views": {"type": "mean", "event": "view"},
    "click_through": {
        "type": "ratio",
        "numerator": {"event": "click"},
        "denominator": {"event": "view"},
    },
}
START, END = "2026-03-01", "2026-03-28"
DAYS_OF_HISTORY = 14

# Uniform on [0, 1), from a row's number and a stream's.
_UNIFORM = "create macro uniform(i, stream) as hash(hash(i) + stream::ubigint * 7919) / 2 ** 64"
_EVENTS = """
    select
        {user_id} as user_id,
        case when kind < 0.75 then 'view' when kind < 0.95 then 'click' else 'purchase' end
            as event,
        timestamp '2026-02-15' + to_microseconds((i / {events} * 42 * 86400e6)::bigint)
            as timestamp,
        case when kind >= 0.95 then round(exp(2 + 3 * uniform(i, 3)), 2) end as amount,
        case when kind < 0.75 then round(exp(5 + uniform(i, 4) + uniform(u, 5))) end as load_ms,
        'page_' || hash(i) % 50 as page,
        i * {files} // {events} as part
    from (
        select
            i,
            uniform(i, 2) as kind,
            -- Squaring makes a few users busy and many quiet.
            case when uniform(i, 6) < {bot_events} / {events} then 1
                else floor({users} * (0.2 * uniform(i, 1) + 0.8 * uniform(i, 1) ** 2))::bigint
            end as u
        from range({events}) as rows (i)
    )
"""
_ASSIGNMENTS = """
    select
        {user_id} as user_id,
        'experiment_' || (hash(u) + slot * {experiments} // {per_user}) % {experiments}
            as experiment,
        case when uniform(u, 10 + slot) < 0.5 then 'control' else 'treatment' end as variant,
        timestamp '2026-03-01' + to_seconds((uniform(u, 100 + slot) * 21 * 86400)::bigint)
            as timestamp
    from range({users}) as users (u), range({per_user}) as slots (slot)
    order by timestamp
"""
_VISITS = """
    create table visits as
    select
        u,
        u * {visits} + v as visit,
        timestamp '2026-02-15' + to_seconds((uniform(u * {visits} + v, 1) * {days} * 86400)::bigint)
            as began_at
    from range({users}) as users (u), range({visits}) as visits (v)
    order by began_at
"""
_VISIT_EVENTS = """
    select
        u as user_id,
        case when kind < 0.75 then 'view' when kind < 0.95 then 'click' else 'purchase' end
            as event,
        began_at + to_seconds(40 * step) as timestamp,
        case when kind >= 0.95 then round(exp(2 + 3 * uniform(i, 3)), 2) end as amount
    from (
        select u, began_at, step, visit * {events} + step as i, uniform(i, 2) as kind
        from visits, range({events}) as steps (step)
        where began_at between date '{day}' - interval 1 hour and date '{day}' + 1
    )
"""
# A user enters during one of their visits in the first three weeks, so the entry cuts that day.
_VISIT_ASSIGNMENTS = """
    create table assignments as
    select
        u as user_id,
        'experiment_' || e as experiment,
        case when uniform(u, 1000 + e) < 0.5 then 'control' else 'treatment' end as variant,
        arg_min(
            began_at + to_seconds((uniform(visit, 3000 + e) * 40 * {events})::bigint),
            uniform(visit, 2000 + e)
        ) as timestamp
    from visits, range({experiments}) as experiments (e)
    where began_at >= '2026-03-01' and began_at < '2026-03-22' and uniform(u, 10 + e) < 0.5
    group by u, e
    order by timestamp
"""


@dataclass(frozen=True)
class VisitLogs:
    """Events in visits, as real logs have them, and each experiment on half of the users."""

    users: int = 400_000
    visits: int = 20
    """Of each user, over all days."""
    events: int = 8
    """In each visit."""
    experiments: int = 20
    days: int = 42
    """With a file of events for each, and one of assignments where there are any."""

    def write(self, folder):
        first = date.fromisoformat(START) - timedelta(DAYS_OF_HISTORY)
        days = [first + timedelta(at) for at in range(self.days)]
        selects = {"assignments": "from assignments", "events": _VISIT_EVENTS}
        with duckdb.connect() as connection:
            connection.execute(f"set enable_progress_bar = false; {_UNIFORM}")
            connection.execute(f"{_VISITS}; {_VISIT_ASSIGNMENTS}".format(**vars(self)))
            for source, select in selects.items():
                (folder / source).mkdir(parents=True, exist_ok=True)
                for day in days:
                    rows = connection.sql(select.format(**vars(self), day=day))
                    if (rows := rows.filter(f"timestamp::date = '{day}'")).limit(1).fetchall():
                        rows.order("timestamp").to_parquet(f"{folder}/{source}/{day}.parquet")
        config = {
            "sources": {source: {"path": f"{source}/*.parquet"} for source in selects},
            "metrics": METRICS,
            "defaults": {"start": START, "end": str(days[-1])},
        }
        (folder / "ab.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
        return folder


@dataclass(frozen=True)
class Job:
    """Light users, with about one event a day. Events cover 14 days of history and 28 more."""

    users: int = 1_000_000
    experiments: int = 20
    events: int = 19_000_000
    metrics: int = 4
    has_uuids: bool = False
    format: str = "parquet"
    files: int = 1
    bot_events: int = 0

    def write(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        sizes = vars(self) | {
            "user_id": "md5(u::varchar)::uuid::varchar" if self.has_uuids else "u",
            "per_user": min(4, self.experiments),
        }
        with duckdb.connect() as connection:
            connection.execute(f"set enable_progress_bar = false; {_UNIFORM}")
            connection.sql(
                f"copy ({_ASSIGNMENTS.format(**sizes)}) to '{folder}/assignments.{self.format}'"
            )
            target = f"events' (format {self.format}, partition_by part)"
            if self.files == 1:
                target = f"events.{self.format}'"
            connection.sql(f"copy ({_EVENTS.format(**sizes)}) to '{folder}/{target}")
        (folder / "ab.yaml").write_text(yaml.safe_dump(self.config(), sort_keys=False))
        return folder

    def config(self):
        further = {
            f"views_of_page_{n}": {"type": "mean", "event": "view", "where": {"page": f"page_{n}"}}
            for n in range(self.metrics - len(METRICS))
        }
        events = "events" if self.files == 1 else "events/*/*"
        return {
            "sources": {
                "assignments": {"path": f"assignments.{self.format}"},
                "events": {"path": f"{events}.{self.format}"},
            },
            "metrics": METRICS | further,
            "defaults": {"start": START, "end": END},
        }
