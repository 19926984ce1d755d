-- One row per experiment, variant and day of entry: the users who entered, and who is left out.
with dated as (
    select
        entries.experiment_key,
        entries.variant_key,
        entries.saw_several_variants,
        entries.assigned_at is not null as is_inside_dates,
        entries.entered_at is not null as has_entered,
        windows.longest_window > 0
        and entries.entered_at + windows.longest_window > windows.events_until as is_open,
        {{ inside_its_days(local_day('coalesce(entries.entered_at, 0)')) }} as day_number
    from {{ ref('entries') }} as entries
    inner join {{ ref('analysis_windows') }} as windows on entries.experiment_key = windows.experiment_key
)

select
    experiment_key,
    variant_key,
    day_number,
    count(*) as assigned,
    count_if(not is_inside_dates) as outside_dates,
    count_if(is_inside_dates and not has_entered) as not_triggered,
    count_if(has_entered and saw_several_variants) as multiple_variants,
    count_if(has_entered and not saw_several_variants) as analysed,
    count_if(has_entered and not saw_several_variants and is_open) as window_open
from dated
group by experiment_key, variant_key, day_number
