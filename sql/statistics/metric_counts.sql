-- One row per metric, experiment, arm, phase and thing counted beside the value: steps, empty values.
{% if context.counts %}
with by_metric as (
    select
        experiment_key,
        variant_key,
        phase,
        unnest([
            {% for metric, name, formula in context.counts %}
            {
                'metric_key': {{ metric.key }},
                'counted': '{{ name }}',
                'total': sum(cast({{ only_if(metric.conditions, formula) }} as double))
            }{{ ',' if not loop.last }}
            {% endfor %}
        ]) as counts
    from {{ ref('user_values') }}
    where not saw_several_variants
    group by experiment_key, variant_key, phase
)

select
    experiment_key,
    variant_key,
    phase,
    counts.*
from by_metric
{% endif %}
