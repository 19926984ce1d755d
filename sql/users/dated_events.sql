-- One row per event, with its instant and its day in the project's time zone.
-- view
select
    events.*,
    {{ event_instant() }} as happened_at,
    {{ local_day('epoch_us(events.timestamp)') }} as day_number
from {{ ref('unique_events') }} as events
