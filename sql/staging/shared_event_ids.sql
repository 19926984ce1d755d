-- One row if the event_id names a kind of event: among the first rows, many users have no other.
with first_events as (
    select * from ({{ relation }}) as events
    limit 20000  -- noqa: AM09
),

names as (
    select
        min(event_id) as event_id,
        count(distinct event_id) as ids,
        count(distinct user_id) as users,
        count(distinct first_events.timestamp) as times
    from first_events
    where event_id is not null
    group by event
)

select min(event_id) as example
from names
having max(ids) = 1 and max(least(users, times)) > 10
