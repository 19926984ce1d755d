-- One row per event name and UTC day: how many events, and the latest.
-- group: entries
select
    event,
    epoch_us(timestamp) // 86400000000 as utc_day,
    count(*) as row_count,
    max(epoch_us(timestamp)) as last_at
from {{ ref('events') }}
group by event, utc_day
