-- One row per experiment, arm and bucket of users: the sums that the bootstrap resamples.
-- group: statistics
select
    {% for metric in blueprint.metrics if not metric.percentile %}
    coalesce(sum({{ metric.columns.x }}), 0) as x_{{ metric.key }},
    coalesce({{ 'sum(%s)' % metric.columns.y if metric.columns.y else 'count(%s)' % metric.columns.x }}, 0)
        as y_{{ metric.key }},
    {% endfor %}
    experiment_key,
    variant_key,
    bucket
from {{ ref('user_values') }}
where not saw_several_variants
group by experiment_key, variant_key, bucket
order by experiment_key, variant_key, bucket
