-- One row per logged event that can affect the experiments which this run computes.
-- view
{% if context.event_window %}
{% set since, until = context.event_window %}
with inside as not materialized (
    select * from {{ ref('events') }} as events
    where events.timestamp >= make_timestamp({{ since }}) and events.timestamp < make_timestamp({{ until }})
)

select * from inside
{% if context.has_event_ids %}
union all
-- An earlier row with the same id makes one inside the window a repeat.
select * from {{ ref('events') }} as events
where
    events.timestamp < make_timestamp({{ since }})
    and events.event_id in (select inside.event_id from inside)
{% endif %}
{% else %}
select * from {{ ref('events') }}
{% endif %}
