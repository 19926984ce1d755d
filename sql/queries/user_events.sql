-- One row per logged event of one user: which of the models' conditions it meets.
with own as (
    select
        *,
        {{ bind(user_key) }} as user_key,
        {{ event_instant() }} as happened_at
    from {{ ref('events') }} as events
    where cast(user_id as varchar) = {{ bind(user_id) }}
),

kept as (
    select lower(event) || ' ' || event_id as named_id from {{ ref('unique_events') }}
    where event_id is not null and cast(user_id as varchar) = {{ bind(user_id) }}
)

select
    events.event,
    events.happened_at,
    {{ counts_at('events.happened_at') }} as counts_at,
    {{ is_a_date('events.happened_at') if context.timing.dated else 'false' }} as is_a_date,
    {% for use in uses %}
    {{ is_named(use.filter) }} as is_named_{{ loop.index0 }},
    {{ picks(use.filter) }} as is_picked_{{ loop.index0 }},
    {{ in_window(use.window) }} as is_in_window_{{ loop.index0 }},
    {{ 'events.' ~ use.field if use.field else 'null' }} as value_{{ loop.index0 }},
    {% endfor %}
    {{ events_since('pre_period_from') }} as is_in_span,
    {{ latest('events.happened_at') }} < entries.pre_period_until as is_before_assignment,
    events.event_id is not null and (
        {{ copy_number() }} > 1
        or lower(events.event) || ' ' || events.event_id not in (select kept.named_id from kept)
    ) as is_repeat
from own as events
cross join {{ ref('entries') }} as entries
where entries.experiment_key = {{ bind(experiment_key) }} and entries.user_key = {{ bind(user_key) }}
order by events.happened_at, events.event, is_repeat
