-- One row per user and day: what their events add up to, once for all experiments.
-- view
{% if context.adds_up_days %}
select
    events.user_id,
    events.day_number,
    {% for column in context.day_columns %}
    {{ over_events(column) }} as {{ column.name }},
    {% endfor %}
    min(events.happened_at) as first_at,
    max(events.happened_at) as last_at
from {{ ref('measured_events') }} as events
{% if context.days_to_add is not none %}
where
    events.day_number >= {{ context.days_to_add.start }}
    and events.day_number < {{ context.days_to_add.stop }}
{% endif %}
group by
    {% if context.timing.dated %}
    -- An event with no time stays apart, since it may count where the day's earlier ones do not.
    case when {{ is_a_date('events.happened_at') }} then events.happened_at end,
    {% endif %}
    events.user_id, events.day_number
{% endif %}
