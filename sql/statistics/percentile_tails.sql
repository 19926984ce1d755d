-- One row per percentile metric, segment, user and value in the band or above it: how many events.
{% if context.percentile_metrics %}
{% set lowest = rows('percentile_bands') | map(attribute='band_low') | min | default(0.0) %}
select
    {{ arm() }},
    events.unit_key,
    events.bucket,
    events.user_events,
    -- Values above the band only need counting, so they share one.
    case when events.observed > bands.band_high then cast('infinity' as double) else events.observed end
        as amount,
    count(*) as events
from {{ ref('percentile_events') }} as events
inner join {{ ref('percentile_bands') }} as bands using ({{ segment_key() }})
where
    events.observed >= bands.band_low
    -- Implied by the line above, but a constant is applied before the join to the entries.
    and events.observed >= {{ bind(lowest) }}
group by {{ arm() }}, events.unit_key, events.bucket, events.user_events, amount
{% endif %}
