-- One row per metric and experiment whose amounts are in several currencies, with two of them.
{% for use in context.amounts_with_currency %}
select
    {{ use.metric.key }} as metric_key,
    entries.experiment_key,
    min(events.currency) as currency,
    max(events.currency) as other_currency
from (
    select
        user_keys.user_key,
        upper(events.{{ context.currency }}) as currency,
        epoch_us(events.timestamp) as happened_at
    from {{ ref('needed_events') }} as events
    inner join {{ ref('user_keys') }} as user_keys on events.user_id = user_keys.user_id
    where
        {{ picks(use.filter) }}
        and events.{{ use.field }} <> 0
        and lower(events.{{ context.currency }}) not in ({{ lowered(context.no_value) }})
) as events
inner join {{ ref('entries') }} as entries
    on
        {{ events_since('entered_at') }}
        and {{ in_window(use.window) }}
group by entries.experiment_key
having min(events.currency) <> max(events.currency)
{% if not loop.last %}
union all
{% endif %}
{% endfor %}
