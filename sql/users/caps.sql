-- One row per experiment and capped metric: the one cap for all of its arms, on either side of 0.
{% set by_percentile = context.capped_metrics | selectattr('cap.percentile') | list %}
{% if by_percentile %}
with sizes as (
    select
        experiment_key,
        unnest([
            {% for metric in by_percentile %}
            {
                'metric_key': {{ metric.key }},
                'percentile': cast({{ bind(metric.cap.percentile) }} as double),
                'amount': abs({{ own_value(metric.columns.x, metric.columns.y) }})
            }{{ ',' if not loop.last }}
            {% endfor %}
        ]) as own
    from {{ ref('uncapped_values') }}
    where not saw_several_variants
),

ranked as (
    select
        experiment_key,
        own.metric_key,
        own.percentile,
        own.amount,
        sum(count(*)) over (partition by experiment_key, own.metric_key order by own.amount) as users_up_to,
        sum(count(*)) over (partition by experiment_key, own.metric_key) as users
    from sizes
    -- Among all users, the 99th percentile of a rare purchase would be 0.
    where own.amount > 0
    group by experiment_key, own.metric_key, own.percentile, own.amount
)

select
    experiment_key,
    metric_key,
    min(amount) as cap
from ranked
where users_up_to >= {{ rank_of('percentile', 'users') }}
group by experiment_key, metric_key
{% endif %}
{% for metric in context.capped_metrics if metric.cap.value %}
{{ 'union all' if by_percentile or not loop.first }}
select
    experiment_key,
    {{ metric.key }} as metric_key,
    cast({{ bind(metric.cap.value) }} as double) as cap
from {{ ref('analysis_windows') }}
{% endfor %}
