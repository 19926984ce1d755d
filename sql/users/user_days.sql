-- One row per user and day: what their events add up to, once for all experiments.
{% if context.adds_up_days %}
select
    events.user_id,
    {{ 'events.day_number' if days.numbers | length != 1 else '%d as day_number' % days.numbers[0] }},
    {% for column in context.day_columns %}
    {{ over_events(column) }} as {{ column.name }},
    {% endfor %}
    min(events.happened_at) as first_at,
    max(events.happened_at) as last_at
from {{ ref('measured_events') }} as events
where {{ is_logged_on(days) }}
group by
    {% if context.timing.dated %}
    -- An event with no time stays apart, since it may count where the day's earlier ones do not.
    case when {{ is_a_date('events.happened_at') }} then events.happened_at end,
    {% endif %}
    {% if days.numbers | length != 1 %}
    -- One key is nearly twice as fast as two, so a single day goes without this one.
    events.day_number,
    {% endif %}
    events.user_id
{% endif %}
