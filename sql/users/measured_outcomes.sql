-- One row per experiment: which outcome columns it has. One with no value at all was not measured there.
{% if context.outcomes %}
select
    {% for outcome in context.outcomes %}
    count({{ outcome }}) > 0 as has_{{ outcome }},
    {% endfor %}
    experiment_key
from {{ ref('user_totals') }}
group by experiment_key
{% endif %}
