-- One row per experiment and user: each metric's value, or NULL if the user does not count for it yet.
-- view
-- The formulas are those of `ab_pipeline/metrics/types`. A metric is x over y; p is the pre-period.
select
    {% for metric in context.metrics %}
    {% for column, formula in metric.formulas.items() %}
    cast({{ only_if(metric.conditions, formula) }} as double) as uncapped_{{ column }},
    {% endfor %}
    {% endfor %}
    * -- noqa: references.qualification
from {{ ref('user_totals') }}
{% if context.outcomes %}
inner join {{ ref('measured_outcomes') }} using (experiment_key)
{% endif %}
