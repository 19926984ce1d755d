-- One row per event name and UTC day: how many events, and the latest.
select
    event,
    epoch_us(timestamp) // 86400000000 as utc_day,
    count(*) as row_count,
    max(epoch_us(timestamp)) as last_at
from {{ ref('events') }}
{% if context.days_to_count is not none %}
where
    timestamp >= make_timestamp({{ context.days_to_count.start * 86400000000 }})
    and timestamp < make_timestamp({{ context.days_to_count.stop * 86400000000 }})
{% endif %}
group by event, utc_day
