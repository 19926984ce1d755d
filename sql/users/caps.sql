-- One row per experiment and capped metric: the one cap for all of its arms.
-- group: users
{% for metric in context.metrics if metric.cap %}
{% if metric.cap.value %}
select
    experiment_key,
    {{ metric.key }} as metric_key,
    cast({{ bind(metric.cap.value) }} as double) as cap
from {{ ref('analysis_windows') }}
{% else %}
{% set x, y = metric.columns.x, metric.columns.y %}
select
    experiment_key,
    {{ metric.key }} as metric_key,
    min(amount) as cap
from (
    select
        experiment_key,
        amount,
        sum(count(*)) over (partition by experiment_key order by amount) as users_up_to,
        sum(count(*)) over (partition by experiment_key) as users
    from (
        select
            experiment_key,
            uncapped_{{ x }}{{ ' / nullif(uncapped_%s, 0)' % y if y }} as amount
        from {{ ref('uncapped_values') }}
        where not saw_several_variants
    ) as amounts
    -- Among all users, the 99th percentile of a rare purchase would be 0.
    where amount > 0
    group by experiment_key, amount
) as ranked
where users_up_to >= {{ rank_of(bind(metric.cap.percentile), 'users') }}
group by experiment_key
{% endif %}
{% if not loop.last %}
union all
{% endif %}
{% endfor %}
