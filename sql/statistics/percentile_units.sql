-- One row per percentile metric, segment, arm and unit: its events, and its weight in the jackknife.
{% if context.unit_fields %}
{% for metric in context.percentile_metrics %}
{% set events = metric.columns.x %}
select
    {{ metric.key }} as metric_key,
    experiment_key,
    dimension_key,
    segment,
    phase,
    variant_key,
    unit_key,
    {{ events }} as events,
    sqrt(1 - 1 / count(*) over by_arm) / nullif(1 - {{ events }} / sum({{ events }}) over by_arm, 0) as weight
from {{ ref('unit_sums') }}
where {{ events }} > 0
window by_arm as (partition by experiment_key, dimension_key, segment, phase, variant_key)
{{ 'union all' if not loop.last }}
{% endfor %}
{% endif %}
