"""What a skilled analyst would do: one DuckDB query for all experiments, then tea-tasting.

`python -m benchmarks.peer FOLDER delta|bootstrap` prints its answers as JSON.
"""

import json
import sys
from pathlib import Path

import duckdb
import yaml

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


def user_tables(connection):
    for (experiment,) in connection.sql("select distinct experiment from users").fetchall():
        yield connection.sql(f"from users where experiment = '{experiment}'").to_arrow_table()


def aggregates(connection):
    """Handing tea-tasting its moments from SQL is faster than handing it the users."""
    from tea_tasting.aggr import Aggregates

    names = ("purchase_rate", "revenue", "views", "clicks")
    moments = ", ".join(f"{of}({name})" for of in ("avg", "var_samp") for name in names)
    query = f"select experiment, variant, count(*), covar_samp(clicks, views), {moments} from users"
    found = {}
    for experiment, variant, count, cov, *rest in connection.sql(
        f"{query} group by all"
    ).fetchall():
        means, variances = (dict(zip(names, part, strict=True)) for part in (rest[:4], rest[4:]))
        arm = Aggregates(count, means, variances, {("clicks", "views"): cov})
        found.setdefault(experiment, {})[variant] = arm
    return found


def main(folder, mode):
    sources = yaml.safe_load(Path(folder, "ab.yaml").read_text())["sources"]
    files = {name: Path(folder, source["path"]) for name, source in sources.items()}
    connection = duckdb.connect()
    connection.execute("set enable_progress_bar = false")
    connection.execute(USERS.format(**files))
    analysis = metrics(mode == "bootstrap")
    if mode == "bootstrap":
        return [len(analysis.analyze(users, "control")) for users in user_tables(connection)]
    answers = []
    for experiment, arms in aggregates(connection).items():
        found = analysis.analyze(arms, control="control")
        answers += [
            (experiment, name, row.effect_size, row.statistic) for name, row in found.items()
        ]
    return answers


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
