-- One row per assigned user and day with events or, where days are not worth adding up, per event.
{% if context.day_columns %}
select
    user_keys.user_key,
    {% if context.has_links %}
    user_keys.id_key,
    {% endif %}
    {% for column in context.day_columns %}
    days.{{ column.name }},
    {% endfor %}
    days.day_number,
    {% if context.adds_up_days %}
    days.first_at,
    days.last_at
    {% else %}
    days.happened_at as first_at
    {% endif %}
from {{ ref('user_days') if context.adds_up_days else ref('measured_events') }} as days
inner join {{ keys_of_ids() }} as user_keys on days.user_id = user_keys.user_id{{ and_only_user() }}
{% if context.adds_up_days and context.event_window %}
where days.last_at >= {{ context.event_window[0] }} and days.first_at < {{ context.event_window[1] }}
{% endif %}
-- Sorted by user, every later join to the entries stays in the processor's cache.
order by user_key -- noqa: references.qualification
{% endif %}
