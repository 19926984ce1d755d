-- One row per event that some metric picks, with a bit or a column for each thing that is measured.
-- group: users
with measured as (
    select
        user_keys.user_key,
        {% for name, flags in context.signals | selectattr('bit') | groupby('name') %}
        {% for signal in flags %}
        {{ '+ ' if not loop.first }}{{ signal.bit }} * cast({{ picks(signal) }} as integer)
        {% endfor %}
            as {{ name }},
        {% endfor %}
        {% for signal in context.signals if not signal.bit %}
        {% if signal.kind == 'sum' %}
        coalesce(events.{{ signal.field }}, 0) * cast({{ picks(signal) }} as double) as {{ signal.name }},
        {% else %}
        case when {{ picks(signal) }} then events.{{ signal.field }} end as {{ signal.name }},
        {% endif %}
        {% endfor %}
        epoch_us(events.timestamp) as happened_at
    from {{ ref('unique_events') }} as events
    inner join {{ ref('user_keys') }} as user_keys on events.user_id = user_keys.user_id
    where
        false
        {% for signal in context.signals %}
        or {{ picks(signal) }}
        {% endfor %}
)

select * from measured
-- Sorted by user, every later join to the entries stays in the processor's cache.
order by user_key
