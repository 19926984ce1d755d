-- One row per experiment and arm: a metric's events since entry, and those that repeat another exactly.
with copies as (
    select
        cast(events.user_id as varchar) as user_id,
        events.timestamp as logged_at,
        count(*) as row_count
    from {{ ref('events') }} as events
    where {{ picks_any(uses) }} and events.event_id is null
    group by
        {% for alias in context.event_fields %}
        events.{{ alias }},
        {% endfor %}
        events.user_id, events.event, events.timestamp
    having count(*) > 1
)

select
    users.experiment,
    users.variant,
    cast(sum(copies.row_count - 1) as bigint) as repeats,
    count(distinct users.user_id) as repeaters
from copies
inner join {{ users_by_any_id() }} as users on copies.user_id = users.user_id
inner join {{ ref('analysis_windows') }} as windows on users.experiment = windows.experiment
where
    coalesce(copies.logged_at >= users.entered_at, true)
    and epoch_us(copies.logged_at) < windows.events_until
group by users.experiment, users.variant
