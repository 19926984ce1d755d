-- One row per experiment and user who entered: their totals after entry and before it, as logged.
-- group: users
-- by user: entries, user_keys, metric_events, distinct_values, entry_attributes
-- Multiplying by a condition is twice as fast as `case` or `filter`.
with summed as (
    select
        {% for part in context.parts if part.signal and not part.is_distinct %}
        {% if part.is_conversion %}
        min(case when {{ is_flagged(part.signal) }} and {{ in_window(part) }} then events.happened_at end)
            as {{ part.name }},
        {% else %}
        sum({{ amount(part.signal) }} * cast({{ in_window(part) }} as double)) as {{ part.name }},
        {% endif %}
        {% if part.has_pre_period %}
        sum({{ amount(part.signal) }} * cast({{ in_pre_period() }} as double)) as {{ part.name }}_before,
        {% endif %}
        {% endfor %}
        entries.experiment_key,
        entries.user_key
    from {{ ref('metric_events') }} as events
    inner join {{ ref('entries') }} as entries
        on {{ events_since('pre_period_from') }}
    group by entries.experiment_key, entries.user_key
)
{% if context.has_distinct_counts %},

counted as (
    select
        {% for part in context.parts if part.is_distinct %}
        cast(count_if(part = '{{ part.name }}' and first_at is not null) as double) as {{ part.name }},
        cast(count_if(part = '{{ part.name }}' and is_in_pre_period) as double) as {{ part.name }}_before,
        {% endfor %}
        experiment_key,
        user_key
    from {{ ref('distinct_values') }}
    group by experiment_key, user_key
)
{% endif %}

select
    entries.experiment_key,
    entries.variant_key,
    entries.user_key,
    user_keys.user_id,
    entries.bucket,
    entries.entered_at,
    {% for part in context.parts if part.signal %}
    {{ 'counted' if part.is_distinct else 'summed' }}.{{ part.name }},
    {% if part.has_pre_period %}
    {{ 'counted' if part.is_distinct else 'summed' }}.{{ part.name }}_before,
    {% endif %}
    {% endfor %}
    {% for field in context.user_level_fields %}
    attributes.{{ field.alias }},
    {% endfor %}
    entries.saw_several_variants
from {{ ref('entries') }} as entries
inner join {{ ref('user_keys') }} as user_keys on entries.user_key = user_keys.user_key
left join summed
    on entries.experiment_key = summed.experiment_key and entries.user_key = summed.user_key
{% if context.has_distinct_counts %}
left join counted
    on entries.experiment_key = counted.experiment_key and entries.user_key = counted.user_key
{% endif %}
{% if context.user_level_fields %}
left join {{ ref('entry_attributes') }} as attributes
    on entries.experiment_key = attributes.experiment_key and entries.user_key = attributes.user_key
{% endif %}
where entries.entered_at is not null
