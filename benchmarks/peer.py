"""What a skilled analyst would do: one DuckDB query for all experiments, then tea-tasting.

`python -m benchmarks.peer FOLDER floor|delta|bootstrap` prints its answers as JSON.
"""

import json
import sys
from pathlib import Path

import duckdb

RESAMPLES = 1000

# Products, not `filter`; the small side builds the join; the window is cut before it.
USERS = """
    create table users as
    with entries as (
        select experiment, user_id, min(variant) as variant, min(timestamp) as entered_at
        from '{assignments}'
        where timestamp >= '2026-03-01' and timestamp < '2026-03-29'
        group by experiment, user_id
        having min(variant) = max(variant)
    ),
    events as (
        select
            user_id,
            timestamp,
            (event = 'view')::integer as is_view,
            (event = 'click')::integer as is_click,
            (event = 'purchase')::integer as is_purchase,
            coalesce(amount, 0) * (event = 'purchase')::integer as amount
        from '{events}'
        where timestamp >= '2026-03-01' and timestamp < '2026-03-29'
    )
    select
        experiment,
        variant,
        coalesce(max(is_purchase), 0)::double as purchase_rate,
        coalesce(sum(amount), 0) as revenue,
        coalesce(sum(is_view), 0)::double as views,
        coalesce(sum(is_click), 0)::double as clicks
    from entries
    left join events on entries.user_id = events.user_id and events.timestamp >= entered_at
    group by experiment, variant, entries.user_id
"""
FLOOR = "create table users as select user_id, count(*), sum(amount) from '{events}' group by 1"


def metrics(with_bootstrap):
    import numpy as np
    import tea_tasting as tt

    def ratio(sample, axis):
        sums = np.sum(sample, axis=axis)
        return sums[..., 0] / sums[..., 1]

    means = ("purchase_rate", "revenue", "views")
    chosen = {name: tt.Mean(name) for name in means}
    chosen["click_through"] = tt.RatioOfMeans("clicks", "views")
    if with_bootstrap:
        options = {"n_resamples": RESAMPLES, "method": "percentile", "batch": 20}
        chosen |= {f"{name}_bootstrap": tt.Bootstrap(name, np.mean, **options) for name in means}
        chosen["click_through_bootstrap"] = tt.Bootstrap(("clicks", "views"), ratio, **options)
    return tt.Experiment(chosen)


def main(folder, mode):
    [assignments] = Path(folder).glob("assignments.*")
    events = Path(folder, "events/*/*" if Path(folder, "events").is_dir() else "events")
    files = {"assignments": assignments, "events": f"{events}{assignments.suffix}"}
    connection = duckdb.connect()
    connection.execute("set enable_progress_bar = false")
    connection.execute((FLOOR if mode == "floor" else USERS).format(**files))
    if mode == "floor":
        return []
    analysis = metrics(mode == "bootstrap")
    table = connection.sql("from users order by experiment").to_arrow_table()
    sizes = connection.sql("select experiment, count(*) from users group by 1 order by 1")
    answers, first = [], 0
    for experiment, size in sizes.fetchall():
        found = analysis.analyze(table.slice(first, size), control="control")
        first += size
        answers += [
            (experiment, name, row.effect_size, row.effect_size / row.statistic)
            for name, row in found.items()
            if not name.endswith("_bootstrap")
        ]
    return answers


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
