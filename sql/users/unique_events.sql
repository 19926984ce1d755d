-- One row per event: of the rows that share the user, the name and an event_id, the earliest.
-- view
{% if context.has_event_ids %}
with numbered as (
    select
        events.*,
        {{ copy_number() }} as copy_number
    from {{ ref('needed_events') }} as events
    inner join {{ ref('repeated_ids') }} as repeated
        on events.user_id = repeated.user_id and events.event_id = repeated.event_id
)

select numbered.* from numbered
where numbered.copy_number = 1{{ and_first_of_its_person('numbered') }}
union all
select
    events.*,
    1 as copy_number
from {{ ref('needed_events') }} as events
left join {{ ref('repeated_ids') }} as repeated
    on events.user_id = repeated.user_id and events.event_id = repeated.event_id
where repeated.event_id is null{{ and_first_of_its_person('events') }}
{% else %}
select * from {{ ref('needed_events') }}
{% endif %}
