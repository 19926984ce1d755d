-- One row per event: of the rows that share an event_id, the earliest.
-- group: users
-- view
{% if context.has_event_ids %}
with repeated as (
    select event_id
    from {{ ref('needed_events') }}
    where event_id is not null
    group by event_id
    having count(*) > 1
),

numbered as (
    select
        events.*,
        {{ copy_number() }} as copy_number
    from {{ ref('needed_events') }} as events
    inner join repeated on events.event_id = repeated.event_id
)

select numbered.* from numbered
where numbered.copy_number = 1
union all
select
    events.*,
    1 as copy_number
from {{ ref('needed_events') }} as events
left join repeated on events.event_id = repeated.event_id
where repeated.event_id is null
{% else %}
select * from {{ ref('needed_events') }}
{% endif %}
