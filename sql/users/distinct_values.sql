-- One row per entry and different value of a `distinct` count: when it first counts, if ever.
-- group: users
-- by user: entries, metric_events
{% for part in context.parts if part.is_distinct %}
select
    '{{ part.name }}' as part,
    entries.experiment_key,
    entries.user_key,
    min(case when {{ in_window(part) }} then events.happened_at end) as first_at,
    min(events.happened_at) < min(entries.pre_period_until) as is_in_pre_period
from {{ ref('metric_events') }} as events
inner join {{ ref('entries') }} as entries
    on {{ events_since('pre_period_from') }}
where events.{{ part.signal.name }} is not null and entries.entered_at is not null
group by entries.experiment_key, entries.user_key, events.{{ part.signal.name }}
{% if not loop.last %}
union all
{% endif %}
{% endfor %}
