-- One row per event name and quarter of an hour: how many events, and how many meet each condition.
-- Every zone's midnight begins a quarter. Names that no metric uses have a row for each UTC day.
with quarters as (
    select
        {% for filter in context.conditions %}
        count_if({{ meets(filter) }}) as meets_{{ loop.index0 }},
        {% endfor %}
        events.event,
        epoch_us(events.timestamp) // 900000000 as quarter_hour,
        count(*) as row_count,
        count_if(epoch_us(events.timestamp) % 900000000 = 0) as at_start,
        max(epoch_us(events.timestamp)) as last_at
    from {{ ref('events') }} as events
    {% if context.days_to_count is not none %}
    where
        events.timestamp >= make_timestamp({{ context.days_to_count.start * 86400000000 }})
        and events.timestamp < make_timestamp({{ context.days_to_count.stop * 86400000000 }})
    {% endif %}
    group by events.event, quarter_hour
)

select
    {% for filter in context.conditions %}
    cast(sum(meets_{{ loop.index0 }}) as bigint) as meets_{{ loop.index0 }},
    {% endfor %}
    event,
    quarter_hour // 96 as utc_day,
    case
        when {{ 'lower(event) in (%s)' % lowered(context.event_names) if context.event_names else 'false' }}
            then quarter_hour
    end as used_quarter,
    cast(sum(row_count) as bigint) as row_count,
    cast(sum(at_start) as bigint) as at_start,
    max(last_at) as last_at
from quarters
group by event, utc_day, used_quarter
