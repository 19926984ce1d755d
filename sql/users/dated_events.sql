-- One row per event, with its instant and its day in the project's time zone.
-- view
select
    *,
    epoch_us(timestamp) as happened_at,
    {{ local_day('epoch_us(timestamp)') }} as day_number
from {{ ref('unique_events') }}
