-- One row per event_id that is logged more than once.
{% if context.has_event_ids %}
select event_id
from {{ ref('needed_events') }}
where event_id is not null
group by event_id
having count(*) > 1
{% endif %}
