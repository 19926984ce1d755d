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

{% if context.unit_fields %}
units as (
    select
        {{ arm() }},
        max(events) as most_events,
        sum(weight * weight * events * events) as squared_events
    from {{ ref('percentile_units') }}
    group by {{ arm() }}
),

{% endif %}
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

{# Six standard errors if all of each unit's events moved together, and room for one heavy unit. #}
{% macro step(table) -%}
(6 * sqrt(percentile * (100 - percentile) * {{ table }}.squared_events) / 100 + 2 * {{ table }}.most_events)
    / {{ context.edges_a_side }}
{%- endmacro %}
select
    {{ arm() }},
    counted.percentile,
    counted.events,
    {{ rank_of('counted.percentile', 'counted.events') }} as target_rank,
    {% if context.unit_fields %}
    units.squared_events as unit_squares,
    -- A few large units would make the steps so long that the values between them are a guess.
    cast(ceil(case
        when units.squared_events is null then {{ step('counted') }}
        else least(
            {{ step('units') }},
            least(counted.percentile, 100 - counted.percentile) * counted.events / 800
        )
    end) as bigint) as rank_step
    {% else %}
    cast(null as double) as unit_squares,
    cast(ceil({{ step('counted') }}) as bigint) as rank_step
    {% endif %}
from counted
{% if context.unit_fields %}
left join units using ({{ arm() }})
{% endif %}
{% endif %}
