-- One row per file, fault, event name, user and day: the events that were rejected, or lack a column.
select
    __file,
    case
        when __reason is null then 'no_column'
        when __reason = {{ literal(NO_ID) }} then 'no_id'
        else 'rejected'
    end as fault,
    event,
    case when __reason is not null then cast(user_id as varchar) end as rejected_id,
    -- Which of two readings the file takes is not known yet.
    case when timestamp__other is null then epoch_us(timestamp) // 86400000000 end as utc_day,
    count(*) as row_count
from {{ relation }}
where __reason is not null or {{ 'true' if lacks_a_column else 'false' }}
group by all
