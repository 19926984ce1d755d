-- One row per logged event of one user: which of the models' conditions it meets.
with own as (
    select
        *,
        {{ bind(user_key) }} as user_key,
        epoch_us(timestamp) as happened_at
    from {{ ref('events') }}
    where cast(user_id as varchar) = {{ bind(user_id) }}
),

kept as (
    select event_id from {{ ref('unique_events') }}
    where event_id is not null and cast(user_id as varchar) = {{ bind(user_id) }}
)

select
    events.event,
    events.happened_at,
    {% for part in parts %}
    {{ is_named(part.signal) }} as {{ part.name }}_is_named,
    {{ picks(part.signal) }} as {{ part.name }}_is_picked,
    {{ in_window(part) }} as {{ part.name }}_is_in_window,
    {{ 'events.' ~ part.signal.field if part.signal.field else 'null' }} as {{ part.name }}_value,
    {% endfor %}
    {{ events_since('pre_period_from') }} as is_in_span,
    {{ in_pre_period() }} as is_before_assignment,
    events.event_id is not null and (
        {{ copy_number() }} > 1
        or events.event_id not in (select kept.event_id from kept)
    ) as is_repeat
from own as events
cross join {{ ref('entries') }} as entries
where entries.experiment_key = {{ bind(experiment_key) }} and entries.user_key = {{ bind(user_key) }}
order by events.happened_at, events.event, is_repeat
