-- One row if half of the first events repeat the id of another user's event at another time.
with first_events as (
    select * from ({{ relation }}) as events
    limit 20000  -- noqa: AM09
),

ids as (
    select
        event_id,
        least(count(distinct user_id), count(distinct first_events.timestamp)) as events
    from first_events
    where event_id is not null
    group by event_id
)

select max_by(event_id, events) as example
from ids
having sum(events - 1) >= greatest(10, sum(events) / 2)
