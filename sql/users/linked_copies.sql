-- One row per id, event name and event_id that was logged earlier under another id of the same person.
{% if context.has_links and context.has_event_ids %}
with numbered as (
    select
        events.user_id,
        lower(events.event) as event_name,
        events.event_id,
        row_number() over (
            partition by people.person, lower(events.event), events.event_id
            order by events.timestamp, events.user_id = people.person, events.user_id
        ) as copy_number
    from {{ ref('first_copies') }} as events
    inner join {{ ref('people') }} as people on events.user_id = people.user_id
)

select distinct
    user_id,
    event_name,
    event_id
from numbered
where copy_number > 1
{% endif %}
