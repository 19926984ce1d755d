-- One row per logged event that can affect the experiments which this run computes.
-- group: entries
-- view
{% if blueprint.event_window %}
{% set since, until = blueprint.event_window %}
with inside as not materialized (
    select * from {{ ref('events') }} as events
    where events.timestamp >= make_timestamp({{ since }}) and events.timestamp < make_timestamp({{ until }})
)

select * from inside
{% if blueprint.has_event_ids %}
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
