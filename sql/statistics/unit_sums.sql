-- One row per experiment with `unit`, segment, arm and unit: the sums of its users' values.
-- view
{% if context.unit_fields %}
select
    {% for name, total in context.unit_sums.items() %}
    coalesce({{ total }}, 0) as {{ name }},
    {% endfor %}
    experiment_key,
    dimension_key,
    segment,
    variant_key,
    phase,
    unit_key
from {{ ref('user_segments') }}
where experiment_key in {{ keys_of_designs(needs_unit=true) }}
group by experiment_key, dimension_key, segment, variant_key, phase, unit_key
{% endif %}
