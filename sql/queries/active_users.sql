-- One row: how many users have events on one UTC day.
select count(distinct user_id) as users
from {{ ref('events') }}
where
    timestamp >= make_timestamp({{ utc_day * 86400000000 }})
    and timestamp < make_timestamp({{ (utc_day + 1) * 86400000000 }})
