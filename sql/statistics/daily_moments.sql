-- One row per metric, experiment, arm and day: the moments of its buckets' sums up to that day.
{% if context.daily_metrics %}
with by_metric as (
    select
        experiment_key,
        variant_key,
        day_number,
        unnest([
            {% for metric in context.daily_metrics %}
            {
                'metric_key': {{ metric.key }},
                'users': sum({{ metric.users }}),
                {{ moments(metric.bucket_columns) }}
            }{{ ',' if not loop.last }}
            {% endfor %}
        ]) as moments
    from {{ ref('daily_bucket_sums') }}
    {% if context.has_designs %}
    where experiment_key not in {{ keys_of_designs() }}
    {% endif %}
    group by experiment_key, variant_key, day_number
)

select
    experiment_key,
    variant_key,
    day_number,
    moments.*
from by_metric
where moments.users > 0
{% endif %}
