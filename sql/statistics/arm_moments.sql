-- One row per metric, experiment, segment and arm: the moments of its users' values.
-- group: statistics
{% for metric in context.metrics %}
{% set x, y = metric.columns.x, metric.columns.y %}
select
    {{ metric.key }} as metric_key,
    experiment_key,
    dimension_key,
    segment,
    variant_key,
    count(*) as entered,
    min({{ x }}) as min_x,
    max({{ x }}) as max_x,
    {{ 'max(%s)' % y if y else 'cast(1 as double)' }} as max_y,
    avg({{ x }} * {{ x }} * {{ x }}) as mean_cube,
    {{ moments(metric.columns) }}
from {{ ref('user_segments') }}
group by experiment_key, dimension_key, segment, variant_key
{% if not loop.last %}
union all
{% endif %}
{% endfor %}
