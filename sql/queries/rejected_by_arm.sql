-- One row per experiment, arm, event name, file and day: its users' rejected rows from the day of entry.
select
    users.experiment,
    users.variant,
    faults.event,
    faults.file,
    faults.utc_day,
    cast(sum(faults.row_count) as bigint) as row_count
from {{ ref('event_faults') }} as faults
inner join {{ users_by_any_id() }} as users on faults.user_id = users.user_id
where coalesce(faults.utc_day >= epoch_us(users.entered_at) // 86400000000, true)
group by users.experiment, users.variant, faults.event, faults.file, faults.utc_day
