-- One row per percentile metric, segment and arm: the percentile's rank, and how far it could move.
{% if context.percentile_metrics %}
with percentiles as (
    {% for metric in context.percentile_metrics %}
    select
        {{ metric.key }} as metric_key,
        cast({{ bind(metric.ranked.percentile) }} as double) as percentile
    {% if not loop.last %}
    union all
    {% endif %}
    {% endfor %}
),

counted as (
    select
        {{ arm('moments') }},
        percentiles.percentile,
        moments.max_x as most_events,
        cast(round(moments.mean_x * moments.units) as bigint) as events,
        coalesce(moments.cov_x_x, 0) * (moments.units - 1)
        + moments.mean_x * moments.mean_x * moments.units as squared_events
    from {{ ref('arm_moments') }} as moments
    inner join percentiles on moments.metric_key = percentiles.metric_key
    where moments.mean_x > 0
)

select
    {{ arm() }},
    percentile,
    events,
    {{ rank_of('percentile', 'events') }} as target_rank,
    -- Six standard errors if all of each user's events moved together, and room for one heavy user.
    cast(ceil(
        (6 * sqrt(percentile * (100 - percentile) * squared_events) / 100 + 2 * most_events)
        / {{ context.edges_a_side }}
    ) as bigint) as rank_step
from counted
{% endif %}
