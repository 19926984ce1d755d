-- One row per experiment, arm, bucket and day: what that day's events add to the running sums.
-- group: statistics
{% if blueprint.daily_event_parts %}
select
    {% for part in blueprint.daily_event_parts %}
    {% set counts = window_closed(part) ~ ' and ' ~ in_window(part) if part.after else 'true' %}
    sum({{ amount(part.signal, counts) }}) as {{ part.name }},
    {% endfor %}
    entries.experiment_key,
    entries.variant_key,
    entries.bucket // {{ blueprint.buckets // blueprint.daily_buckets }} as daily_bucket,
    events.day_number
from (
    select
        metric_events.*,
        {{ local_day('metric_events.happened_at') }} as day_number
    from {{ ref('metric_events') }} as metric_events
) as events
inner join {{ ref('entries') }} as entries
    on {{ events_since('entered_at') }}
where not entries.saw_several_variants
group by entries.experiment_key, entries.variant_key, daily_bucket, events.day_number
{% endif %}
