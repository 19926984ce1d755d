-- One row per day: everyone's events without the duplicates.
{% if context.counted_events and context.has_event_ids %}
select
    {% for column in context.counted_events %}
    cast(sum({{ column.name }}) as bigint) as {{ column.name }},
    {% endfor %}
    day_number
from {{ ref('user_days') if context.adds_up_days else ref('measured_events') }}
group by day_number
{% endif %}
