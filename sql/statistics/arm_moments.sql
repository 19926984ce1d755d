-- One row per metric, experiment, segment, arm and phase: the moments of its users' values.
-- All metrics in one pass, and only then a row for each.
with by_metric as (
    select
        experiment_key,
        dimension_key,
        segment,
        variant_key,
        phase,
        count(*) as entered,
        unnest([
            {% for metric in context.metrics %}
            {% set x, y = metric.columns.x, metric.columns.y %}
            {% set counted = only_if([y ~ ' > 0'], x) if metric.metric.skips_users else x %}
            {
                'metric_key': {{ metric.key }},
                'min_x': min({{ counted }}),
                'max_x': max({{ counted }}),
                'max_y': {{ 'max(%s)' % y if y else 'cast(1 as double)' }},
                'mean_cube': avg({{ x }} * {{ x }} * {{ x }}),
                {{ moments(metric.columns) }}
            }{{ ',' if not loop.last }}
            {% endfor %}
        ]) as moments
    from {{ ref('user_segments') }}
    group by experiment_key, dimension_key, segment, variant_key, phase
)

select
    experiment_key,
    dimension_key,
    segment,
    variant_key,
    phase,
    entered,
    moments.*
from by_metric
