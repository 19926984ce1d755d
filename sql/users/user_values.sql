-- One row per experiment and user: the values that are analysed, with caps applied.
-- view
{% if context.capped_metrics %}
with experiment_caps as (
    select
        {% for metric in context.capped_metrics %}
        max(case when metric_key = {{ metric.key }} then cap end) as cap_{{ metric.key }},
        {% endfor %}
        experiment_key
    from {{ ref('caps') }}
    group by experiment_key
)

{% endif %}
select
    {% for metric in context.metrics %}
    {% for column in metric.formulas %}
    {{ final_value(metric, column) }} as {{ column }},
    {% endfor %}
    {% endfor %}
    {{ 'bucket // %d' % context.buckets if context.has_designs else 0 }} as phase,
    * -- noqa: references.qualification
from {{ ref('uncapped_values') }}
{% if context.capped_metrics %}
left join experiment_caps using (experiment_key)
{% endif %}
