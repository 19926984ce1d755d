-- One row per arm of an experiment: a metric's events before entry, and those shortly before it.
with earlier as (
    select
        users.variant,
        epoch_us(users.entered_at) - epoch_us(events.timestamp) as ahead
    from {{ ref('events') }} as events
    inner join {{ ref('user_metrics') }} as users on cast(events.user_id as varchar) = users.user_id
    where
        users.experiment = {{ bind(experiment) }}
        and {{ picks_any(uses) }}
        and events.timestamp < users.entered_at
)

select
    variant,
    {% for name, span in spans.items() %}
    count(case when ahead <= {{ span }} then 1 end) as {{ name }},
    {% endfor %}
    count(*) as events
from earlier
where ahead <= {{ lookback }}
group by variant
