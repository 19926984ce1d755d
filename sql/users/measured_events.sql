-- One row per event that adds to a user-day, with what it gives to each of the day's measures.
-- view
{% if context.day_columns %}
select
    events.user_id,
    events.day_number,
    events.timestamp,
    {% for column in context.day_columns %}
    {{ of_event(column) }} as {{ column.name }},
    {% endfor %}
    events.happened_at
from {{ ref('dated_events') }} as events
where {{ picks_any(context.day_columns) }}
{% endif %}
