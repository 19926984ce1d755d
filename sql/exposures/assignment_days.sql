-- One row per experiment, variant and UTC day, as the files spell them: how many assignments.
select
    experiment,
    variant,
    epoch_us(timestamp) // 86400000000 as utc_day,
    count(*) as row_count,
    max(epoch_us(timestamp)) as last_at
from {{ ref('assignments') }}
group by experiment, variant, utc_day
