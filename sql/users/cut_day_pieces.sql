-- One row per entry, cut day and stretch between two edges: a user-day in small, from the raw events.
{% if context.adds_up_days %}
select
    entries.experiment_key,
    entries.user_key,
    events.day_number,
    {% for column in context.day_columns %}
    {{ over_events(column) }} as {{ column.name }},
    {% endfor %}
    min(events.happened_at) as first_at
from {{ ref('measured_events') }} as events
inner join {{ ref('cut_days') }} as entries
    on events.user_id = entries.user_id and events.day_number = entries.day_number
where
    events.happened_at >= entries.pre_period_from
    {% if context.timing.dated %}
    and not {{ is_a_date('events.happened_at') }}
    {% endif %}
group by entries.experiment_key, entries.user_key, events.day_number, {{ edges_passed() }}
{% endif %}
