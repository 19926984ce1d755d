-- One row per user and event_id that are logged together more than once.
{% if context.has_event_ids %}
select
    user_id,
    event_id
from {{ ref('needed_events') }}
where event_id is not null
group by user_id, event_id
having count(*) > 1
{% endif %}
