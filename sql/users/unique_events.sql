-- One row per event, however often it was logged.
-- view
{% if context.has_event_ids %}
select events.* from {{ ref('first_copies') }} as events
{% if context.has_links %}
anti join {{ ref('linked_copies') }} as copies
    on
        events.user_id = copies.user_id
        and lower(events.event) = copies.event_name
        and events.event_id = copies.event_id
{% endif %}
union all
select
    events.*,
    null as id_hash,
    1 as copy_number
from {{ ref('needed_events') }} as events
anti join {{ ref('first_copies') }} as firsts
    on case when events.event_id is not null then {{ id_hash() }} end = firsts.id_hash
{% else %}
select * from {{ ref('needed_events') }}
{% endif %}
