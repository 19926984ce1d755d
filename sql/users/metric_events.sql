-- One row per event that a distinct count, a funnel or a percentile needs: a day's sums cannot tell them.
{% if context.event_columns %}
select
    user_keys.user_key,
    {% if context.has_links %}
    user_keys.id_key,
    {% endif %}
    {% for column in context.event_columns %}
    case when {{ picks(column.filter) }} then {{ column.term }} end as {{ column.name }},
    {% endfor %}
    events.happened_at
from {{ ref('dated_events') }} as events
inner join {{ keys_of_ids() }} as user_keys on events.user_id = user_keys.user_id{{ and_only_user() }}
where {{ picks_any(context.event_columns) }}
order by user_key -- noqa: references.qualification
{% endif %}
