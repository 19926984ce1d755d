-- One row per experiment: the day of its first entry, and its last whole day of events.
select
    days.experiment_key,
    min(days.day_number) as first_day,
    greatest(min(days.day_number), min({{ local_day('windows.events_until') }}) - 1) as last_day
from {{ ref('entry_days') }} as days
inner join {{ ref('analysis_windows') }} as windows on days.experiment_key = windows.experiment_key
where days.analysed > 0
group by days.experiment_key
