-- One row per logged event that can affect the experiments which this run computes.
-- view
select * from {{ ref('events') }} as events
{% if context.event_window %}
{% set since, until = context.event_window %}
where events.timestamp >= make_timestamp({{ since }}) and events.timestamp < make_timestamp({{ until }})
{% endif %}
