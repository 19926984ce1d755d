-- One row per value that a percentile metric ranks, for each cell that its user is in.
-- group: statistics
-- view
{% for metric in context.metrics if metric.percentile %}
{% set part = metric.parts[0] %}
{% set amount = 'events.' ~ part.signal.name if part.signal else 'entries.' ~ part.outcome %}
select
    {{ metric.key }} as metric_key,
    entries.experiment_key,
    entries.dimension_key,
    entries.segment,
    entries.variant_key,
    entries.user_key,
    entries.bucket,
    entries.{{ metric.columns.x }} as user_events,
    {{ amount }} as observed
from {{ ref('user_segments') }} as entries
{% if part.signal %}
inner join {{ ref('metric_events') }} as events
    on
        {{ events_since('entered_at') }}
        and {{ in_window(metric) }}
{% endif %}
where entries.{{ metric.columns.x }} > 0 and {{ amount }} is not null
{% if not loop.last %}
union all
{% endif %}
{% endfor %}
