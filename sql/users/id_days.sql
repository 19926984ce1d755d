-- One row per id and day: how many events of each metric were logged under it.
-- view
{% if context.accounts %}
select
    days.user_id,
    {% for column in context.accounts %}
    cast(sum(days.{{ column.name }}) as bigint) as {{ column.name }},
    {% endfor %}
    days.day_number
from {{ ref('user_days') if context.adds_up_days else ref('measured_events') }} as days
group by days.user_id, days.day_number
{% endif %}
