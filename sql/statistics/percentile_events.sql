-- One row per value that a percentile metric ranks, for each segment that its user is in.
-- view
{% for metric in context.percentile_metrics %}
{% set amount = metric.ranked.column or 'events.' ~ metric.ranked.events.name %}
select
    {{ metric.key }} as metric_key,
    entries.experiment_key,
    entries.dimension_key,
    entries.segment,
    entries.phase,
    entries.variant_key,
    entries.{{ 'unit_key' if context.unit_fields else 'user_key' }} as unit_key, -- noqa: AL09
    entries.bucket,
    entries.{{ metric.columns.x }} as user_events,
    {{ amount }} as observed
from {{ ref('user_segments') }} as entries
{% if metric.ranked.events %}
inner join {{ ref('metric_events') }} as events
    on
        {{ events_since('entered_at') }}
        and {{ in_window(metric.window) }}
{{ own_ids('events') }}
{% endif %}
where entries.{{ metric.columns.x }} > 0 and {{ amount }} is not null
{% if not loop.last %}
union all
{% endif %}
{% endfor %}
