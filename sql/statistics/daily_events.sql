-- One row per experiment, arm, bucket, day and slice of users: what its events add to the running sums.
-- group: statistics
-- by user: entries, metric_events
{% if context.daily_event_parts %}
-- Each side does its own arithmetic before the join multiplies its rows.
with dated as (
    select
        {% for part in context.daily_event_parts %}
        {{ amount(part.signal) }} as {{ part.name }},
        {% endfor %}
        events.user_key,
        events.happened_at,
        {{ local_day('events.happened_at') }} as day_number
    from {{ ref('metric_events') }} as events
),

analysed as (
    select
        *,
        bucket // {{ context.buckets // context.daily_buckets }} as daily_bucket
    from {{ ref('entries') }}
    where not saw_several_variants
)

select
    {% for part in context.daily_event_parts %}
    {% set counts = ' * cast(%s and %s as double)' % (window_closed(part), in_window(part)) %}
    sum(events.{{ part.name }}{{ counts if part.after }}) as {{ part.name }},
    {% endfor %}
    entries.experiment_key,
    entries.variant_key,
    entries.daily_bucket,
    events.day_number
from dated as events
inner join analysed as entries
    on {{ events_since('entered_at') }}
group by entries.experiment_key, entries.variant_key, entries.daily_bucket, events.day_number
{% endif %}
