-- One row per id and day: each metric's events under it. Where `users` has outcomes, its rows have no day.
-- view
{% if context.counted_events %}
select
    days.user_id,
    {% for column in context.counted_events %}
    cast(sum(days.{{ column.name }}) as bigint) as {{ column.name }},
    {% endfor %}
    0 as user_rows,
    days.day_number
from {{ ref('user_days') if context.adds_up_days else ref('measured_events') }} as days
group by days.user_id, days.day_number
{% endif %}
{{ 'union all' if context.counted_events and context.users_outcomes }}
{% if context.users_outcomes %}
select distinct
    user_id,
    {% for column in context.counted_events %}
    0 as {{ column.name }},
    {% endfor %}
    1 as user_rows,
    cast(null as integer) as day_number
from {{ ref('users') }}
{% endif %}
